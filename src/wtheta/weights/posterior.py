"""The coefficients' posterior: the fit's Gaussian, a chain on it, or one with a ridge prior."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from wtheta.arrays import Floats
from wtheta.sampling import run_chain
from wtheta.weights.covariance import PixelCovariance
from wtheta.weights.estimators import LinearFit

_WALKERS_PER_PARAMETER = 4
# The widths that the ridge prior may have. They reach far past where a linear model holds.
_WIDTHS = np.geomspace(1e-6, 0.5, 400)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The eigenmaps' coefficients.

    gain: how `mean` follows the sums of the overdensity with the fit's fields.
    prior_width: the mean width of the ridge prior, if there is one.
    """

    mean: Floats
    covariance: Floats
    gain: Floats
    prior_width: float | None = None

    def chi2(self, coefficients: Floats) -> float:
        """Eq. 14."""
        offset = self.mean - coefficients
        return float(offset @ np.linalg.solve(self.covariance, offset))


def closed_form(fit: LinearFit, pixels: PixelCovariance, overdensity: Floats) -> Posterior:
    """At a fixed pixel covariance, Eq. 10 is exactly Gaussian in the coefficients."""
    gain = pixels.design.to_modes
    return Posterior(
        gain @ (fit.fields @ overdensity), gain @ fit.covariance(pixels) @ gain.T, gain
    )


def by_chain(pixels: PixelCovariance, overdensity: Floats) -> Posterior:
    """Sample Eq. 10 with emcee, from the least-squares solution, as Wagoner et al. do."""
    design = pixels.design
    solved = pixels.solve(design.templates, precise=True)
    curvature, pull = solved @ design.templates.T, solved @ overdensity

    def log_likelihood(points: Floats) -> Floats:
        """Eq. 10 multiplied out, less its constant."""
        return points @ pull - np.sum(points @ curvature * points, axis=1) / 2

    shape = (max(32, _WALKERS_PER_PARAMETER * pull.size), pull.size)
    scatter = np.random.default_rng(0).normal(size=shape) * overdensity.std()
    start = design.templates @ (design.coverage * overdensity) + scatter
    samples = run_chain(log_likelihood, start, seed=0).samples @ design.to_modes.T
    return Posterior(samples.mean(axis=0), np.atleast_2d(np.cov(samples.T)), design.to_modes)


def with_ridge(plain: Posterior) -> Posterior:
    """Add a Gaussian prior of one width on every standardised map, and learn that from the data.

    The width is averaged over, with a flat prior. Its best value alone is often zero, which would
    claim that there is no contamination with no error.
    """
    variances, axes = np.linalg.eigh(plain.covariance)
    found, totals = axes.T @ plain.mean, variances + _WIDTHS[:, None] ** 2
    shares = softmax(np.log(_WIDTHS) - np.sum(found**2 / totals + np.log(totals), axis=1) / 2)
    kept = 1 - variances / totals
    mean = shares @ kept * found
    offsets = kept * found - mean
    covariance = np.diag(shares @ kept * variances) + (offsets.T * shares) @ offsets
    # Tweedie's formula gives the posterior mean's derivative with respect to the plain fit.
    gain = axes @ (covariance / variances) @ axes.T @ plain.gain
    return Posterior(axes @ mean, axes @ covariance @ axes.T, gain, float(shares @ _WIDTHS))
