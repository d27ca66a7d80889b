"""The property maps on the final mask, and their correlation functions."""

from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Bools, Complexes, Floats
from wtheta.debias.correlator import Correlator
from wtheta.survey import AngularBins
from wtheta.weights import WeightsFit
from wtheta.weights.density import coverage_mean
from wtheta.weights.stack import MapStack

# Combinations of the standardised maps with less variance than this are rounding.
_NULL_VARIANCE = 1e-12
# Mocks keep the mask that they are given, so a rare fit needs this to keep its weights finite.
LEAST_DENSITY = 0.2


@dataclass(frozen=True, eq=False)
class Grid:
    """The basis at one resolution."""

    correlator: Correlator
    alm: Complexes


class MapBasis:
    """Uncorrelated combinations of the maps, in which single precision loses nothing.

    from_slopes: turns the maps' slopes into the combinations' coefficients.
    correlations: between the combinations, shape (bins, n, n).
    """

    def __init__(self, stack: MapStack, kept: Bools, bins: AngularBins, nside: int) -> None:
        cells, values = stack.on_cells(stack.footprint.fraction * kept, nside)
        values -= np.average(values, axis=1, weights=cells.fraction)[:, None]
        covariance = (values * cells.fraction) @ values.T / cells.fraction.sum()
        sigma = np.sqrt(np.diag(covariance))
        sigma[sigma == 0] = 1
        variances, axes = np.linalg.eigh(covariance / np.outer(sigma, sigma))
        varies = variances > _NULL_VARIANCE
        roots, axes = np.sqrt(variances[varies]), axes[:, varies]
        self.from_slopes = (axes * roots).T * sigma
        self._values = ((axes / roots).T / sigma @ values).astype(np.float32)
        self._bins, self._coarse = bins, dict[int, Grid]()
        correlator = Correlator(cells, bins, 2 * nside)
        self.fine = Grid(correlator, correlator.harmonics(self._values))
        self.correlations = correlator.between(self.fine.alm, self.fine.alm)

    def covariance(self, fit: WeightsFit) -> Floats:
        """Of a fit's errors in the combinations' coefficients."""
        to_basis = self.from_slopes @ fit.prepared.to_slopes
        return to_basis @ fit.posterior.covariance @ to_basis.T

    def changes(self, fit: WeightsFit, overdensity: Floats) -> Complexes:
        """How a weighted overdensity on the fine grid falls with each coefficient, in harmonics."""
        scaling = np.nan_to_num(fit.slope)
        scaling[list(fit.options.subtract)] = 0
        weights = 1 / np.maximum(1 + self.from_slopes @ scaling @ self._values, LEAST_DENSITY)
        fields, density = self._values * weights.astype(np.float32), 1 + overdensity
        means = np.average(fields, axis=1, weights=density * self.fine.correlator.cells.fraction)
        return self.fine.correlator.harmonics((fields - means[:, None]) * density)

    def at_nside(self, nside: int) -> Grid:
        """On the pixels of a fit, with all the multipoles that they hold."""
        if nside not in self._coarse:
            cells = self.fine.correlator.cells
            values = np.array([coverage_mean(cells, row, nside).values for row in self._values])
            correlator = Correlator(cells.at_nside(nside), self._bins, 3 * nside - 1)
            self._coarse[nside] = Grid(correlator, correlator.harmonics(values))
        return self._coarse[nside]
