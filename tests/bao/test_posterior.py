"""The chain, and the marginalisation that stands in for it."""

from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import TRACERS, draws, noiseless
from getdist import loadMCSamples
from scipy.special import logsumexp

from wtheta.bao import fit_bao, mcmc
from wtheta.bao.estimators import PERCENTILES
from wtheta.errors import InputError
from wtheta.io.bao import write_bao_chain
from wtheta.sampling import run_chain
from wtheta.theory import PLANCK, build_templates


def noisy(seed, **layout):
    survey = noiseless(**layout)
    return replace(survey, w=draws(survey, 1, seed)[0])


@pytest.fixture(scope="module")
def sampled():
    return fit_bao(noisy(0), PLANCK, estimator="mcmc")


def assert_same_posterior(chained, marginal):
    """20,000 samples fix the percentiles to about 1% of the error."""
    assert chained.alpha == pytest.approx(marginal.alpha, abs=0.04 * marginal.sigma)
    assert chained.sigma == pytest.approx(marginal.sigma, rel=0.04)


def test_the_marginalisation_matches_the_chain(sampled):
    assert_same_posterior(sampled, fit_bao(noisy(0), PLANCK, estimator="marginal"))
    assert sampled.convergence["steps"] > 50 * sampled.convergence["steps_per_sample"]


def test_it_also_does_for_weak_correlated_amplitudes_on_their_bounds():
    vector = noisy(1, pairs=[(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)], area_deg2=3000.0)
    fits = [
        fit_bao(vector, PLANCK, estimator=e, amplitude_prior=None) for e in ("mcmc", "marginal")
    ]
    assert_same_posterior(*fits)
    assert np.mean(fits[0].solution.chain.amplitudes.min(axis=1) < 0.2) > 0.1


def test_one_bin_against_a_grid_over_every_parameter():
    vector = noisy(2, tracers=TRACERS[:1], area_deg2=15_000.0)
    options = {"broadband_terms": 1, "amplitude_prior": None}
    fit = fit_bao(vector, PLANCK, estimator="marginal", **options)
    alphas, b = np.arange(0.601, 1.4, 0.002), np.arange(0.005, 2.5, 0.01)[:, None]
    a, precision = np.linspace(-2e-3, 2e-3, 81), np.linalg.inv(fit.vector.covariance)
    log_posterior = []
    for template in build_templates(fit.vector, PLANCK, alpha_range=(0.6, 1.4)).w(
        fit.biases, alphas
    ):
        columns = np.array([fit.vector.w, template, np.ones_like(template)])
        (dd, dt, d1), (_, tt, t1), (*_, ones) = columns @ precision @ columns.T
        chi2 = dd - 2 * b * dt - 2 * a * d1 + b**2 * tt + 2 * a * b * t1 + a**2 * ones
        log_posterior.append(logsumexp(-chi2 / 2))
    below = np.cumsum(np.exp(log_posterior - logsumexp(log_posterior)))
    low, median, high = np.interp(PERCENTILES, below, alphas + 0.001)
    assert (fit.alpha, fit.sigma) == pytest.approx((median, (high - low) / 2), abs=1e-4)


def test_a_wrong_proposal_does_not_change_the_posterior(sampled, monkeypatch):
    """So the chain is a check of the marginalisation, though it proposes from it."""
    marginal = "wtheta.bao.amplitudes.NormalEquations.marginal"
    monkeypatch.setattr(
        marginal, lambda self: self.minimum()[0] / 2 + np.linspace(0, 9, self.target.shape[-1])
    )
    assert_same_posterior(fit_bao(noisy(0), PLANCK, estimator="mcmc"), sampled)


def test_getdist_reads_a_chain_whose_rows_have_their_own_chi2(sampled, tmp_path):
    write_bao_chain(tmp_path / "chain", sampled)
    samples = loadMCSamples(str(tmp_path / "chain"), no_cache=True, settings={"ignore_rows": 0})
    assert np.median(samples["alpha"]) == pytest.approx(sampled.alpha, abs=1e-8)
    assert np.median(samples["dm_over_rd"]) == pytest.approx(sampled.dm_over_rd)
    assert (samples.ranges.getLower("B_1_1"), samples.ranges.getUpper("alpha")) == (0, 1.4)
    vector = sampled.vector
    b, a0, a1, a2 = (
        np.array([samples[f"{name}_{i}_{i}"][7] for i in range(3)])
        for name in ("B", "A0", "A1", "A2")
    )
    templates, own = build_templates(vector, PLANCK, alpha_range=(0.6, 1.4)), vector.pairs[:, 0]
    model = b[own] * templates.w(sampled.biases, samples["alpha"][7])
    residual = (
        vector.w - model - a0[own] - a1[own] / vector.theta_deg - a2[own] / vector.theta_deg**2
    )
    chi2 = residual @ np.linalg.solve(vector.covariance, residual) + np.sum((b - 1) ** 2) / 0.16
    assert 2 * samples.loglikes[7] == pytest.approx(chi2, abs=1e-3)


def test_the_seed_fixes_the_chain(monkeypatch):
    monkeypatch.setattr(mcmc, "_SAMPLES", 0)
    vector = noisy(2, tracers=TRACERS[:1], area_deg2=15_000.0)
    first, again, other = (fit_bao(vector, PLANCK, estimator="mcmc", seed=s) for s in (3, 3, 4))
    assert first.alpha == again.alpha != other.alpha


def test_walkers_that_never_meet_are_refused():
    start = np.random.default_rng(0).normal(size=(8, 1)) + np.repeat([[-50], [50]], 4, axis=0)

    def two_peaks(points):
        return np.where(np.abs(points[:, 0] - 1e3 * np.sign(points[:, 0])) < 1, 0, -np.inf)

    with pytest.raises(InputError, match="has not converged"):
        run_chain(two_peaks, 1e3 * np.sign(start) + start % 0.5, seed=0, most_steps=20)
