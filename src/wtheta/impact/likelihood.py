"""A file's chi2, and its posterior under the priors."""

import numpy as np

from wtheta.arrays import Floats
from wtheta.covariance.precision import invert_covariance
from wtheta.impact.joint import JointVector
from wtheta.impact.matter import Grid, matter_tables
from wtheta.impact.model import Model
from wtheta.impact.parameters import Parameters
from wtheta.impact.priors import Priors


class Likelihood:
    """Methods take points of shape (n, free parameters), with their cosmologies' tables.

    `covariance` and its `whitener` include Hartlap's factor, if the covariance is from mocks.
    """

    def __init__(self, joint: JointVector, priors: Priors, grid: Grid) -> None:
        self.joint, self.grid = joint, grid
        self.parameters = Parameters(priors, joint)
        precision = invert_covariance(joint.vector, remedy="cut more (--cuts)")
        self.whitener = precision.whitener
        self.covariance = np.asarray(joint.vector.covariance) / precision.hartlap
        self._model = Model(joint, grid)

    def exact_tables(self, points: Floats) -> Floats:
        return matter_tables(self.grid, self.parameters.cosmologies(points))

    def model(self, points: Floats, tables: Floats) -> Floats:
        return self._model(self.parameters.complete(points), tables)

    def residuals(self, points: Floats, tables: Floats) -> Floats:
        """Whitened, so that their squares sum to the data's chi2."""
        return (self.joint.vector.w - self.model(points, tables)) @ self.whitener.T

    def chi2(self, points: Floats, tables: Floats) -> Floats:
        return np.sum(self.residuals(points, tables) ** 2, axis=1)

    def misfits(self, points: Floats, tables: Floats) -> Floats:
        """The residuals, then the priors' pulls. Their squares sum to -2 ln posterior."""
        return np.hstack([self.residuals(points, tables), self.parameters.pulls(points)])

    def derived(self, points: Floats, tables: Floats) -> dict[str, Floats]:
        sigma8 = np.exp(self.grid.split(tables).ln_sigma8, dtype=np.float64)
        omega_m = self.parameters.cosmologies(points)[:, 0]
        return {"sigma8": sigma8, "s8": sigma8 * np.sqrt(omega_m / 0.3)}
