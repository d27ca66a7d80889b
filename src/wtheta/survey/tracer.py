"""A galaxy sample as theory sees it."""

from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats, frozen
from wtheta.errors import InputError

# Estimates of n(z) dip below zero by noise. More than this share means another quantity.
_MAX_NEGATIVE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class RedshiftDistribution:
    """dN/dz at increasing redshifts, linear between them and zero outside, scaled to unit area.

    For a histogram, `z` holds the cells' centres. Small negative values are kept.
    """

    z: Floats
    density: Floats

    def __post_init__(self) -> None:
        z, density = frozen(self.z), frozen(self.density)
        if z.ndim != 1 or z.size < 2 or density.shape != z.shape:
            raise InputError(
                f"n(z) has redshifts of shape {z.shape} and values of shape {density.shape}. "
                "Give one value at each of two or more redshifts."
            )
        if not (np.isfinite(z).all() and np.isfinite(density).all()):
            raise InputError("n(z) has entries that are not numbers. Correct or remove them.")
        if z[0] < 0 or np.any(np.diff(z) <= 0):
            raise InputError("The redshifts of n(z) must be 0 or more and increase strictly.")
        area = np.trapezoid(density, z)
        if area <= 0 or np.trapezoid(np.maximum(-density, 0), z) > _MAX_NEGATIVE_SHARE * area:
            raise InputError("n(z) is zero or largely negative. Check its column.")
        object.__setattr__(self, "z", z)
        object.__setattr__(self, "density", frozen(density / area))

    @property
    def mean(self) -> float:
        """The mean redshift, integrated exactly."""
        z, n = self.z, self.density
        cells = n[:-1] * (2 * z[:-1] + z[1:]) + n[1:] * (z[:-1] + 2 * z[1:])
        return float(np.diff(z) @ cells / 6)


@dataclass(frozen=True, eq=False)
class Tracer:
    """One redshift bin. What is not known about it is None.

    `density_per_sr` sets the shot noise: (sum w)^2 / sum w^2 over the area, for weights w.
    `randoms_per_sr` is the same for the random catalog that it was measured with, if any.
    """

    name: str
    nz: RedshiftDistribution | None = None
    density_per_sr: float | None = None
    bias: float | None = None
    randoms_per_sr: float | None = None

    def __post_init__(self) -> None:
        for label, value in (
            ("density", self.density_per_sr),
            ("bias", self.bias),
            ("randoms' density", self.randoms_per_sr),
        ):
            if value is not None and not 0 < value < np.inf:
                raise InputError(f"Tracer {self.name}: the {label} is {value}. It must be above 0.")
