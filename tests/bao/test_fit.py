from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import SHAPES, TRACERS, draws, empty_vector, noiseless
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, least_squares

from wtheta.bao import fit_bao
from wtheta.errors import InputError
from wtheta.survey import CovarianceTerm, RedshiftDistribution
from wtheta.theory import MICE, PLANCK, angular_correlation, build_templates, linear_theory


@pytest.fixture(scope="module")
def survey():
    return noiseless()


def test_noiseless_data_give_back_their_parameters(survey):
    fit = fit_bao(survey, PLANCK)
    assert (fit.alpha, fit.chi2) == pytest.approx((1, 0), abs=1e-4)
    np.testing.assert_allclose(fit.biases, [1.8, 1.9, 2.1], rtol=1e-5)
    np.testing.assert_allclose(fit.model, survey.w[fit.rows], atol=1e-8)
    assert fit.dof == 3 * 22 - 13


def test_another_template_gives_the_same_distance(survey):
    fit = fit_bao(survey, MICE)
    assert fit.alpha > 1.03
    assert fit.dm_over_rd == pytest.approx(linear_theory(PLANCK).dm_over_rd(fit.z_eff), rel=0.005)


def test_z_eff_is_where_a_drifting_alpha_is_measured(survey):
    z_mean = np.array([0.7, 0.8, 0.9])
    templates = build_templates(survey, PLANCK, alpha_range=(0.9, 1.1))
    w = templates.w([1.8, 1.9, 2.1], 1 + 0.02 * (z_mean - 0.8))
    vector = replace(survey, w=w[survey.pairs[:, 0], np.arange(len(survey))])
    fit = fit_bao(vector, PLANCK, amplitude_prior=None)
    assert fit.alpha == pytest.approx(1 + 0.02 * (fit.z_eff - 0.8), abs=4e-5)


@pytest.mark.parametrize("prior", [0.4, None])
def test_equals_a_plain_optimiser(survey, prior):
    w = draws(survey, 1, seed=1)[0]
    # A weakly inverted feature in one bin puts its amplitude on the bound at some alpha.
    last, on_bound = survey.rows(2, 2), []
    w[last] -= 1.5 * (survey.w - angular_correlation(survey, PLANCK, wiggles=False))[last]
    fit = fit_bao(replace(survey, w=w), PLANCK, amplitude_prior=prior)
    vector, tracer = fit.vector, fit.vector.pairs[:, 0]
    templates = build_templates(vector, PLANCK, alpha_range=(0.8, 1.2))
    whitener = np.linalg.inv(np.linalg.cholesky(vector.covariance))

    def chi2(alpha):
        template, theta = templates.w(fit.biases, alpha), vector.theta_deg

        def residuals(x):
            b, a0, a1, a2 = x.reshape(4, 3)[:, tracer]
            model = b * template + 1e-3 * (a0 + a1 / theta + a2 / theta**2)
            return np.append(whitener @ (vector.w - model), (x[:3] - 1) / (prior or np.inf))

        bounds = [0] * 3 + [-np.inf] * 9, np.inf
        result = least_squares(residuals, np.ones(12), bounds=bounds, ftol=1e-12)
        on_bound.append(result.x[:3].min() < 1e-6)
        return 2 * result.cost

    expected = [chi2(alpha) for alpha in fit.alpha_grid[::40]]
    np.testing.assert_allclose(fit.chi2_profile[::40], expected, atol=1e-4)
    assert any(on_bound) or prior
    assert fit.chi2 == pytest.approx(chi2(fit.alpha), abs=1e-4)
    assert fit.chi2 < min(chi2(fit.alpha - 2e-4), chi2(fit.alpha + 2e-4))
    low, high = (brentq(lambda a: chi2(a) - fit.chi2 - 1, fit.alpha, end) for end in (0.8, 1.2))
    assert fit.sigma == pytest.approx((high - low) / 2, abs=1e-5)


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1))
def test_row_order_does_not_matter(survey, seed):
    vector = replace(survey, w=draws(survey, 1, seed)[0])
    order = np.random.default_rng(seed).permutation(len(vector))
    plain, shuffled = fit_bao(vector, PLANCK), fit_bao(vector.select(order), PLANCK)
    np.testing.assert_allclose(plain.chi2_profile, shuffled.chi2_profile, rtol=1e-7)
    assert sorted(order[shuffled.rows]) == list(plain.rows)


def test_cross_correlations_and_a_subset_of_bins():
    vector = noiseless(pairs=[(0, 0), (1, 1), (2, 1), (2, 2)])
    fit = fit_bao(vector, PLANCK, tomo_bins=[2, 1])
    assert fit.vector.tracer_pairs == [(0, 0), (0, 1), (1, 1)]
    assert (fit.alpha, *fit.biases) == pytest.approx((1, 1.9, 2.1), abs=1e-4)


def test_without_a_covariance_the_gaussian_one_has_the_fitted_biases(survey, caplog):
    caplog.set_level("INFO", "wtheta")
    bare = replace(survey, covariances={}, tracers=[replace(t, bias=None) for t in TRACERS])
    assert fit_bao(bare, PLANCK).sigma == pytest.approx(fit_bao(survey, PLANCK).sigma, rel=1e-3)
    assert "Using the Gaussian covariance" in caplog.text


def test_sampling_noise_is_corrected_once(survey):
    plain = fit_bao(survey, PLANCK)
    inflated = CovarianceTerm(survey.covariance * (200 - 66 - 2) / 199, 200)
    fit = fit_bao(survey.with_covariance("theory", inflated), PLANCK)
    np.testing.assert_allclose(fit.chi2_profile, plain.chi2_profile, atol=1e-8)
    assert fit.sigma / plain.sigma == pytest.approx(
        np.sqrt((17290 + 132 * 53) / (17292 + 132 * 14))
    )


@pytest.mark.parametrize("estimator", ["mle", "profile", "marginal"])
def test_no_clustering_is_a_non_detection(survey, estimator):
    fit = fit_bao(replace(survey, w=0 * survey.w), PLANCK, estimator=estimator)
    assert (fit.detected, fit.alpha, fit.sigma, fit.dm_over_rd) == (False, None, None, None)


def test_a_nearby_sample_is_told_a_range_that_works():
    vector = noiseless(tracers=[replace(TRACERS[0], nz=SHAPES["nearby"])], bins="lin:0deg:25deg:50")
    with pytest.raises(InputError, match=r"near 13\.\d deg.*Use --theta-range 2.6deg:20deg"):
        fit_bao(vector, PLANCK)
    fit = fit_bao(replace(vector, covariances={}, area_deg2=4e4), PLANCK, theta_range_deg=(2.6, 20))
    assert fit.alpha == pytest.approx(1, abs=1e-4)
    with pytest.raises(InputError, match="data span 0-5 deg: measure and fit"):
        fit_bao(vector.select(np.arange(10)), PLANCK)


def test_half_a_cell_in_redshift_moves_alpha_as_the_distance(survey):
    shifted = [replace(t, nz=RedshiftDistribution(t.nz.z + 0.005, t.nz.density)) for t in TRACERS]
    fit = fit_bao(replace(survey, tracers=shifted), PLANCK)
    linear = linear_theory(PLANCK)
    assert fit.alpha == pytest.approx(linear.dm_over_rd(0.8) / linear.dm_over_rd(0.805), abs=5e-4)


def test_nan_matters_only_where_it_is_used(survey):
    assert fit_bao(replace(survey, w=np.append(survey.w[:-1], np.nan)), PLANCK).detected
    w = np.where(np.arange(len(survey)) == 30, np.nan, survey.w)
    with pytest.raises(InputError, match=r"bin1 is nan at 1\.7 deg"):
        fit_bao(replace(survey, w=w), PLANCK)


@pytest.mark.parametrize("terms", [0, 1, 5, 12])
def test_any_broadband_is_absorbed_and_reported(survey, terms):
    added = 1e-4 * np.random.default_rng(terms).standard_normal(terms) / 3.0 ** np.arange(terms)
    w = survey.w + (survey.theta_deg[:, None] ** -np.arange(float(terms))) @ added
    fit = fit_bao(replace(survey, w=w), PLANCK, broadband_terms=terms, bias_range_deg=(0.4, 0.6))
    assert fit.alpha == pytest.approx(1, abs=1e-4)
    assert fit.dof == 3 * (22 - 1 - terms) - 1
    powers = fit.vector.theta_deg[:, None] ** -np.arange(float(terms))
    broadband = np.sum(powers * fit.solution.broadband[fit.vector.pairs[:, 0]], axis=1)
    templates = build_templates(fit.vector, PLANCK, alpha_range=(0.6, 1.4))
    signal = fit.amplitudes[fit.vector.pairs[:, 0]] * templates.w(fit.biases, fit.alpha)
    np.testing.assert_allclose(signal + broadband, fit.model, atol=1e-8)
    np.testing.assert_allclose(fit.residuals, 0, atol=2e-6)


def test_any_search_interval(caplog):
    vector = noiseless(1.3, area_deg2=20_000.0)
    assert not fit_bao(vector, PLANCK).detected
    assert fit_bao(vector, PLANCK, alpha_range=(1.1, 1.6)).alpha == pytest.approx(1.3, abs=0.003)
    assert "too short" not in caplog.text
    fit_bao(vector, PLANCK, alpha_range=(0.5, 1.6))
    assert "too short for the whole search" in caplog.text


def test_templates_too_short_for_the_search_say_so(survey):
    with pytest.raises(InputError, match=r"from 0\.9 to 1\.1, too short for a search from 0\.8"):
        build_templates(survey, PLANCK, alpha_range=(0.9, 1.1)).w([2, 2, 2], [0.8, 1.2])
    wide = empty_vector(bins="lin:0deg:170deg:340")
    with pytest.raises(InputError, match="end at 180 deg, too short"):
        build_templates(wide, PLANCK, alpha_range=(0.8, 1.2))


@pytest.mark.parametrize(("cross", "count"), [("all", 5), ("adjacent", 4), ("none", 3)])
def test_the_choice_of_cross_correlations(cross, count):
    fit = fit_bao(noiseless(pairs=[(0, 0), (0, 1), (0, 2), (1, 1), (2, 2)]), PLANCK, cross=cross)
    assert (len(fit.amplitudes), fit.alpha) == pytest.approx((count, 1), abs=1e-4)


def test_the_significance_is_the_rise_without_wiggles(survey):
    fit, smooth = fit_bao(survey, PLANCK), fit_bao(survey, PLANCK, wiggles=False)
    assert fit.significance**2 == pytest.approx(smooth.chi2 - fit.chi2)
    assert fit.solution.chi2_profile_no_wiggles == pytest.approx(smooth.chi2_profile)
    assert fit.significance > 3 > smooth.significance == 0


def test_the_mean_of_many_surveys_has_a_smaller_error(survey):
    one, many = (fit_bao(survey, PLANCK, amplitude_prior=None, mean_of=n) for n in (100, 10_000))
    assert one.sigma / many.sigma == pytest.approx(10, rel=1e-3)
