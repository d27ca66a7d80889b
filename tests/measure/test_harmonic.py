from dataclasses import replace

import numpy as np
import pytest
import workloads
from double_loop import cap, full_sky, separations_deg
from numpy.polynomial import legendre

from wtheta.errors import InputError
from wtheta.measure import harmonic, measure, measure_harmonic
from wtheta.survey import AngularBins

BINS = AngularBins.parse("lin:0.5deg:4deg:7")


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    footprint = workloads.with_holes(
        512, workloads.box(512, (0, 20), (-50, -35)), 100, rng, (5, 20)
    )
    catalog = workloads.clustered(footprint, 40_000, rng)
    return replace(catalog, weights=rng.uniform(0.5, 2, 40_000)), footprint


def test_it_equals_a_double_loop_with_the_recorded_window():
    rng, bins, lmax = np.random.default_rng(1), AngularBins.parse("lin:10deg:50deg:4"), 40
    a, b, randoms = (cap(rng, n, 40.0, weighted=True) for n in (80, 120, 400))
    vector = measure_harmonic([a, b], randoms, bins, lmax, cross=True)
    antiderivatives = legendre.legval(np.cos(bins.edges_rad), legendre.legint(np.eye(lmax + 1)))
    kernels = -np.diff(antiderivatives) * (vector.window * (np.arange(lmax + 1) + 0.5))[:, None]

    def share(x, y):
        weights = np.outer(x.weights, y.weights) * (1 - np.eye(len(x)) if x is y else 1)
        values = legendre.legval(np.cos(np.radians(separations_deg(x, y))), kernels)
        return (values * weights).sum(axis=(1, 2)) / weights.sum()

    rr = share(randoms, randoms)
    expected = [
        (share(x, y) - share(x, randoms) - share(y, randoms)) / rr + 1
        for x, y in [(a, a), (a, b), (b, b)]
    ]
    np.testing.assert_allclose(vector.w, np.ravel(expected), atol=3e-4)


def test_it_approaches_exact_counts_as_lmax_grows(survey):
    exact = measure(*survey, BINS)
    errors = [
        np.std(
            (measure_harmonic([survey[0]], survey[1], BINS, lmax).w - exact.w) / exact.shot_sigma
        )
        for lmax in (512, 2048)
    ]
    assert errors[1] < min(0.35, errors[0])


def test_chunks_in_any_order_give_the_same_result(survey, monkeypatch):
    catalog, footprint = survey
    whole = measure_harmonic([catalog], footprint, BINS, 512)
    monkeypatch.setattr(harmonic, "_BATCH", 15_000)
    monkeypatch.setattr(harmonic, "_OVERLAP_SAMPLE", 9000)
    chunks = (catalog.select(rows) for rows in np.array_split(np.argsort(catalog.lon_deg), 13))
    in_chunks = measure_harmonic([chunks], replace(footprint, frame=None), BINS, 512)
    np.testing.assert_allclose(in_chunks.w, whole.w, atol=1e-6)
    assert in_chunks.tracers[0].density_per_sr == pytest.approx(whole.tracers[0].density_per_sr)


def test_bad_requests_are_refused(survey):
    catalog, footprint = survey
    with pytest.raises(InputError, match="Use lmax 480 or more"):
        measure_harmonic([catalog], footprint, BINS, 100)
    with pytest.raises(InputError, match="Give 2 to 8192"):
        measure_harmonic([catalog], footprint, BINS, 10**6)
    with pytest.raises(InputError, match="holds no object"):
        measure_harmonic([catalog], full_sky(16), BINS, 512)
