"""The posterior of alpha, every B and every A_i, sampled by emcee (Chan et al., section 3.1.3)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import log_ndtr, ndtri_exp, softmax

from wtheta.arrays import Floats, Ints
from wtheta.bao.estimators import alpha_grid
from wtheta.bao.fitter import Fitter
from wtheta.progress import task
from wtheta.sampling import run_chain

_MIN_WALKERS, _MAX_STEPS = 100, 10_000
# So many independent samples fix alpha to 1% of its error.
_SAMPLES = 20_000
_CELL, _UNIFORM_SHARE = 0.0005, 0.05


@dataclass(frozen=True, eq=False)
class BaoChain:
    """Samples after the burn-in, with the evidence that they have converged.

    alpha, amplitudes, broadband: of shape (n,), (n, n_pairs) and (n, n_pairs, n_terms).
    convergence: the number of walkers, and those figures of `wtheta.sampling.Chain`.
    """

    alpha: Floats
    amplitudes: Floats
    broadband: Floats
    log_posterior: Floats
    convergence: Mapping[str, float]


class Posterior:
    """Of points (n, n_parameters): alpha, the B, then the coefficients of the model's basis."""

    def __init__(self, fitter: Fitter, w: Floats, biases: Floats) -> None:
        self.model, self.w = fitter.model, w[fitter.inside]
        self.range = fitter.settings.prior_range
        alphas = alpha_grid(self.range, 0.002)
        self._template = CubicSpline(alphas, fitter.template(biases, alphas))

    def split(self, points: Floats) -> list[Floats]:
        alpha, *rest = np.split(points, [1, 1 + len(self.model.pairs)], axis=1)
        return [alpha[:, 0], *rest]

    def without_signal(self, alpha: Floats, amplitudes: Floats) -> Floats:
        return self.w - self.model.signal(self._template(alpha), amplitudes)

    def __call__(self, points: Floats) -> Floats:
        """Its log, from the whole residual."""
        model, (alpha, amplitudes, terms) = self.model, self.split(points)
        residuals = self.without_signal(alpha, amplitudes) - terms @ model.basis.T
        chi2 = np.sum((residuals @ model.whitener.T) ** 2, axis=1)
        chi2 += np.sum((model.prior_weight * (amplitudes - 1)) ** 2, axis=1)
        allowed = (alpha > self.range[0]) & (alpha < self.range[1]) & (amplitudes >= 0).all(axis=1)
        return np.where(allowed, -chi2 / 2, -np.inf)


class _Jump:
    """A proposal from anywhere in the prior, close to the posterior itself.

    Local moves need hundreds of steps for a new sample in so many dimensions, and seldom cross
    between peaks. This draws alpha, then each B >= 0 given the earlier ones, then the A_i. The
    Metropolis-Hastings rule corrects its approximations, so they cost only speed.
    """

    def __init__(self, posterior: Posterior, fitter: Fitter, w: Floats, biases: Floats) -> None:
        self._posterior, self._edges = posterior, alpha_grid(posterior.range, _CELL)
        centres = (self._edges[:-1] + self._edges[1:]) / 2
        (equations,) = fitter.equations(w[None], biases[None], centres)
        mean, covariance, _ = equations.gaussian()
        self._mean, self._root = mean[:, 0].T, np.linalg.cholesky(covariance[:, :, 0].T)
        likely = softmax(-equations.marginal()[0] / 2)
        self._shares = (1 - _UNIFORM_SHARE) * likely + _UNIFORM_SHARE / centres.size
        self._spread = np.linalg.inv(posterior.model.root)

    def __call__(self, points: Floats, random: np.random.RandomState) -> tuple[Floats, Floats]:
        proposed = self.draw(len(points), random)
        return proposed, self._log_density(points) - self._log_density(proposed)

    def draw(self, count: int, random: np.random.RandomState) -> Floats:
        cells = random.choice(self._shares.size, count, p=self._shares)
        alpha = random.uniform(self._edges[cells], self._edges[cells + 1])
        amplitudes, root = self._mean[cells], self._root[cells]
        for index in range(amplitudes.shape[1]):
            height = amplitudes[:, index] / root[:, index, index]
            step = -ndtri_exp(log_ndtr(height) - random.standard_exponential(count))
            amplitudes += root[:, :, index] * step[:, None]
        noise = random.standard_normal((count, len(self._spread))) @ self._spread.T
        return np.column_stack([alpha, amplitudes, self._best_terms(alpha, amplitudes) + noise])

    def _log_density(self, points: Floats) -> Floats:
        alpha, amplitudes, terms = self._posterior.split(points)
        cells = self._cells(alpha)
        expected, root = self._mean[cells], self._root[cells]
        noise = (terms - self._best_terms(alpha, amplitudes)) @ self._posterior.model.root.T
        total = np.log(self._shares[cells]) - np.sum(noise**2, axis=1) / 2
        for index in range(amplitudes.shape[1]):
            sigma = root[:, index, index]
            step = (amplitudes[:, index] - expected[:, index]) / sigma
            total -= step**2 / 2 + np.log(sigma) + log_ndtr(expected[:, index] / sigma)
            expected += root[:, :, index] * step[:, None]
        return total

    def _cells(self, alpha: Floats) -> Ints:
        return np.searchsorted(self._edges[1:-1], alpha)

    def _best_terms(self, alpha: Floats, amplitudes: Floats) -> Floats:
        return self._posterior.without_signal(alpha, amplitudes) @ self._posterior.model.solver.T


def sample_posterior(fitter: Fitter, w: Floats, biases: Floats) -> BaoChain:
    """Sample one data vector's posterior until the chain has converged."""
    posterior, seed = Posterior(fitter, w, biases), fitter.settings.seed
    jump = _Jump(posterior, fitter, w, biases)
    walkers = max(_MIN_WALKERS, 2 * fitter.model.n_parameters + 2)
    start = jump.draw(walkers, np.random.RandomState(np.random.MT19937([seed, 1])))
    with task("Sampling the posterior"):
        chain = run_chain(
            posterior,
            start,
            seed=seed,
            most_steps=_MAX_STEPS,
            least_samples=_SAMPLES,
            proposal=jump,
        )
    alpha, amplitudes, terms = posterior.split(chain.samples)
    convergence = {key: getattr(chain, key) for key in ("steps", "steps_per_sample", "r_minus_1")}
    return BaoChain(
        alpha,
        amplitudes,
        fitter.model.powers(terms),
        chain.log_posterior,
        {"walkers": walkers} | convergence,
    )
