"""Awkward maps, masks and samples."""

from dataclasses import replace

import healpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from weights_simulation import METHODS, Survey, catalog_of

from wtheta.errors import InputError
from wtheta.survey import CountMap, Footprint, SkyMap
from wtheta.weights import (
    choose_nside,
    fit_prepared,
    fit_weights,
    log_map,
    on_shared_area,
    prepare_maps,
)

SURVEY = Survey(nside=64, area_deg2=1500, per_deg2=60, clustering=3e-6, n_maps=2)
FOOTPRINT, (A, B) = SURVEY.footprint, SURVEY.values
TRUTH = np.array([0.05, -0.03])
COUNTS = SURVEY.counts(np.random.default_rng(0), TRUTH)
CATALOG = catalog_of(COUNTS, np.random.default_rng(1))
PIXEL_DEG2 = healpy.nside2pixarea(64, degrees=True)


def fitted(*values, galaxies=COUNTS, nside=32, **options):
    fit = fit_weights(galaxies, FOOTPRINT, SURVEY.maps(values), nside=nside, **options)
    assert 1 / (1 + fit.options.cut) <= fit.weights.values.min()
    assert fit.weights.values.max() <= 1 / (1 - fit.options.cut)
    assert np.array_equal(fit.weights.sky_map.pixels, fit.footprint.pixels)
    return fit


def assert_recovers(fit, truth):
    assert np.all(np.abs(fit.slope - truth) < 3.5 * np.sqrt(fit.slope_covariance.diagonal()))
    assert np.all(np.sqrt(fit.slope_covariance.diagonal()) < np.abs(truth) / 3)


def test_weights_are_equation_13_and_the_cut_is_two_sided():
    fit = fitted(A, B, cut=0.08)
    assert_recovers(fit, TRUTH)
    model = fit.slope @ (SURVEY.values - np.average(SURVEY.values, 1, FOOTPRINT.fraction)[:, None])
    assert model.min() < -0.08 < 0.08 < model.max()
    kept = np.abs(model) <= 0.08
    np.testing.assert_allclose(fit.systematics.values, model, atol=1e-7)
    np.testing.assert_allclose(fit.weights.values, 1 / (1 + model[kept]), rtol=1e-7)
    assert fit.cut_area_deg2 == pytest.approx(FOOTPRINT.fraction[~kept].sum() * PIXEL_DEG2)

    sky = np.zeros(12 * 64**2)
    sky[FOOTPRINT.pixels[kept]] = 1 / (1 + model[kept])
    rows = healpy.ang2pix(64, CATALOG.lon_deg, CATALOG.lat_deg, nest=True, lonlat=True)
    np.testing.assert_allclose(fit.weighted(CATALOG).weights, sky[rows], rtol=1e-7)
    summed = np.bincount(rows, sky[rows], sky.size)[FOOTPRINT.pixels[kept]]
    np.testing.assert_allclose(fit.weighted_counts(COUNTS).values, summed, rtol=1e-7)


def test_a_catalog_and_its_counts_at_any_resolution_agree():
    expected = fitted(A, B)
    for nside in (32, 256):
        rows = healpy.ang2pix(nside, CATALOG.lon_deg, CATALOG.lat_deg, nest=True, lonlat=True)
        every = np.arange(12 * nside**2)
        dense = CountMap(nside, every, np.bincount(rows, minlength=every.size))
        fit = fitted(A, B, galaxies=dense)
        np.testing.assert_allclose(fit.slope, expected.slope, rtol=1e-5)
        total = fit.weighted_counts(dense).values.sum()
        assert total == pytest.approx(fit.weighted(CATALOG).weights.sum(), rel=1e-3)
    without_zeros = CountMap(256, *np.unique(rows, return_counts=True))
    for galaxies in (CATALOG, without_zeros):
        fit = fitted(A, B, galaxies=galaxies)
        np.testing.assert_allclose(fit.slope, expected.slope, rtol=1e-5)
        np.testing.assert_allclose(fit.slope_covariance, expected.slope_covariance, rtol=1e-4)


def test_zero_weights_equal_deleted_rows_at_any_scale():
    half = np.arange(len(CATALOG)) % 2 == 0
    weighted = replace(CATALOG, weights=1000.0 * half)
    one, other = fitted(A, B, galaxies=weighted), fitted(A, B, galaxies=CATALOG.select(half))
    np.testing.assert_allclose(one.slope, other.slope, rtol=1e-5)
    np.testing.assert_allclose(one.slope_covariance, other.slope_covariance, rtol=1e-4)
    np.testing.assert_allclose(
        one.weighted(weighted).weights, 1000 * half * other.weighted(CATALOG).weights
    )


@settings(max_examples=10)
@given(st.floats(-12, 12), st.floats(-1e8, 1e8), st.sampled_from(METHODS))
def test_units_offsets_and_order_of_the_maps_do_not_matter(exponent, offset, method):
    unit = -(10**exponent)
    plain, moved = fitted(A, B, method=method), fitted(B, (A + offset) * unit, method=method)
    sigma = np.sqrt(plain.slope_covariance.diagonal())
    assert np.all(np.abs(moved.slope[::-1] * [unit, 1] - plain.slope) < 0.03 * sigma)


def test_coverage_is_not_mistaken_for_a_trend():
    rng = np.random.default_rng(2)
    fraction = rng.uniform(0.1, 1, len(FOOTPRINT))
    footprint = replace(FOOTPRINT, fraction=fraction)
    counts = CountMap(64, footprint.pixels, rng.poisson(50 * fraction))
    fit = fit_weights(counts, footprint, SURVEY.maps([fraction]), nside=64)
    poisson = 1 / np.sqrt(50 * fraction.sum() * np.cov(fraction, aweights=fraction))
    assert abs(fit.slope[0]) < 3.5 * poisson
    assert fit.slope_covariance[0, 0] ** 0.5 == pytest.approx(poisson, rel=0.1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (0 * A + 0.1, "is constant"),
        (A, "repeats map0 at"),
        (3 - 2 * A + B, "repeats map0 and map1"),
    ],
)
def test_a_redundant_map_is_named_and_has_no_slope(extra, reason, method, caplog):
    plain, fit = fitted(A, B, method=method), fitted(A, B, extra, method=method)
    assert f"map2 {reason}" in caplog.text
    assert np.isnan([fit.slope[2], *fit.slope_covariance[2], *fit.slope_covariance[:, 2]]).all()
    np.testing.assert_allclose(fit.slope[:2], plain.slope, rtol=1e-5)
    np.testing.assert_allclose(fit.weights.values, plain.weights.values, rtol=1e-6)


def test_only_a_constant_map_gives_unit_weights():
    fit = fitted(0 * A)
    assert np.isnan(fit.slope).all()
    assert np.array_equal(fit.weights.values, np.ones(len(FOOTPRINT)))


@pytest.mark.parametrize("threshold", [0, 1.7], ids=["two-valued", "mostly zero"])
def test_maps_with_few_values_are_fitted(threshold):
    values = 1.0 * (threshold < A)
    counts = np.random.default_rng(3).poisson(SURVEY.expected * (1 + 0.1 * values))
    fit = fitted(values, galaxies=CountMap(64, FOOTPRINT.pixels, counts))
    assert_recovers(fit, 0.1 / (1 + 0.1 * values.mean()))
    assert len(fit.footprint) == len(FOOTPRINT)


@pytest.mark.parametrize("value", [-9999, 1e6, 1e30, 1e99])
@pytest.mark.parametrize("rows", [[700], slice(None, None, 12)], ids=["one pixel", "8%"])
@pytest.mark.parametrize("method", METHODS)
def test_a_fill_value_is_named_and_taken_as_missing(value, rows, method, caplog):
    filled, blank = A.copy(), A.copy()
    filled[rows], blank[rows] = value, np.nan
    fit = fitted(filled, B, method=method)
    assert f"map0 is {value:g} in" in caplog.text
    assert np.array_equal(fit.slope, fitted(blank, B, method=method).slope)


@pytest.mark.parametrize("value", [-9999, 1e6, 1e30, 1e99])
def test_wild_pixels_are_named_and_do_not_set_the_default_slope(value, caplog):
    wild = A.copy()
    wild[[700, 1400]] = value, value / 2
    fit = fitted(wild, B)
    assert "map0 has 2 wild pixel" in caplog.text
    assert_recovers(fit, TRUTH)
    assert FOOTPRINT.pixels[700] not in fit.footprint.pixels
    assert 0 < fit.prepared.wild_area_deg2[0] <= 8 * PIXEL_DEG2 * (1 + 1e-9)
    assert abs(fitted(wild, B, method="ols").slope[0]) < 1e-3


@pytest.mark.parametrize("coarse_first", [True, False])
def test_of_one_map_at_two_resolutions_the_finer_is_kept(coarse_first):
    pixels, index = np.unique(FOOTPRINT.pixels // 4, return_inverse=True)
    coarse = SkyMap(32, pixels, np.bincount(index, A) / np.bincount(index), name="coarse")
    maps = [coarse, *SURVEY.maps()] if coarse_first else [*SURVEY.maps(), coarse]
    fit = fit_weights(COUNTS, FOOTPRINT, maps, nside=32)
    assert list(fit.prepared.dropped) == [0 if coarse_first else 2]
    np.testing.assert_allclose(fit.weights.values, fitted(A, B).weights.values, rtol=1e-6)


def test_weights_have_the_resolution_of_the_finest_map():
    fine = FOOTPRINT.at_nside(256)
    detail = np.repeat(B, 16) + np.tile(np.linspace(-0.5, 0.5, 16), B.size)
    maps = [*SURVEY.maps([A]), SkyMap(256, fine.pixels, detail)]
    fit = fit_weights(COUNTS, FOOTPRINT, iter(maps), nside=32, method="ols")
    np.testing.assert_allclose(fit.slope, fitted(A, B, method="ols").slope, rtol=1e-5)
    step = np.diff(fit.systematics.values[:16])
    np.testing.assert_allclose(step, fit.slope[1] / 15, rtol=1e-4)
    assert fit.footprint.nside == 256


def test_missing_values_drop_their_area_and_a_large_loss_stops(caplog):
    missing = np.arange(A.size) % 20 == 0
    fit = fitted(A, np.where(missing, np.nan, B), galaxies=CATALOG)
    lost = FOOTPRINT.fraction[missing].sum() * PIXEL_DEG2
    np.testing.assert_allclose(fit.prepared.missing_area_deg2, [0, lost])
    assert "map1 has no value on" in caplog.text
    smaller = fit_weights(CATALOG, FOOTPRINT.select(~missing), SURVEY.maps(), nside=32)
    np.testing.assert_allclose(fit.slope, smaller.slope, rtol=1e-5)
    assert np.array_equal(fit.footprint.pixels, smaller.footprint.pixels)
    with pytest.raises(InputError, match=r"map1 has no value .* --max-missing"):
        fitted(A, np.where(A > 0, np.nan, B))


def test_missing_counts_are_not_empty_pixels():
    missing = np.arange(A.size) % 20 == 0
    fit = fitted(A, B, galaxies=replace(COUNTS, values=np.where(missing, np.nan, COUNTS.values)))
    assert not np.isin(FOOTPRINT.pixels[missing], fit.footprint.pixels).any()
    assert_recovers(fit, TRUTH)


def test_a_galactic_map_is_rotated():
    every = np.arange(12 * 128**2)
    latitude = healpy.pix2ang(128, every, nest=True, lonlat=True)[1]
    centres = healpy.pix2ang(64, FOOTPRINT.pixels, nest=True, lonlat=True)
    b_deg = healpy.Rotator(coord="CG")(*centres, lonlat=True)[1]
    mean = SURVEY.expected * (1 + 0.004 * (b_deg - b_deg.mean()))
    counts = CountMap(64, FOOTPRINT.pixels, np.random.default_rng(4).poisson(mean))
    assert_recovers(
        fit_weights(counts, FOOTPRINT, [SkyMap(128, every, latitude, "galactic")]), 4e-3
    )


def test_prepared_maps_serve_several_samples_and_their_cuts_intersect():
    prepared = prepare_maps(FOOTPRINT, SURVEY.maps(), nside=32)
    other = SURVEY.counts(np.random.default_rng(5), np.array([0.0, 0.06]))
    fits = [fit_prepared(counts, prepared, cut=0.1) for counts in (COUNTS, other)]
    np.testing.assert_allclose(fits[0].slope, fitted(A, B).slope)
    both = np.intersect1d(*(fit.footprint.pixels for fit in fits))
    assert both.size < min(len(fit.footprint) for fit in fits)
    assert all(np.array_equal(fit.footprint.pixels, both) for fit in on_shared_area(fits))


def test_the_resolution_follows_the_density():
    assert choose_nside(CATALOG, FOOTPRINT) == 128  # 12.6 galaxies a pixel
    assert choose_nside(CATALOG.select(np.arange(len(CATALOG) // 4)), FOOTPRINT) == 64
    assert choose_nside(COUNTS, FOOTPRINT) == 64
    assert fitted(A, galaxies=CATALOG, nside=None).nside == 64


def test_the_logarithm_of_a_map():
    logarithm = log_map(SkyMap(1, np.arange(3), np.array([np.e, 0, 1]), name="depth"))
    assert (logarithm.name, *logarithm.pixels) == ("ln(depth)", 0, 2)
    np.testing.assert_allclose(logarithm.values, [1, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nside": 128}, "counts has nside 64"),
        ({"nside": 48}, "power of two"),
        ({"nside": 2}, "usable pixels"),
        ({"cut": 1.0}, "The cut is 1"),
        ({"cut": 1e-12}, "leaves nothing"),
        ({"method": "magic"}, "gls, mcmc, ols"),
        ({"galaxies": replace(COUNTS, frame="galactic")}, "cannot be moved"),
        ({"galaxies": replace(COUNTS, values=COUNTS.values * (np.arange(A.size) < 500))}, "no obj"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fitted(A, **options)


def test_oversized_input_is_refused_before_it_is_allocated():
    with pytest.raises(InputError, match="GiB"):
        fit_weights(COUNTS, FOOTPRINT, [SkyMap(2**16, np.arange(4), np.ones(4))])
    pixels = np.arange(1000)
    with pytest.raises(InputError, match="Lower --nside"):
        prepare_maps(
            Footprint(4096, pixels, pixels >= 0), [SkyMap(4096, pixels, pixels)], nside=4096
        )
