"""A polynomial in the cosmological parameters that stands in for CAMB's tables."""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import DTypeLike

from wtheta.arrays import Floats
from wtheta.impact.priors import COSMOLOGY

# The tables are nearly linear in the logarithms of these.
_LOGARITHMIC = np.isin(COSMOLOGY, ["omega_m", "a_s", "omega_b", "h"])
_ROUNDING = 1e-12


class Polynomials:
    """All monomials up to a degree, in the parameters that vary among some cosmologies."""

    def __init__(self, cosmologies: Floats, degree: int) -> None:
        coordinates = to_coordinates(cosmologies)
        self._varied = np.ptp(coordinates, axis=0) > _ROUNDING
        self._centre = coordinates[:, self._varied].mean(axis=0)
        self._scale = 2 * coordinates[:, self._varied].std(axis=0)
        # Index 0 stands for the constant, which fills up the lower degrees.
        factors = combinations_with_replacement(range(self._centre.size + 1), degree)
        self._factors = np.array(list(factors))

    def __len__(self) -> int:
        return len(self._factors)

    def __call__(self, cosmologies: Floats) -> Floats:
        x = (to_coordinates(cosmologies)[:, self._varied] - self._centre) / self._scale
        return np.column_stack([np.ones(len(x)), x])[:, self._factors].prod(axis=2)


class Emulator:
    """The least-squares fit to exact `tables`, one for each row of `cosmologies`."""

    def __init__(
        self, cosmologies: Floats, tables: Floats, degree: int, dtype: DTypeLike = np.float64
    ) -> None:
        self._basis = Polynomials(cosmologies, degree)
        self._coefficients = (np.linalg.pinv(self._basis(cosmologies)) @ tables).astype(dtype)

    def __call__(self, cosmologies: Floats) -> Floats:
        return self._basis(cosmologies).astype(self._coefficients.dtype) @ self._coefficients


def to_coordinates(cosmologies: Floats) -> Floats:
    return np.log(cosmologies, out=cosmologies.copy(), where=_LOGARITHMIC)


def from_coordinates(coordinates: Floats) -> Floats:
    return np.exp(coordinates, out=coordinates.copy(), where=_LOGARITHMIC)
