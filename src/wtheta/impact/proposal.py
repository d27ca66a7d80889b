"""A Metropolis proposal that has learnt a posterior's shape, so that it can jump across it.

A triangular map takes the samples to a nearly standard normal: each parameter's mean and spread
are polynomials in the parameters before it. Steps there are of Crank and Nicolson's kind, which
leave a Student distribution unchanged, so only the map's errors cause rejections.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from wtheta.arrays import Floats

_STUDENT_DOF = 30
# The curved parameters get tails like sinh(this x), so that no walker sticks where few have been.
_TAILS = 0.4
_EDGE = 1e-12


class Proposal:
    """For parameters between `low` and `high`. `order` lists them, the least Gaussian first.

    The first `n_curved` of those enter the later ones' means quadratically, and their spreads.
    """

    def __init__(
        self, samples: Floats, low: Floats, high: Floats, order: list[int], n_curved: int
    ) -> None:
        self._order, self._low, self._width = order, low[order], (high - low)[order]
        shares = self._shares(samples)
        self._centre, self._scale = shares.mean(axis=0), shares.std(axis=0)
        self._n_curved = n_curved
        terms = [self._terms(j) for j in range(len(order))]
        self._counts = np.cumsum([1] + [len(each) for each in terms])
        features, targets = self._features(shares), ndtri(shares)
        self._means, self._spreads = np.zeros((2, features.shape[1], len(order)))
        for j, count in enumerate(self._counts[:-1]):
            known, few = features[:, :count], features[:, self._linear(j)]
            self._means[:count, j] = _regress(known, targets[:, j])
            squares = (targets[:, j] - known @ self._means[:count, j]) ** 2
            spread = _regress(few, np.log(squares + 1e-3 * squares.mean())) / 2
            spread[0] += np.log(np.mean(squares * np.exp(-2 * few @ spread))) / 2
            self._spreads[self._linear(j), j] = spread

    def __call__(self, points: Floats, random: np.random.RandomState) -> tuple[Floats, Floats]:
        """New points, and ln q(old | new) - ln q(new | old). Half of the steps are independent."""
        old, old_density = self._to_normal(points)
        count, size = old.shape
        step = np.minimum(np.exp(random.uniform(-1.5, 1.5, (count, 1))), 1)
        divisor = random.chisquare(_STUDENT_DOF + size, count)
        spread = (_STUDENT_DOF + np.sum(old**2, axis=1)) / divisor
        noise = np.sqrt(spread)[:, None] * random.standard_normal(old.shape)
        new = self._from_normal(np.sqrt(1 - step**2) * old + step * noise)
        return new, old_density - self._to_normal(new)[1]

    def _terms(self, j: int) -> list[int]:
        """The partners of parameter j in the features that it adds. -1 stands for none."""
        return [-1, *(range(j + 1) if j < self._n_curved else ())]

    def _linear(self, j: int) -> list[int]:
        """The columns of the constant, and of the curved parameters before j."""
        return [0, *self._counts[: min(j, self._n_curved)]]

    def _shares(self, points: Floats) -> Floats:
        return np.clip((points[:, self._order] - self._low) / self._width, _EDGE, 1 - _EDGE)

    def _columns(self, standard: Floats, j: int) -> Floats:
        return standard[:, [j]] * standard[:, self._terms(j)]

    def _features(self, shares: Floats) -> Floats:
        standard = np.column_stack([(shares - self._centre) / self._scale, np.ones(len(shares))])
        columns = [self._columns(standard, j) for j in range(len(self._order))]
        return np.hstack([standard[:, -1:], *columns])

    def _to_normal(self, points: Floats) -> tuple[Floats, Floats]:
        """The points' images, and the logarithm of the Student density that the map gives them."""
        shares = self._shares(points)
        features, probit = self._features(shares), ndtri(shares)
        log_spread = features @ self._spreads
        normal = (probit - features @ self._means) * np.exp(-log_spread)
        curved = normal[:, : self._n_curved]
        log_spread[:, : self._n_curved] += np.log1p((_TAILS * curved) ** 2) / 2
        curved[:] = np.arcsinh(_TAILS * curved) / _TAILS
        student = np.log1p(np.sum(normal**2, axis=1) / _STUDENT_DOF)
        jacobian = np.sum(probit**2 / 2 - log_spread, axis=1)
        return normal, jacobian - (_STUDENT_DOF + normal.shape[1]) / 2 * student

    def _from_normal(self, normal: Floats) -> Floats:
        count, size = normal.shape
        features, standard = np.ones((count, len(self._means))), np.ones((count, size + 1))
        points, offsets = np.empty_like(normal), normal.copy()
        offsets[:, : self._n_curved] = np.sinh(_TAILS * normal[:, : self._n_curved]) / _TAILS
        for j, parameter in enumerate(self._order):
            spread = np.exp(features @ self._spreads[:, j])
            share = ndtr(features @ self._means[:, j] + spread * offsets[:, j])
            points[:, parameter] = self._low[j] + self._width[j] * share
            standard[:, j] = (share - self._centre[j]) / self._scale[j]
            features[:, self._counts[j] : self._counts[j + 1]] = self._columns(standard, j)
        return points


def _regress(features: Floats, target: Floats) -> Floats:
    return np.linalg.lstsq(features.T @ features, features.T @ target)[0]
