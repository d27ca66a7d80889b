"""From chi2(alpha) to a value and an error (Chan et al., section 3.1)."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from wtheta.arrays import Floats

_REFINEMENT = 50


@dataclass(frozen=True)
class Estimate:
    """`sigma` is NaN where the interval does not close inside the search range."""

    alpha: float
    sigma: float


def maximum_likelihood(alphas: Floats, chi2: Floats) -> Estimate:
    """The minimum, and half the span of all alpha within Delta chi2 = 1 of it."""
    alphas, excess = _refined(alphas, chi2)
    best = float(alphas[np.argmin(excess)])
    first, last = np.flatnonzero(excess <= 1)[[0, -1]]
    if first == 0 or last == alphas.size - 1:
        return Estimate(best, np.nan)
    low, high = (
        np.interp(1, excess[ends], alphas[ends]) for ends in ([first, first - 1], [last, last + 1])
    )
    return Estimate(best, float(high - low) / 2)


def profile_likelihood(alphas: Floats, chi2: Floats) -> Estimate:
    """The mean and standard deviation under exp(-chi2 / 2): Eqs. 21-23."""
    alphas, excess = _refined(alphas, chi2)
    weights = np.exp(-excess / 2)
    mean = np.average(alphas, weights=weights)
    return Estimate(float(mean), float(np.average((alphas - mean) ** 2, weights=weights) ** 0.5))


def _refined(alphas: Floats, chi2: Floats) -> tuple[Floats, Floats]:
    fine = np.linspace(alphas[0], alphas[-1], _REFINEMENT * (alphas.size - 1) + 1)
    values = CubicSpline(alphas, chi2)(fine)
    return fine, values - values.min()


ESTIMATORS = {"mle": maximum_likelihood, "profile": profile_likelihood}
