from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import draws, noiseless

from wtheta.bao import fit_bao, fit_bao_batch, likelihood
from wtheta.errors import InputError
from wtheta.theory import PLANCK, angular_correlation


@pytest.mark.parametrize("estimator", ["mle", "profile", "marginal"])
def test_a_batch_equals_its_single_fits(estimator, monkeypatch):
    monkeypatch.setattr(likelihood, "_BATCH_ENTRIES", 5000)
    survey = noiseless(pairs=[(0, 0), (1, 0), (1, 1), (2, 2)], area_deg2=700.0)
    samples, options = draws(survey, 7, seed=0), {"estimator": estimator, "tomo_bins": [0, 1]}
    batch = fit_bao_batch(survey, samples, PLANCK, **options)
    fits = [fit_bao(replace(survey, w=w), PLANCK, **options) for w in samples]
    assert 0 < batch.detected.sum() < 7
    for key in ("alpha", "sigma", "chi2", "significance", "biases"):
        expected = np.array([getattr(fit, key) for fit in fits], dtype=float)
        np.testing.assert_allclose(getattr(batch, key), expected, atol=1e-7)


@pytest.mark.parametrize("estimator", ["mle", "profile", "marginal"])
def test_intervals_cover_68_percent(estimator):
    survey, count = noiseless(0.97, area_deg2=40_000.0), 3000
    noise = draws(survey, count, seed=2) - survey.w

    def statistics(scale):
        batch = fit_bao_batch(survey, survey.w + scale * noise, PLANCK, estimator=estimator)
        return batch.statistics(truth=0.97)

    right, allowed = statistics(1.0), 3 * np.sqrt(0.683 * 0.317 / count)
    assert right["coverage"] == pytest.approx(0.683, abs=allowed)
    assert right["alpha_mean"] == pytest.approx(0.97, abs=0.1 * right["alpha_scatter"])
    assert (right["sigma_over_scatter"], right["pull_scatter"]) == pytest.approx((1, 1), abs=0.05)
    noisier = statistics(1.2)
    assert noisier["coverage"] < 0.683 - allowed
    assert noisier["error_scale"] == pytest.approx(1.2, rel=0.05)


def test_noise_is_seldom_significant_and_a_feature_is():
    survey = noiseless(area_deg2=15_000.0)
    smooth = replace(survey, w=angular_correlation(survey, PLANCK, wiggles=False))
    with_bao, without = (fit_bao_batch(v, draws(v, 500, 3), PLANCK) for v in (survey, smooth))
    assert np.mean(without.significance > 3) < 0.01
    assert np.mean(with_bao.significance > 3) > 0.95


def test_the_two_criteria():
    survey = noiseless(area_deg2=500.0)
    batch = fit_bao_batch(survey, draws(survey, 300, 4), PLANCK, estimator="profile")
    own, of_mle = (batch.statistics("profile", c)["detected_fraction"] for c in (1, 2))
    assert own > 0.95 > of_mle == batch.statistics("mle")["detected_fraction"]
    assert batch.detected.mean() <= of_mle


def test_a_batch_without_a_covariance_gets_that_of_its_mean():
    survey = noiseless()
    bare = replace(survey, w=0 * survey.w, covariances={})
    batch = fit_bao_batch(bare, [survey.w, survey.w], PLANCK)
    np.testing.assert_allclose(batch.sigma, fit_bao(survey, PLANCK).sigma, rtol=1e-3)


def test_refusals():
    survey = noiseless()
    samples = draws(survey, 3, 0)
    with pytest.raises(InputError, match="each with the 72 points"):
        fit_bao_batch(survey, samples[:, :66], PLANCK)
    with pytest.raises(InputError, match="not blinded"):
        fit_bao_batch(survey, samples, PLANCK, blind=True)
    samples[2, 30] = np.nan
    with pytest.raises(InputError, match=r"bin1 is nan at 1\.7 deg in data vector 2"):
        fit_bao_batch(survey, samples, PLANCK)
