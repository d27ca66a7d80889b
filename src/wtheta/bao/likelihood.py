"""The likelihood of Chan et al., Eq. 6, in which every parameter but alpha is linear."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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
        q, r = np.linalg.qr(whitener @ basis)
        solver = np.linalg.solve(r, rotated := q.T @ whitener)
        weight = 0.0 if amplitude_prior is None else 1 / amplitude_prior
        matrices = whitener, basis, to_powers, solver, r, whitener - q @ rotated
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
        every = bias_factors(biases, self.pairs).swapaxes(0, 1)
        if len(w) == 1:  # Its own template will do, for a quarter of the work.
            parts = np.sum(parts * every[self.pair_of_row, 0], axis=2, keepdims=True)
            every = np.ones((count, 1, 1))
        products = self._products(parts).reshape(count, count, -1, n_alpha)
        by_part = [parts[:, rows].T.reshape(-1, n_alpha) for rows in self._blocks]
        prior, step = self.prior_weight**2, max(1, _BATCH_ENTRIES // (n_alpha * count**2))
        for start in range(0, len(w), step):
            data, factors = (
                w[start : start + step] @ self.projector.T,
                every[:, start : start + step],
            )
            both = factors[:, None, :, :, None] * factors[None, :, :, None, :]
            matrix = both.reshape(count, count, len(data), -1) @ products
            matrix[np.diag_indices(count)] += prior
            weighted = data @ self.projector
            target = [
                (own[..., None] * weighted[:, None, rows]).reshape(len(data), -1) @ curves
                for own, rows, curves in zip(factors, self._blocks, by_part, strict=True)
            ]
            constant = np.sum(data**2, axis=1, keepdims=True) + count * prior
            yield NormalEquations(matrix, np.add(target, prior), constant)

    def signal(self, template: Floats, amplitudes: Floats) -> Floats:
        """B w(alpha theta). Leading axes broadcast."""
        return template * amplitudes[..., self.pair_of_row]

    def powers(self, coefficients: Floats) -> Floats:
        """The A_i for theta in degrees, shape (..., n_pairs, n_terms), from those of `basis`."""
        shape = (*coefficients.shape[:-1], len(self.pairs), len(self.to_powers))
        return coefficients.reshape(shape) @ self.to_powers

    def information(self, template: Floats, slope: Floats) -> Floats:
        """The Fisher matrix of one alpha for each pair, at B = 1. `slope` is dw / d alpha."""
        products = self._products(np.column_stack([template, slope])[None])[..., 0]
        normal = products[..., 0, 0] + self.prior_weight**2 * np.eye(len(products))
        mixed = products[..., 0, 1]
        return products[..., 1, 1] - mixed.T @ np.linalg.solve(normal, mixed)

    @cached_property
    def _blocks(self) -> list[Ints]:
        return [np.flatnonzero(self.pair_of_row == pair) for pair in range(len(self.pairs))]

    @cached_property
    def _metric(self) -> Floats:
        return self.projector.T @ self.projector

    def _products(self, curves: Floats) -> Floats:
        """Of each pair's rows of (n_alpha, n_rows, n), projected: (pair, pair, n, n, n_alpha)."""
        own = [np.ascontiguousarray(curves[:, rows].mT) for rows in self._blocks]
        (n_alpha, _, n), count = curves.shape, len(own)
        products = np.empty((count, count, n, n, n_alpha))
        for a, rows in enumerate(self._blocks):
            half = own[a].reshape(n_alpha * n, -1) @ self._metric[rows]
            for b in range(a + 1):
                both = half[:, self._blocks[b]].reshape(n_alpha, n, -1) @ own[b].mT
                products[a, b], products[b, a] = both.transpose(1, 2, 0), both.T
        return products


def _polynomials(x: Floats, terms: int) -> tuple[Floats, Floats]:
    """Chebyshev polynomials at `x`, and their coefficients in powers of x."""
    values, coefficients = np.zeros((x.size, terms)), np.zeros((terms, terms))
    for order in range(terms):
        polynomial = Chebyshev.basis(order, [x.min(), x.max()])
        values[:, order] = polynomial(x)
        coefficients[order, : order + 1] = polynomial.convert(kind=Polynomial).coef
    return values, coefficients
