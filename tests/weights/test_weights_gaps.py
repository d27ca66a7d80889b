"""Fill values, gaps, compact features and rotated maps."""

import healpy
import numpy as np
import pytest
from weights_simulation import Survey, catalog_of

from wtheta.errors import InputError
from wtheta.survey import CountMap, Footprint, SkyMap
from wtheta.weights import fit_weights
from wtheta.weights.screening import wild_pixels
from wtheta.weights.stack import stack_maps

SURVEY = Survey(nside=64, area_deg2=1500, n_maps=1)
FOOTPRINT, (A,) = SURVEY.footprint, SURVEY.values
ROW = np.arange(A.size) % 100


def known(values):
    return stack_maps(FOOTPRINT, SURVEY.maps([values]), max_missing=0.9).known


@pytest.mark.parametrize(
    ("values", "fills", "percent"),
    [
        (23.5 + 0.4 * A, [0], 8),
        (23.5 + 0.4 * A, [0], 1),
        (900 + 200 * A, [-9999], 8),
        (A, [-9999], 60),
        (A, [-9999, 9999], 8),
        (A, [-9999, -99, 1e30], 9),
        (1.0 * (A > 0), [-9999], 8),
    ],
)
def test_fill_values_are_missing(values, fills, percent):
    filled = np.where(percent > ROW, np.take(fills, ROW, mode="wrap"), values)
    assert np.array_equal(known(filled), percent <= ROW)


@pytest.mark.parametrize(
    "values", [np.where(ROW < 80, 0, 20 + A), 5.0 + (A > 1), np.take([0, 5, 6], ROW, mode="wrap")]
)
def test_mostly_zero_maps_and_those_with_few_values_have_no_fill(values):
    assert known(values).all()


def test_a_map_mostly_of_fill_values_is_refused():
    with pytest.raises(InputError, match="has no value"):
        stack_maps(FOOTPRINT, SURVEY.maps([np.where(ROW < 60, -9999, A)]), max_missing=0.2)


@pytest.mark.parametrize("gap_is_covered", [False, True])
def test_a_finer_map_with_gaps_keeps_area_and_galaxies_together(gap_is_covered):
    rng = np.random.default_rng(0)
    pixels = np.arange(16 * 400)
    has_value = rng.random(pixels.size) > np.repeat(rng.uniform(0, 0.3, 400), 16)
    fraction = np.full(pixels.size, 0.9) if gap_is_covered else 1.0 * has_value
    catalog = catalog_of(CountMap(128, pixels, np.rint(20 * fraction)), rng)
    mask = Footprint(128, pixels, fraction).at_nside(32)
    sky_map = SkyMap(128, pixels[has_value], rng.normal(size=has_value.sum()))
    fit = fit_weights(catalog, mask, [sky_map], nside=32, method="ols")
    index, inside = (kept := fit.footprint.at_nside(32)).locate(catalog)
    counts = np.bincount(index[inside], fit.weighted(catalog).weights[inside])
    np.testing.assert_allclose(counts / kept.fraction, 16 * 20, rtol=1e-4)
    assert (fit.prepared.missing_area_deg2[0] > 0) == gap_is_covered


def test_a_smooth_compact_feature_is_not_wild_but_detached_values_are():
    centres = np.transpose(healpy.pix2vec(64, FOOTPRINT.pixels, nest=True))
    distance_deg = np.degrees(np.linalg.norm(centres - centres.mean(0), axis=1))
    assert not wild_pixels(np.exp(-((distance_deg - distance_deg.min()) ** 2) / 4)).any()
    assert np.array_equal(wild_pixels(np.where(ROW < 2, 1e6 * (9 + A), A)), ROW < 2)


def test_a_rotated_map_does_not_depend_on_the_order_of_the_maps():
    every = np.arange(12 * 64**2)
    galactic = SkyMap(64, every, np.random.default_rng(1).normal(size=every.size), "galactic")
    fine = FOOTPRINT.at_nside(256)
    other = SkyMap(256, fine.pixels, np.repeat(A, 16))
    for maps in ([galactic, other], [other, galactic]):
        layer = stack_maps(FOOTPRINT, maps, max_missing=0).layers[maps.index(galactic)]
        np.testing.assert_allclose(layer.values + layer.offset, galactic.on(fine), atol=1e-6)
