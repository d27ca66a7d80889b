"""The chain, the ridge prior, second-order terms and the density trends."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from weights_simulation import Survey

from wtheta.errors import InputError
from wtheta.survey import CountMap
from wtheta.weights import density_trends, fit_prepared, fit_weights, prepare_maps
from wtheta.weights.posterior import Posterior, with_ridge

SURVEY = Survey(nside=32, area_deg2=6000, per_deg2=15, clustering=1e-4, n_maps=3)
FOOTPRINT = SURVEY.footprint


@pytest.fixture(scope="module")
def prepared():
    return prepare_maps(FOOTPRINT, SURVEY.maps(), nside=32)


def test_the_chain_agrees_with_the_closed_form(prepared):
    counts = SURVEY.counts(np.random.default_rng(0), SURVEY.slopes())
    exact, chain = (fit_prepared(counts, prepared, method=m) for m in ("gls", "mcmc"))
    sigma = np.sqrt(np.diag(exact.slope_covariance))
    assert np.abs((chain.slope - exact.slope) / sigma).max() < 0.1
    difference = chain.slope_covariance - exact.slope_covariance
    assert 0 < np.abs(difference / np.outer(sigma, sigma)).max() < 0.12


def test_the_ridge_posterior_equals_importance_sampling_and_its_gain_the_derivative():
    rng = np.random.default_rng(1)
    root = rng.normal(0, 0.02, (4, 4))
    plain = Posterior(
        np.array([0.05, -0.02, 0.01, 0.03]), root @ root.T + 1e-4 * np.eye(4), np.eye(4)
    )
    widths = np.exp(rng.uniform(np.log(1e-4), np.log(0.5), (10**6, 1)))
    draws = widths * rng.normal(size=(widths.size, 4))
    weights = widths[:, 0] * multivariate_normal(plain.mean, plain.covariance).pdf(draws)
    found = with_ridge(plain)
    np.testing.assert_allclose(found.mean, np.average(draws, 0, weights), atol=5e-4)
    np.testing.assert_allclose(found.covariance, np.cov(draws.T, aweights=weights), atol=2e-5)
    moved = [with_ridge(replace(plain, mean=plain.mean + step)).mean for step in 1e-7 * np.eye(4)]
    np.testing.assert_allclose(found.gain, (moved - found.mean).T / 1e-7, atol=1e-4)


def test_the_ridge_prior_halves_the_error_of_weak_contamination():
    survey = replace(SURVEY, n_maps=12)
    prepared, truth = prepare_maps(FOOTPRINT, survey.maps(), nside=16), survey.slopes(0.005)
    errors = []
    for index in range(30):
        counts = survey.counts(np.random.default_rng([2, index]), truth)
        fits = [
            fit_prepared(counts, prepared, method="ols", ridge=ridge) for ridge in (False, True)
        ]
        errors.append([np.mean(((fit.slope - truth) @ survey.values) ** 2) for fit in fits])
    plain, ridge = np.sqrt(np.mean(errors, axis=0))
    assert ridge < plain / 2


def test_second_order_terms_recover_a_curved_response_that_the_trends_reveal():
    a, b, _ = SURVEY.values - np.average(SURVEY.values, 1, FOOTPRINT.fraction)[:, None]
    mean = 1e3 * SURVEY.expected * (1 + 0.02 * a + 0.01 * a**2 - 0.015 * a * b)
    counts = CountMap(32, FOOTPRINT.pixels, np.random.default_rng(3).poisson(mean))
    linear, curved = (
        fit_weights(counts, FOOTPRINT, SURVEY.maps()[:2], method="ols", second_order=which)
        for which in ("none", "all")
    )
    assert curved.prepared.names[2:] == ("(map0)^2", "(map0) x (map1)", "(map1)^2")
    np.testing.assert_allclose(curved.slope, [0.02, 0, 0.01, -0.015, 0], atol=7e-4)
    first, second = (trends[0].after.p_value for trends in density_trends([linear, curved]))
    assert first < 1e-4 < second


@pytest.mark.parametrize("method", ["ols", "auto"])
def test_the_trends_chi2_allows_for_clustering(prepared, method):
    slopes = np.array([0.08, 0, 0])
    samples = [SURVEY.counts(np.random.default_rng([4, i]), slopes * (i % 2)) for i in range(80)]
    trends = density_trends([fit_prepared(each, prepared, method=method) for each in samples])

    def per_dof(found):
        return sum(each.chi2 for each in found) / sum(each.dof for each in found)

    clean, dirty = trends[::2], trends[1::2]
    assert per_dof([t.before for own in clean for t in own]) == pytest.approx(1, abs=0.15)
    assert per_dof([t.after for own in trends for t in own]) == pytest.approx(1, abs=0.15)
    assert per_dof([own[0].before for own in dirty]) > 3
    first = dirty[0][0]
    assert np.polyfit(first.values, first.before.overdensity, 1)[0] == pytest.approx(0.08, abs=0.03)


def test_a_two_valued_map_has_a_trend_of_two_bins():
    counts = SURVEY.counts(np.random.default_rng(5), 0 * SURVEY.slopes())
    for level in (-1.5, 1.5):
        flag = 1.0 * (SURVEY.values[:1] > level)
        (trend,) = density_trends([fit_weights(counts, FOOTPRINT, SURVEY.maps(flag))])[0]
        np.testing.assert_allclose(trend.values, [0, 1], atol=1e-6)
        assert trend.before.dof == 1


@pytest.mark.parametrize(
    ("options", "words"), [({"subtract": [3]}, "indices"), ({"second_order": "cubes"}, "squares")]
)
def test_impossible_options_are_refused(options, words):
    counts = SURVEY.counts(np.random.default_rng(6), SURVEY.slopes())
    with pytest.raises(InputError, match=words):
        fit_weights(counts, FOOTPRINT, SURVEY.maps(), **options)
