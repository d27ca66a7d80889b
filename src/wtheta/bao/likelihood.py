"""The likelihood of Chan et al., Eq. 6, in which every parameter but alpha is linear."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from wtheta.arrays import Floats, Ints
from wtheta.bao.amplitudes import NormalEquations
from wtheta.survey import DataVector
from wtheta.theory.correlation import bias_factors

# The entries of the normal matrices that are held at once.
_BATCH_ENTRIES = 2**19


@dataclass(frozen=True, eq=False)
class LinearModel:
    """B w(alpha theta) + A0 + A1 / theta + ... for each pair of tracers.

    It holds what data vectors with the same rows and covariance share. The A_i are projected out
    of the data and the templates alike, which is the same as fitting them jointly with the B.

    pairs, pair_of_row: the distinct pairs of tracers, and each row's place among them.
    basis: the broadband terms of each row. They are Chebyshev polynomials in 1 / theta, which stay
        distinct at any order. `to_powers` turns one pair's coefficients into its A_i.
    solver, root: give those coefficients' best fit to a residual, and their precision's root.
    projector: whitens a residual and removes its broadband.
    prior_weight: one over the width of the prior on B, or 0.
    """

    pairs: Ints
    pair_of_row: Ints
    whitener: Floats
    basis: Floats
    to_powers: Floats
    solver: Floats
    root: Floats
    projector: Floats
    prior_weight: float

    @classmethod
    def build(
        cls, vector: DataVector, whitener: Floats, terms: int, amplitude_prior: float | None
    ) -> Self:
        pairs = np.array(vector.tracer_pairs)
        blocks = (vector.pairs[:, None] == pairs).all(axis=2)
        shapes, to_powers = _polynomials(1 / vector.theta_deg, terms)
        basis = (blocks[:, :, None] * shapes[:, None]).reshape(len(vector), -1)
        q, r = np.linalg.qr(whitener @ basis, mode="complete")
        count, rotated = basis.shape[1], q.T @ whitener
        solver = np.linalg.solve(r[:count], rotated[:count])
        weight = 0.0 if amplitude_prior is None else 1 / amplitude_prior
        matrices = whitener, basis, to_powers, solver, r[:count], rotated[count:]
        return cls(pairs, blocks.argmax(axis=1), *matrices, weight)

    @property
    def n_parameters(self) -> int:
        """With alpha."""
        return 1 + len(self.pairs) + self.basis.shape[1]

    def equations(self, parts: Floats, biases: Floats, w: Floats) -> Iterator[NormalEquations]:
        """Those of the B at each alpha, for a few of the data vectors at a time.

        `parts` is `Templates.parts(alphas)`. `biases` and `w` have a row for each data vector.
        A template is linear in its four parts, so only their products are formed for each alpha.
        """
        count, n_alpha = len(self.pairs), len(parts)
        columns = self._columns(parts)
        flat = columns.transpose(2, 0, 1, 3).reshape(n_alpha, 4 * count, -1)
        products = (flat @ flat.mT).reshape(n_alpha, count, 4, count, 4)
        products = products.transpose(1, 3, 2, 4, 0).reshape(count, count, 16, n_alpha)
        by_part = columns.transpose(0, 1, 3, 2).reshape(count, -1, n_alpha)
        prior, step = self.prior_weight**2, max(1, _BATCH_ENTRIES // (n_alpha * count**2))
        for start in range(0, len(w), step):
            data = w[start : start + step] @ self.projector.T
            factors = bias_factors(biases[start : start + step], self.pairs).swapaxes(0, 1)
            both = factors[:, None, :, :, None] * factors[None, :, :, None, :]
            matrix = both.reshape(count, count, -1, 16) @ products
            matrix[np.diag_indices(count)] += prior
            target = (factors[..., None] * data[:, None]).reshape(count, len(data), -1) @ by_part
            constant = np.sum(data**2, axis=1, keepdims=True) + count * prior
            yield NormalEquations(matrix, target + prior, constant)

    def signal(self, template: Floats, amplitudes: Floats) -> Floats:
        """B w(alpha theta). Leading axes broadcast."""
        return template * amplitudes[..., self.pair_of_row]

    def powers(self, coefficients: Floats) -> Floats:
        """The A_i for theta in degrees, shape (..., n_pairs, n_terms), from those of `basis`."""
        shape = (*coefficients.shape[:-1], len(self.pairs), len(self.to_powers))
        return coefficients.reshape(shape) @ self.to_powers

    def information(self, template: Floats, slope: Floats) -> Floats:
        """The Fisher matrix of one alpha for each pair, at B = 1. `slope` is dw / d alpha."""
        columns = self._columns(np.column_stack([template, slope])[None])
        amplitude, shift = columns[:, 0, 0], columns[:, 1, 0]
        normal = amplitude @ amplitude.T + self.prior_weight**2 * np.eye(len(amplitude))
        mixed = amplitude @ shift.T
        return shift @ shift.T - mixed.T @ np.linalg.solve(normal, mixed)

    def _columns(self, curves: Floats) -> Floats:
        """Project each pair's rows of (n_alpha, n_rows, n) to (n_pairs, n, n_alpha, modes)."""
        blocks = self.pair_of_row == np.arange(len(self.pairs))[:, None]
        by_row = np.moveaxis(curves, 2, 0)
        return np.array([by_row[..., rows] @ self.projector[:, rows].T for rows in blocks])


def _polynomials(x: Floats, terms: int) -> tuple[Floats, Floats]:
    """Chebyshev polynomials at `x`, and their coefficients in powers of x."""
    values, coefficients = np.zeros((x.size, terms)), np.zeros((terms, terms))
    for order in range(terms):
        polynomial = Chebyshev.basis(order, [x.min(), x.max()])
        values[:, order] = polynomial(x)
        coefficients[order, : order + 1] = polynomial.convert(kind=Polynomial).coef
    return values, coefficients
