"""chi2(alpha) of Chan et al., Eq. 6, minimised exactly over every other parameter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from wtheta.arrays import Floats
from wtheta.survey import DataVector

BROADBAND_TERMS = 3


@dataclass(frozen=True, eq=False)
class LinearModel:
    """B w(alpha theta) + A0 + A1 / theta + A2 / theta^2 for each pair of tracers, with B >= 0.

    It holds what data vectors with the same rows and covariance share. The A_i are projected out
    of the data and the templates alike, which is the same as fitting them jointly with the B.
    """

    _blocks: Floats
    _broadband: Floats
    _broadband_solver: Floats
    _projector: Floats
    _prior_weight: float

    @classmethod
    def build(cls, vector: DataVector, whitener: Floats, amplitude_prior: float | None) -> Self:
        blocks = np.column_stack([(vector.pairs == p).all(axis=1) for p in vector.tracer_pairs])
        powers = vector.theta_deg[:, None] ** -np.arange(float(BROADBAND_TERMS))
        broadband = (blocks[:, :, None] * powers[:, None]).reshape(len(vector), -1)
        q, r = np.linalg.qr(whitener @ broadband, mode="complete")
        count = broadband.shape[1]
        solver = np.linalg.solve(r[:count], q[:, :count].T @ whitener)
        weight = 0.0 if amplitude_prior is None else 1 / amplitude_prior
        return cls(blocks.astype(float), broadband, solver, q[:, count:].T @ whitener, weight)

    @property
    def n_parameters(self) -> int:
        """With alpha."""
        return self._blocks.shape[1] * (BROADBAND_TERMS + 1) + 1

    def minimise(self, templates: Floats, w: Floats) -> tuple[Floats, Floats]:
        """chi2, prior included, and the B for each template. `templates` is (n_alpha, n_rows)."""
        count = self._blocks.shape[1]
        prior = self._prior_weight * np.eye(count)
        design = np.concatenate(
            [self._columns(templates), np.broadcast_to(prior, (len(templates), count, count))], 1
        )
        target = np.append(self._projector @ w, np.diag(prior))
        normal = design.mT @ design
        amplitudes = np.linalg.solve(normal, (target @ design)[..., None])[..., 0]
        for index in np.flatnonzero((amplitudes < 0).any(axis=1)):
            amplitudes[index] = nnls(design[index], target, maxiter=100 * count)[0]
        residuals = target - (design @ amplitudes[..., None])[..., 0]
        return np.sum(residuals**2, axis=1), amplitudes

    def best_model(self, template: Floats, amplitudes: Floats, w: Floats) -> tuple[Floats, Floats]:
        """The model of each row, and the A_i for theta in degrees, shape (n_pairs, 3)."""
        signal = template * (self._blocks @ amplitudes)
        terms = self._broadband_solver @ (w - signal)
        return signal + self._broadband @ terms, terms.reshape(-1, BROADBAND_TERMS)

    def shares(self, template: Floats, slope: Floats) -> Floats:
        """How far alpha follows a shift of each pair's BAO alone. The shares sum to 1.

        `slope` is the template's derivative by alpha.
        """
        amplitude, shift = self._columns(np.array([template, slope]))
        normal = amplitude.T @ amplitude + self._prior_weight**2 * np.eye(amplitude.shape[1])
        mixed = amplitude.T @ shift
        information = shift.T @ shift - mixed.T @ np.linalg.solve(normal, mixed)
        return information.sum(axis=0) / information.sum()

    def _columns(self, templates: Floats) -> Floats:
        """Each pair's part of each template, whitened and free of broadband."""
        blocks = self._blocks.T.astype(bool)
        return np.stack([templates[:, b] @ self._projector[:, b].T for b in blocks], axis=-1)
