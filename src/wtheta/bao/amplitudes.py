"""Minimising and integrating over the amplitudes B >= 0, for many small problems at once.

The problems lie along the last axes of every array, so that each step of the algebra is one pass
over them. That is several times faster than a LAPACK call for each.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import log_ndtr

from wtheta.arrays import Bools, Floats

_EXCHANGES = 8


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """chi2(B) = constant - 2 B.target + B.matrix.B, with the A_i at their best and the prior in.

    The shapes are (n_pairs, n_pairs, ...), (n_pairs, ...), and one that broadcasts to the rest.
    """

    matrix: Floats
    target: Floats
    constant: Floats

    def minimum(self) -> tuple[Floats, Floats]:
        """chi2 and B at the exact minimum over B >= 0."""
        count = len(self.target)
        matrix, target = self.matrix.reshape(count, count, -1), self.target.reshape(count, -1)
        amplitudes = _non_negative(matrix, target).reshape(self.target.shape)
        return self.constant - np.sum(amplitudes * self.target, axis=0), amplitudes

    def gaussian(self) -> tuple[Floats, Floats, Floats]:
        """The mean and covariance of unbounded B, and the log of the determinant of `matrix`."""
        covariance, log_determinant = _inverse(self.matrix)
        return np.sum(covariance * self.target, axis=1), covariance, log_determinant

    def marginal(self) -> Floats:
        """-2 ln of the integral of exp(-chi2 / 2) over B >= 0, up to a constant."""
        mean, covariance, log_determinant = self.gaussian()
        least = self.constant - np.sum(mean * self.target, axis=0)
        return least + log_determinant - 2 * log_share_positive(mean, covariance)


def log_share_positive(mean: Floats, covariance: Floats) -> Floats:
    """ln of the chance that every component of a Gaussian is positive (Mendell and Elston 1974).

    Each component is cut at zero in turn, and the rest become the Gaussian with the moments that
    the cut leaves. It is exact for independent components.
    """
    total = np.zeros(mean.shape[1:])
    while len(mean):
        sigma = np.sqrt(covariance[0, 0])
        height, along = mean[0] / sigma, covariance[0, 1:] / sigma
        log_share = log_ndtr(height)
        total += log_share
        shift = np.exp(-(height**2) / 2 - log_share) / np.sqrt(2 * np.pi)
        shrink = np.clip(shift * (shift + height), 0, 1)
        mean, covariance = (
            mean[1:] + shift * along,
            covariance[1:, 1:] - shrink * along * along[:, None],
        )
    return total


def _non_negative(matrix: Floats, target: Floats) -> Floats:
    """Block principal pivoting: free or fix every B that breaks a condition of the minimum."""
    amplitudes = _solve(matrix, target)
    unsolved = np.flatnonzero((amplitudes < 0).any(axis=0))
    free = amplitudes[:, unsolved] >= 0
    for _ in range(_EXCHANGES):
        if not unsolved.size:
            break
        own, aim = matrix[..., unsolved], target[:, unsolved]
        amplitudes[:, unsolved] = trial = _solve_free(own, aim, free)
        wrong = np.where(free, trial < 0, np.sum(own * trial, axis=1) < aim)
        again = wrong.any(axis=0)
        unsolved, free = unsolved[again], (free ^ wrong)[:, again]
    for index in unsolved:  # Exchanging all at once can cycle.
        root = np.linalg.cholesky(matrix[..., index])
        aim = np.linalg.solve(root, target[:, index])
        amplitudes[:, index] = nnls(root.T, aim, maxiter=100 * len(aim))[0]
    return amplitudes


def _solve_free(matrix: Floats, target: Floats, free: Bools) -> Floats:
    """The solution with the other B held at zero."""
    kept = (free & free[:, None]) | np.eye(len(free), dtype=bool)[..., None]
    return _solve(matrix * kept, target * free)


def _solve(matrix: Floats, target: Floats) -> Floats:
    """Gaussian elimination, which needs no pivoting for positive definite matrices."""
    rows, solution = [], target.copy()
    for index in range(len(target)):
        rows.append(matrix[0, 1:] / matrix[0, 0])
        solution[index + 1 :] -= rows[-1] * solution[index]
        solution[index] /= matrix[0, 0]
        matrix = matrix[1:, 1:] - rows[-1] * matrix[0, 1:, None]
    for index in reversed(range(len(target) - 1)):
        solution[index] -= np.sum(rows[index] * solution[index + 1 :], axis=0)
    return solution


def _inverse(matrix: Floats) -> tuple[Floats, Floats]:
    """The inverse and the log of the determinant, by the sweep operator."""
    swept, log_determinant = matrix.copy(), np.zeros(matrix.shape[2:])
    for index in range(len(matrix)):
        pivot = swept[index, index].copy()
        row = swept[index] / pivot
        log_determinant += np.log(pivot)
        swept -= row * swept[index, :, None]
        swept[index] = swept[:, index] = row
        swept[index, index] = -1 / pivot
    return -swept, log_determinant
