"""The correction against sums over pixel pairs, recounted pairs, and ensembles."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from weights_simulation import Survey, catalog_of, pixel_correlation

from wtheta.debias import Correction, closed_form_correction, compare_weights, posterior_draws
from wtheta.debias.closed_form import Debiaser
from wtheta.debias.response import Response
from wtheta.errors import InputError
from wtheta.measure import measure, measure_weightings
from wtheta.survey import AngularBins, CountMap, CovarianceTerm, Tracer
from wtheta.survey.datavector import empty_vector
from wtheta.weights import fit_prepared, fit_samples, fit_weights, prepare_maps

SURVEY = Survey(nside=64, area_deg2=3000, per_deg2=40, clustering=6e-5, n_maps=8)
FOOTPRINT, SLOPES = SURVEY.footprint, SURVEY.slopes(0.04)
BINS = AngularBins.parse("lin:2.3deg:10.3deg:4")


def overdensity(counts, systematics):
    density = counts.values / SURVEY.expected / (1 + systematics)
    return density / np.average(density, weights=SURVEY.expected) - 1


def correlations(first, second):
    """(0, 0), (0, 1) and (1, 1) by sums over pairs of pixels, for fields of shape (n, pixels)."""
    a, b, both = (
        pixel_correlation(FOOTPRINT, f, BINS.edges_deg) for f in (first, second, first + second)
    )
    return np.hstack([a, (both - a - b) / 2, b])


@pytest.mark.parametrize("method", ["ols", "smoothed"])
def test_the_closed_form_removes_the_bias_of_autos_and_crosses(method):
    prepared, mocks = prepare_maps(FOOTPRINT, SURVEY.maps(), nside=32), 80
    debiaser = Debiaser(prepared.stack, prepared.usable, FOOTPRINT, BINS, fit_nside=32, cross=True)
    fields, corrections = [], []
    for number in range(mocks):
        rng = np.random.default_rng([1, number])
        shared, own = SURVEY.overdensity(rng), SURVEY.overdensity(rng)
        samples = [SURVEY.counts(rng, SLOPES, each) for each in (shared, 0.7 * shared + 0.3 * own)]
        fits = [fit_prepared(each, prepared, method=method) for each in samples]
        fitted = [fit.systematics.values for fit in fits]
        weighted = [
            replace(c, values=c.values / (1 + s)) for c, s in zip(samples, fitted, strict=True)
        ]
        corrections.append(debiaser.correction(fits, weighted, statistical=False).fraction)
        fields.append(
            [
                [overdensity(counts, each) for each in (0, SLOPES @ SURVEY.values, systematics)]
                for counts, systematics in zip(samples, fitted, strict=True)
            ]
        )
    raw, true, weighted = (
        correlations(*np.moveaxis(each, 1, 0)) for each in np.moveaxis(fields, 2, 0)
    )

    def is_unbiased(w):
        offsets = (w - true) / true.std(axis=0)
        return np.abs(offsets.mean(axis=0)) < 0.1 + 3 * offsets.std(axis=0) / np.sqrt(mocks)

    assert is_unbiased((weighted - corrections) / np.add(1, corrections)).all()
    for control in (weighted, raw):  # Each of the three correlations must fail.
        assert not is_unbiased(control).reshape(3, -1).all(axis=1).any()


def test_posterior_draws_match_recounted_pairs_and_c_stat_matches_the_draws():
    rng = np.random.default_rng(2)
    catalogs = [catalog_of(SURVEY.counts(rng, SLOPES), rng) for _ in range(2)]
    fits = fit_samples(catalogs, FOOTPRINT, SURVEY.maps(), nside=32)
    weighted = [fit.weighted(each) for fit, each in zip(fits, catalogs, strict=True)]
    slopes, changes = posterior_draws(fits, weighted, BINS, count=20_000, seed=0, cross=True)

    rows = [FOOTPRINT.locate(each)[0] for each in catalogs]
    weightings = {"best": [each.weights for each in weighted]} | {
        str(draw): [
            (each.weights > 0) / (1 + fit.prepared.combine(slope, own))
            for fit, slope, own, each in zip(fits, slopes[draw], rows, weighted, strict=True)
        ]
        for draw in range(5)
    }
    best, *drawn = measure_weightings(
        catalogs, weightings, fits[0].footprint, BINS, cross=True
    ).values()
    errors = (np.array([each.w for each in drawn]) - best.w - changes[:5]) / changes.std(axis=0)
    assert np.sqrt(np.mean(errors**2)) < 0.15

    stat = closed_form_correction(fits, weighted, BINS, cross=True).statistical
    sigma = np.sqrt(np.diag(stat))
    assert np.abs((np.cov(changes.T) - stat) / np.outer(sigma, sigma)).max() < 0.07


@given(st.integers(0, 1000), st.integers(1, 3))
def test_c_stat_is_never_negative(seed, tracers):
    rng = np.random.default_rng(seed)
    pairs = [(a, b) for a in range(tracers) for b in range(a, tracers)]
    maps, roots = rng.normal(size=(4, 3, 3)), rng.normal(size=(tracers, 3, 3))
    response = Response(
        pairs, rng.normal(size=(tracers, 4, 3, tracers)), maps + maps.mT, roots @ roots.mT
    )
    assert np.linalg.eigvalsh(response.covariance).min() > -1e-9


def test_subtraction_removes_what_weights_cannot():
    rng = np.random.default_rng(3)
    field, added = 3 * SURVEY.overdensity(rng).clip(-0.2, 0.3), 0.06 * SURVEY.values[0]
    true, seen = (
        CountMap(64, FOOTPRINT.pixels, 1e4 * SURVEY.expected * (1 + field + s)) for s in (0, added)
    )
    residual = {}
    for subtract in ((), (0,)):
        fit = fit_weights(
            seen, FOOTPRINT, SURVEY.maps()[:1], method="ols", cut=0.9, subtract=subtract
        )
        # The same fit of the clean field removes the same true structure.
        clean = fit_weights(true, FOOTPRINT, SURVEY.maps()[:1], method="ols", cut=0.9, subtract=[0])
        w = [
            measure(f.weighted(g), f.footprint, BINS).w
            + closed_form_correction([f], [f.weighted(g)], BINS).subtracted
            for f, g in ((fit, seen), (clean, true))
        ]
        residual[subtract] = np.abs(w[0] - w[1]).max()
        assert (np.ptp(fit.weights.values) == 0) == bool(subtract)
    assert residual[(0,)] < 0.02 * added.var() < residual[()]


def test_equations_16_and_17_and_the_comparison_of_table_2():
    layout = empty_vector([Tracer("a"), Tracer("b")], AngularBins.parse("lin:1deg:3deg:2"), False)
    bias, spread = np.array([-2.0, -4, -6, -8]), np.array([2.0, 0, 0, 2])
    correction = Correction(np.ones(4), 0.0, np.eye(4), bias, spread, calibration=2)
    vector = correction.debias(layout.with_covariance("file", CovarianceTerm(3 * np.eye(4))))
    np.testing.assert_allclose(vector.w, [3, 5, 7, 9])
    expected = [[2, 2, 0, 0], [2, 4, 0, 0], [0, 0, 9, 12], [0, 0, 12, 17]]
    np.testing.assert_allclose(vector.covariances["sys"].matrix, expected)
    np.testing.assert_allclose(vector.covariance, expected + 5 * np.eye(4))

    found = compare_weights(vector, vector.w + 6, 0, above_deg=2)
    assert (found.points, found.chi2_stat_sys, found.chi2_total) == pytest.approx((1, 6, 4))


def test_fits_of_different_areas_are_refused():
    counts = SURVEY.counts(np.random.default_rng(4), SLOPES)
    fits = [fit_weights(counts, FOOTPRINT, SURVEY.maps(), method="ols", nside=16) for _ in range(2)]
    with pytest.raises(InputError, match="fit_samples"):
        closed_form_correction(fits, [counts, counts], BINS)
