from dataclasses import replace

import healpy
import numpy as np
import pytest
import workloads
from double_loop import cap, full_sky, landy_szalay, separations_deg

from wtheta.errors import InputError
from wtheta.measure import count_pairs, estimator, measure, measure_weightings, terms
from wtheta.sphere.frames import rotate
from wtheta.sphere.pixels import lon_lat_deg
from wtheta.survey import AngularBins, Catalog, CountMap, Footprint

BINS = AngularBins.parse("lin:0deg:3deg:6")


@pytest.fixture(scope="module")
def footprint():
    rng = np.random.default_rng(0)
    return workloads.with_holes(512, workloads.box(512, (20, 32), (-30, -20)), 80, rng, (5, 20))


@pytest.fixture(scope="module")
def catalog(footprint):
    rng = np.random.default_rng(1)
    return replace(workloads.clustered(footprint, 8000, rng, 5), weights=rng.uniform(0.5, 2, 8000))


def test_literal_counts_equal_a_double_loop_for_every_pair_of_tracers():
    rng = np.random.default_rng(2)
    a, b, randoms = (cap(rng, n, 2.5, weighted=True) for n in (100, 300, 1500))
    result = measure([a, b], randoms, BINS, cross=True, literal=True)
    assert result.vector.tracer_pairs == [(0, 0), (0, 1), (1, 1)]
    for (i, x), (j, y) in [((0, a), (0, a)), ((1, b), (0, a)), ((1, b), (1, b))]:
        expected = landy_szalay(x, y, randoms, BINS.edges_deg)
        np.testing.assert_allclose(result.w[result.vector.rows(i, j)], expected, atol=1e-10)


def test_a_cross_correlation_uses_both_tracers_mask_terms(footprint, catalog):
    rng = np.random.default_rng(3)
    lopsided = workloads.points(footprint, 4000, rng, np.linspace(0.5, 1.5, len(footprint)))
    forward, backward = (
        measure(pair, footprint, BINS, cross=True)
        for pair in ([catalog, lopsided], [lopsided, catalog])
    )
    rows = forward.vector.rows(1, 0)
    np.testing.assert_allclose(forward.w[rows], backward.w[backward.vector.rows(0, 1)], atol=1e-9)
    np.testing.assert_allclose(forward.dr[rows], (forward.dr[:6] + forward.dr[12:]) / 2)
    assert np.abs(forward.dr[:6] / forward.dr[12:] - 1).max() > 1e-3


def test_zero_weights_are_deleted_rows_and_the_scale_of_weights_is_free(footprint, catalog):
    keep = np.arange(len(catalog)) % 2 == 0
    deleted = measure(catalog.select(keep), footprint, BINS)
    for weights in (
        catalog.weights * keep,
        catalog.weights * keep * 1e3,
        catalog.weights * keep * 1e-200,
    ):
        result = measure(replace(catalog, weights=weights), footprint, BINS)
        np.testing.assert_allclose(result.w, deleted.w, atol=1e-9)
        np.testing.assert_allclose(result.shot_sigma, deleted.shot_sigma, rtol=1e-9)
        np.testing.assert_array_equal(result.npairs, deleted.npairs)


def test_several_weightings_equal_separate_runs(footprint, catalog):
    rng = np.random.default_rng(4)
    weightings = {"raw": [None], "own": [catalog.weights]}
    weightings |= {
        f"draw {i}": [rng.uniform(size=8000) * (rng.uniform(size=8000) > 0.1)] for i in range(3)
    }
    together = measure_weightings([catalog], weightings, footprint, BINS, jackknife=5)
    for name, (weights,) in weightings.items():
        alone = measure(replace(catalog, weights=weights), footprint, BINS, jackknife=5)
        np.testing.assert_allclose(together[name].dd, alone.dd, rtol=1e-10)
        assert np.abs((together[name].w - alone.w) / alone.shot_sigma).max() < 0.05
        np.testing.assert_allclose(together[name].jackknife.sigma, alone.jackknife.sigma, rtol=0.05)


def test_objects_outside_the_mask_are_left_out_with_a_notice(footprint, catalog, caplog):
    extra = cap(np.random.default_rng(5), 200, 1.0, 26.0, -18.0)
    columns = [
        (catalog.lon_deg, extra.lon_deg),
        (catalog.lat_deg, extra.lat_deg),
        (catalog.weights, np.ones(200)),
    ]
    result = measure(Catalog(*map(np.concatenate, columns)), footprint, BINS)
    assert "200 of the 8,200" in caplog.text
    np.testing.assert_allclose(result.w, measure(catalog, footprint, BINS).w, atol=1e-12)


def test_a_galactic_catalog_on_an_equatorial_mask(footprint, catalog):
    lon, lat = lon_lat_deg(rotate(catalog.vectors(None), "equatorial", "galactic"))
    result = measure(Catalog(lon, lat, catalog.weights, "galactic"), footprint, BINS)
    np.testing.assert_allclose(result.w, measure(catalog, footprint, BINS).w, atol=1e-7)


def test_a_catalog_in_radians_is_refused_as_such(footprint, catalog):
    with pytest.raises(InputError, match="radians"):
        measure(Catalog(np.radians(catalog.lon_deg), np.radians(catalog.lat_deg)), footprint, BINS)


def test_a_catalog_far_from_its_randoms_is_refused():
    rng = np.random.default_rng(6)
    with pytest.raises(InputError, match="0% of catalog is inside"):
        measure(cap(rng, 500, 2.0, 100.0), cap(rng, 5000, 2.0, 140.0), BINS)


def test_count_maps_give_the_pixel_estimator():
    rng = np.random.default_rng(7)
    pixels = workloads.box(64, (0, 30), (-10, 10))
    fraction = rng.uniform(0.2, 1, pixels.size)
    counts = rng.poisson(5 * fraction * rng.lognormal(0, 0.3, pixels.size)).astype(float)
    bins = AngularBins.parse("lin:0deg:8deg:4")
    result = measure(CountMap(64, pixels, counts), Footprint(64, pixels, fraction), bins)

    centres = Catalog(*healpy.pix2ang(64, pixels, nest=True, lonlat=True))
    slots = np.searchsorted(bins.edges_deg, separations_deg(centres, centres), side="right")
    np.fill_diagonal(slots, 0)

    def pairs(x, y):
        return np.bincount(slots.ravel(), np.outer(x, y).ravel())[1:5]

    n, f = counts.sum(), fraction / fraction.sum()
    expected = (pairs(counts, counts) / (n * (n - 1)) - 2 * pairs(counts / n, f)) / pairs(f, f) + 1
    np.testing.assert_allclose(result.w, expected, atol=1e-12)
    np.testing.assert_array_equal(result.npairs, pairs(counts, counts) / 2)


def test_a_long_job_is_announced_before_it_starts(monkeypatch, caplog):
    def stop(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(terms.Counted, "compute", stop)
    monkeypatch.setattr(estimator, "thread_count", lambda: 1)
    rng = np.random.default_rng(8)
    galaxies, randoms = (cap(rng, n, 5.0) for n in (1000, 2_000_000))
    with pytest.raises(KeyboardInterrupt):
        measure(galaxies, randoms, AngularBins.parse("lin:0deg:10deg:900"), literal=True)
    assert "This will take about" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"literal": True}, "need a random catalog"),
        ({"cross_patch": "other"}, "'match' or 'remove'"),
    ],
)
def test_impossible_options_are_refused(footprint, catalog, options, message):
    with pytest.raises(InputError, match=message):
        measure(catalog, footprint, BINS, **options)


def test_one_object_is_refused():
    with pytest.raises(InputError, match="fewer than two"):
        measure(Catalog(np.array([1.0]), np.array([2.0])), full_sky(), BINS)


def test_with_randoms_a_few_stray_galaxies_count_and_many_are_refused(caplog, integrate_randoms):
    rng = np.random.default_rng(9)
    inner, randoms = cap(rng, 3000, 3.0), cap(rng, 100_000, 3.0)

    def with_strays(n):
        strays = cap(rng, n, 0.3, 30.0, -15.0)
        return Catalog(
            np.append(inner.lon_deg, strays.lon_deg), np.append(inner.lat_deg, strays.lat_deg)
        )

    catalog = with_strays(60)
    fast, literal = (measure(catalog, randoms, BINS, literal=flag) for flag in (False, True))
    assert "60 of the 3,060" in caplog.text
    np.testing.assert_array_equal(fast.npairs, count_pairs(catalog, BINS).npairs)
    assert np.abs((fast.w - literal.w) / fast.shot_sigma).max() < 0.3
    with pytest.raises(InputError, match="86% of catalog is inside"):
        measure(with_strays(500), randoms, BINS)
