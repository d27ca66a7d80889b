import healpy as hp
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import eval_legendre, sph_harm_y

from wtheta.sphere import pixels
from wtheta.sphere.frames import rotate
from wtheta.sphere.harmonics import PixelTransform, alm_of_points, cross_spectrum
from wtheta.sphere.legendre import bin_averaged_legendre, cap_integrals

LON, LAT = np.random.default_rng(0).uniform([0, -90], [360, 90], (200, 2)).T
VECTORS = pixels.unit_vectors(LON, LAT)


@pytest.mark.parametrize("nside", [1, 64, 16384, pixels.MAX_NSIDE])
def test_pixels_against_healpy(nside):
    found = pixels.pixels_of(nside, VECTORS)
    np.testing.assert_array_equal(found, hp.ang2pix(nside, LON, LAT, nest=True, lonlat=True))
    centres = np.transpose(hp.pix2vec(nside, found, nest=True))
    np.testing.assert_allclose(pixels.pixel_centres(nside, found), centres, atol=1e-13)
    np.testing.assert_array_equal(pixels.parents(found, nside, 1), pixels.pixels_of(1, VECTORS))


def test_angles_survive_a_round_trip():
    np.testing.assert_allclose(pixels.lon_lat_deg(3 * VECTORS), [LON, LAT], atol=1e-12)


@given(st.sets(st.integers(0, 50), min_size=1), st.lists(st.integers(0, 60)))
def test_lookup_against_a_dict(held, wanted):
    keys = np.array(sorted(held))
    found = pixels.lookup(keys, 2 * keys, np.array(wanted, int), -1)
    assert found.tolist() == [2 * pixel if pixel in held else -1 for pixel in wanted]


def test_rotation_against_astropy():
    expected = SkyCoord(LON, LAT, unit="deg").galactic.cartesian.xyz.value.T
    found = rotate(VECTORS, "equatorial", "galactic")
    assert np.linalg.norm(found - expected, axis=1).max() < np.radians(0.03 / 3600)
    np.testing.assert_allclose(rotate(found, "galactic", "equatorial"), VECTORS, atol=1e-14)


def test_harmonics_of_points_against_a_sum():
    ell, m = hp.Alm.getlm(12)
    weights = LON / 360
    harmonics = sph_harm_y(ell[:, None], m[:, None], np.radians(90 - LAT), np.radians(LON))
    alm = alm_of_points(VECTORS, weights, 12)
    np.testing.assert_allclose(alm, harmonics.conj() @ weights, atol=1e-7 * np.abs(alm).max())
    other = alm_of_points(VECTORS, LAT, 12)
    np.testing.assert_allclose(cross_spectrum(alm, other, 12), hp.alm2cl(alm, other), rtol=1e-10)


def test_pixel_transforms_against_healpy():
    chosen = np.sort(hp.query_disc(16, [1, 0, 1], 0.5, nest=True))
    ring, transform = hp.nest2ring(16, chosen), PixelTransform(16, chosen, 20)
    alm = alm_of_points(VECTORS, LAT, 20)
    dense = np.zeros(12 * 16**2)
    dense[ring] = hp.alm2map(alm, 16)[ring]
    np.testing.assert_allclose(transform.synthesise(alm), dense[ring], atol=1e-8)
    expected = hp.map2alm(dense, 20, iter=0) / hp.nside2pixarea(16)
    np.testing.assert_allclose(transform.adjoint(dense[ring]), expected, atol=1e-7)


@pytest.mark.parametrize("edges_deg", [(0, 1 / 3600), (0.01, 0.012), (4.9, 5.1), (90, 180)])
@pytest.mark.parametrize("ell", [0, 1, 2, 37, 300])
def test_legendre_against_quadrature(edges_deg, ell):
    low, high = np.radians(edges_deg)
    area = quad(np.sin, low, high)[0]
    mean = quad(lambda t: eval_legendre(ell, np.cos(t)) * np.sin(t) / area, low, high, limit=500)[0]
    found = bin_averaged_legendre(np.array([low]), np.array([high]), 300)
    assert found[0, ell] == pytest.approx(mean, abs=1e-9)
    ring = np.diff(cap_integrals(np.array([low, high]), 300)[:, ell])[0]
    assert ring / (2 * np.pi * area) == pytest.approx(mean, abs=1e-9)
