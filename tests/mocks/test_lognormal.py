import healpy
import numpy as np
import pytest
from double_loop import full_sky
from numpy.polynomial import legendre
from scipy import stats

from wtheta.errors import InputError
from wtheta.mocks import Contamination, GalaxySampler, LognormalFields
from wtheta.sphere.legendre import LegendreGrid, bin_averaged_legendre
from wtheta.survey import AngularBins, Footprint

ELL = np.arange(6 * 32 + 1)
SPECTRUM = 3e-3 * np.exp(-ELL / 12)


def spectra(correlation):
    return np.array([[1, correlation * 0.5], [correlation * 0.5, 0.25]])[..., None] * SPECTRUM


def test_the_legendre_grid_is_numpys_series_and_inverts_it():
    grid = LegendreGrid(ELL[-1])
    w = legendre.legval(np.cos(grid.theta_rad), (2 * ELL + 1) * SPECTRUM / (4 * np.pi))
    np.testing.assert_allclose(grid.correlation(SPECTRUM), w, atol=1e-12)
    np.testing.assert_allclose(grid.spectrum(w), SPECTRUM, atol=1e-13)


def test_fields_have_the_target_spectra_and_a_lognormal_distribution():
    fields = LognormalFields.matching(spectra(0.6), full_sky(), 32)
    draws = np.array([fields.draw(0, index) for index in range(150)], dtype=float)
    maps = [
        [healpy.ud_grade(x - 1, 64, order_in="NEST", order_out="RING") for x in d] for d in draws
    ]
    for a, b in [(0, 0), (0, 1), (1, 1)]:
        measured = np.mean([healpy.anafast(m[a], m[b], lmax=29, iter=0) for m in maps], axis=0)
        ratios = (measured / fields.spectra[a, b, :30]).reshape(3, 10)
        np.testing.assert_allclose(ratios[1:].mean(axis=1), 1, atol=0.035)
    bins, weights = AngularBins.parse("lin:9deg:41deg:8"), (2 * ELL + 1) / (4 * np.pi)
    kernel = bin_averaged_legendre(bins.edges_rad[:-1], bins.edges_rad[1:], ELL[-1]) * weights
    sigma = np.sqrt(kernel**2 @ (2 * SPECTRUM**2 / (2 * ELL + 1)))  # One full sky's, with no noise.
    assert np.abs((fields.expected_w([(0, 0)], bins) - kernel @ SPECTRUM) / sigma).max() < 0.1
    assert draws.mean() == pytest.approx(1, abs=0.004)
    assert abs(stats.skew(np.log(draws[:, 0]), axis=None)) < 0.03
    assert stats.skew(draws[:, 0], axis=None) > 0.6


def test_a_realisation_depends_on_its_seed_and_number_alone():
    first, second = (LognormalFields.matching(spectra(0.6), full_sky(), 32) for _ in range(2))
    first.draw(1, 0)
    np.testing.assert_array_equal(first.draw(1, 5), second.draw(1, 5))
    assert not np.allclose(first.draw(1, 5), first.draw(5, 1), atol=0.1)


def test_nearly_identical_tracers_are_repaired_and_impossible_ones_refused(caplog):
    fields = LognormalFields.matching(spectra(1.0), full_sky(), 32)
    assert 0 < fields.repair < 1e-3
    assert "w moved by up to" in caplog.text
    with pytest.raises(InputError, match="No lognormal fields"):
        LognormalFields.matching(spectra(1.5), full_sky(), 32)
    with pytest.raises(InputError, match="w <= -1"):
        LognormalFields.matching(100 * spectra(-0.9), full_sky(), 32)


@pytest.mark.parametrize("mean", [0.05, 3.0, 99.0, 2000.0])
def test_counts_are_poisson(mean):
    sampler = GalaxySampler(full_sky(64), 64)
    counts = sampler.counts(mean / sampler.areas_sr, np.random.default_rng(0))
    values = np.arange(counts.max() + 1)
    found = np.cumsum(np.bincount(counts)) / counts.size
    assert np.abs(found - stats.poisson.cdf(values, mean)).max() < 1.6 / np.sqrt(counts.size)


@pytest.mark.parametrize("kind", [None, "multiplicative", "additive"])
@pytest.mark.parametrize("nside", [4, 16])
def test_galaxies_follow_the_field_the_coverage_and_the_contamination(kind, nside):
    rng = np.random.default_rng(1)
    pixels = np.sort(rng.choice(768, 400, replace=False))
    footprint = Footprint(8, pixels, rng.uniform(0.1, 1, 400))
    cells, fine = footprint.at_nside(nside), footprint.at_nside(32)
    density, systematics = rng.uniform(0.5, 2, len(cells)), rng.uniform(-0.4, 0.4, 400)
    contamination = kind and Contamination(**{kind: systematics})
    catalog = GalaxySampler(footprint, nside).catalog(1e5, density, rng, contamination)

    local = density[np.searchsorted(cells.pixels, fine.pixels // (32 // nside) ** 2)]
    shift = np.repeat(systematics, 16)
    rate = {None: local, "multiplicative": local * (1 + shift), "additive": local + shift}[kind]
    expected = 1e5 * rate * fine.fraction * healpy.nside2pixarea(32)
    found = healpy.ang2pix(32, catalog.lon_deg, catalog.lat_deg, nest=True, lonlat=True)
    assert np.isin(found, fine.pixels).all()
    counts = np.bincount(np.searchsorted(fine.pixels, found), minlength=len(fine))
    assert np.mean((counts - expected) ** 2 / expected) == pytest.approx(1, abs=0.07)
