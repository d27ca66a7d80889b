"""Windows in multipole: the smoothing by a pixel, and smooth cuts."""

import numpy as np
from scipy.special import gammaincc, j1

from wtheta.arrays import Floats, Ints
from wtheta.sphere.pixels import children, pixel_centres


def pixel_spread(nside: int, pixels: Ints, fine_nside: int) -> float:
    """The mean squared distance (rad^2) from the centre of a pixel at `fine_nside`.

    It is taken over the area of the given pixels, since it varies with the pixels' shear.
    """
    sample = pixels[:: max(1, pixels.size // 4096)] * (fine_nside // nside) ** 2
    quarters = pixel_centres(2 * fine_nside, children(sample, fine_nside, 2 * fine_nside))
    return 4 / 3 * float(quarters.reshape(-1, 4, 3).var(axis=1).sum(axis=1).mean())


def spread_window(spread: float, lmax: int) -> Floats:
    """The window of a disc with this mean squared radius, for l = 0..lmax."""
    ell = np.arange(lmax + 1)
    phase = np.sqrt(2 * max(spread, 0) * ell * (ell + 1.0) + 1e-30)
    return 2 * j1(phase) / phase


def soft_cut(lmax: int, order: int, end: float) -> Floats:
    """A Gaussian times the first `order` terms of its inverse: flat at l = 0, and short in angle.

    The Gaussian's exponent reaches -`end` at lmax.
    """
    ell = np.arange(lmax + 1)
    return gammaincc(order, end * ell * (ell + 1.0) / lmax**2)


def steep_cut(lmax: int) -> Floats:
    """A smooth cut that is one half at 0.69 lmax and reaches zero at lmax."""
    window = soft_cut(lmax, order=8, end=16.0)
    return (window - window[-1]) / (1 - window[-1])
