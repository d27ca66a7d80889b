from dataclasses import replace

import hpgeom
import numpy as np
import pytest

from wtheta.errors import InputError
from wtheta.measure.coverage import Coverage
from wtheta.measure.geometry import mask_geometry
from wtheta.sphere.legendre import cap_integrals
from wtheta.survey import AngularBins, Footprint
from wtheta.survey.geometry import common_geometry

BINS = AngularBins.parse("lin:0.5deg:2.5deg:8")
RADIUS = 6.0


def disc(ra=0.0, dec=90.0, fractions=np.ones, radius=RADIUS):
    pixels = hpgeom.query_circle(1024, ra, dec, radius)
    return mask_geometry(Coverage(Footprint(1024, pixels, fractions(pixels.size))), BINS)


@pytest.mark.parametrize(("ra", "dec"), [(0, 90), (0, 0)])
def test_a_disc_has_the_overlaps_of_plane_geometry(ra, dec):
    area = hpgeom.query_circle(1024, ra, dec, RADIUS).size / (12 * 1024**2)
    radius = np.degrees(2 * np.arcsin(np.sqrt(area)))  # Whole pixels make it differ a little.
    geometry, x = disc(ra, dec), BINS.midpoints_deg / (2 * radius)
    lens = 2 / np.pi * (np.arccos(x) - x * np.sqrt(1 - x**2))
    np.testing.assert_allclose(geometry.pair_shares, lens, atol=0.005)
    np.testing.assert_allclose(geometry.smooth_shares, lens, atol=0.01)
    # To first order a shape's chance of fitting falls with its perimeter (Cauchy and Crofton).
    near = geometry.steps_deg < 0.6
    lost = 2 * geometry.steps_deg[near] / (np.pi * radius)
    np.testing.assert_allclose(geometry.survival[0, near] ** 2, 1 - lost, atol=0.01)
    caps = cap_integrals(np.radians([radius]), geometry.mean_power.size - 1)[0]
    np.testing.assert_allclose(geometry.mean_power, (caps / caps[0]) ** 2, atol=1e-3)


def test_independent_fractions_give_their_moments():
    geometry = disc(fractions=lambda n: np.random.default_rng(0).uniform(0.1, 1, n))
    mean, square, whole = 0.55, 0.37, disc()
    np.testing.assert_allclose(geometry.pair_shares / whole.pair_shares, mean, rtol=0.01)
    ratios = (geometry.survival / whole.survival.clip(1e-9)).mean(axis=0)
    assert ratios[0] == pytest.approx(square / mean, rel=0.02)
    assert ratios[geometry.steps_deg.searchsorted(0.2)] == pytest.approx(mean, rel=0.02)


def test_only_like_masks_have_a_common_geometry():
    geometry = disc()
    assert common_geometry([geometry, disc(40, -20)]) is geometry
    for other in (None, disc(radius=4.0), replace(geometry, edges_deg=geometry.edges_deg * 1.1)):
        assert common_geometry([geometry, other]) is None
    with pytest.raises(InputError, match="damaged"):
        replace(geometry, pair_shares=geometry.pair_shares[1:])
