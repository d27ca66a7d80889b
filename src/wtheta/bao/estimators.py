"""From chi2(alpha) to a value and an error (Chan et al., section 3.1), for many curves at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import ndtr

from wtheta.arrays import Bools, Floats

PERCENTILES = ndtr(np.array([-1.0, 0.0, 1.0]))

_BISECTIONS = 30
# Integrals take this many points, over all alpha that are within this much chi2 of the minimum.
_POINTS, _NEGLIGIBLE = 401, 40.0


@dataclass(frozen=True, eq=False)
class Estimates:
    """One estimator's results. `sigma` is NaN where an interval does not close."""

    alpha: Floats
    sigma: Floats

    def inside(self, low: float, high: float) -> Bools:
        return (self.alpha - self.sigma > low) & (self.alpha + self.sigma < high)


class Curves:
    """chi2 of shape (n_curves, n_alpha) on an even grid, and cubic between its points.

    `best` and `least` are the place and the height of each curve's minimum.
    """

    def __init__(self, alphas: Floats, chi2: Floats) -> None:
        self._alphas, self._chi2, self._step = alphas, chi2, alphas[1] - alphas[0]
        self._cubics = CubicSpline(alphas, chi2.T).c
        lowest = alphas[chi2.argmin(axis=1)]
        low, high = np.clip([lowest - self._step, lowest + self._step], alphas[0], alphas[-1])
        nudge = 1e-3 * self._step
        self.best = _bisect(
            lambda alpha: self.at(alpha + nudge) < self.at(alpha - nudge), low, high
        )
        self.least = self.at(self.best)

    def at(self, alpha: Floats) -> Floats:
        """Each curve at its own alpha, whose shape is (..., n_curves)."""
        cell = np.clip((alpha - self._alphas[0]) // self._step, 0, self._alphas.size - 2).astype(
            int
        )
        x = alpha - self._alphas[cell]
        third, second, first, constant = self._cubics[:, cell, np.arange(len(self._chi2))]
        return ((third * x + second) * x + first) * x + constant

    def maximum_likelihood(self) -> Estimates:
        """The minimum, and half the span of all alpha within Delta chi2 = 1 of it."""
        inner, outer = self._brackets(1.0)
        low, high = _bisect(lambda alpha: self.at(alpha) <= self.least + 1, inner, outer)
        closed = (self.least + 1 < self._chi2[:, [0, -1]].T).all(axis=0)
        return Estimates(self.best, np.where(closed, (high - low) / 2, np.nan))

    def moments(self) -> Estimates:
        """The mean and the standard deviation under exp(-chi2 / 2): Eqs. 21-23."""
        edges, shares = self._histogram()
        alphas = (edges[:-1] + edges[1:]) / 2
        mean = np.sum(shares * alphas, axis=0)
        return Estimates(mean, np.sqrt(np.sum(shares * (alphas - mean) ** 2, axis=0)))

    def percentiles(self) -> Estimates:
        """The median under exp(-chi2 / 2), and half the span of its central 68%."""
        edges, shares = self._histogram()
        below = np.pad(np.cumsum(shares, axis=0), [(1, 0), (0, 0)])
        pairs = zip(below.T, edges.T, strict=True)
        return from_percentiles(np.array([np.interp(PERCENTILES, *pair) for pair in pairs]).T)

    def _histogram(self) -> tuple[Floats, Floats]:
        """Cells that resolve each curve's peak, however narrow, and their shares of its area."""
        low, high = self._brackets(_NEGLIGIBLE)[1]
        edges = np.linspace(low, high, _POINTS)
        weights = np.exp((self.least - self.at((edges[:-1] + edges[1:]) / 2)) / 2)
        return edges, weights / weights.sum(axis=0)

    def _brackets(self, rise: float) -> tuple[Floats, Floats]:
        """Just inside and just outside the outermost two alpha at which chi2 has risen so far."""
        within = self._chi2 <= self.least[:, None] + rise
        low = np.minimum(np.where(within, self._alphas, np.inf).min(axis=1), self.best)
        high = np.maximum(np.where(within, self._alphas, -np.inf).max(axis=1), self.best)
        outer = np.clip([low - self._step, high + self._step], self._alphas[0], self._alphas[-1])
        return np.array([low, high]), outer


def from_percentiles(alphas: Floats) -> Estimates:
    """From the alpha at `PERCENTILES`, shape (3, n)."""
    return Estimates(alphas[1], (alphas[2] - alphas[0]) / 2)


def alpha_grid(alpha_range: tuple[float, float], step: float) -> Floats:
    """Even points from end to end, about `step` apart, and never fewer than a spline needs."""
    return np.linspace(*alpha_range, max(round(np.ptp(alpha_range) / step), 10) + 1)


def _bisect(holds: Callable[[Floats], Bools], start: Floats, end: Floats) -> Floats:
    """Where a condition stops holding, on the way from `start` to `end`."""
    for _ in range(_BISECTIONS):
        middle = (start + end) / 2
        held = holds(middle)
        start, end = np.where(held, middle, start), np.where(held, end, middle)
    return (start + end) / 2
