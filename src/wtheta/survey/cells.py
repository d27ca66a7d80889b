"""A redshift distribution's exact content in cells of redshift."""

from collections.abc import Callable

import numpy as np

from wtheta.arrays import Floats
from wtheta.survey.tracer import RedshiftDistribution


def running_integral(nz: RedshiftDistribution, power: int = 1) -> Callable[[Floats], Floats]:
    """The integral of n(z) or, with `power` 2, of its square, up to any redshift."""
    from scipy.interpolate import PPoly

    start, slope = nz.density[:-1], np.diff(nz.density) / np.diff(nz.z)
    terms = {1: [slope, start], 2: [slope**2, 2 * slope * start, start**2]}[power]
    integral = PPoly(np.array(terms), nz.z).antiderivative()
    return lambda z: integral(np.clip(z, nz.z[0], nz.z[-1]))


def effective_width(nz: RedshiftDistribution) -> float:
    """The width of the top hat that has the same integral of n(z)^2."""
    return 1 / float(running_integral(nz, 2)(nz.z[-1]))
