"""Finding the pixels and the maps that a linear fit cannot use."""

from collections.abc import Sequence

import numpy as np

from wtheta.arrays import Bools, Floats
from wtheta.weights.stack import Layer

# A wild pixel is this many times further from the median than 95% of the pixels that differ
# from it: 20 sigma for a Gaussian map.
_WILD = 10
# More than a handful are a feature of the map, unless they are this many times further out than
# every other pixel.
_HANDFUL, _HANDFUL_SHARE, _DETACHED = 3, 0.005, 2
# Single precision leaves copies of a map with independent variance up to about this share.
_NULL_SHARE = 1e-6
# A map is nearly redundant if others leave under this share of its variance at the fit's
# resolution, and what they leave is this many times more hidden inside the fit's pixels.
_SMALL_SHARE, _HIDDEN = 0.1, 25


def wild_pixels(values: Floats) -> Bools:
    """The pixels so far out that they alone would set the map's slope."""
    distance = np.abs(values - np.median(values))
    varying = distance[distance > 0]
    if varying.size == 0:
        return np.zeros(values.size, dtype=bool)
    wild = distance > _WILD * np.quantile(varying, 0.95, method="lower")
    if np.count_nonzero(wild) <= max(_HANDFUL, _HANDFUL_SHARE * values.size):
        return wild
    return wild & (distance[wild].min() > _DETACHED * distance[~wild].max())


def fluctuation_scale(values: Floats) -> float:
    """Eq. 5 with the median, or the standard deviation where most pixels share one value."""
    robust = 1.4826 * np.median(np.abs(values - np.median(values)))
    return float(robust if robust > _NULL_SHARE * values.std() else values.std())


def redundant_maps(layers: Sequence[Layer], coarse: Floats, fine: Floats) -> dict[int, str]:
    """The maps whose slope the data cannot give, by index, each with the reason.

    `coarse` and `fine` are the maps' covariance matrices at the fit's and at full resolution.
    Of maps that repeat each other, the finest stays, and then the first.
    """
    kept: list[int] = []
    reasons = {}
    for index in sorted(range(len(layers)), key=lambda i: -layers[i].nside):
        variance, fine_variance = coarse[index, index], fine[index, index]
        if variance <= max(layers[index].rounding ** 2, 1e-12 * fine_variance):
            reasons[index] = "is constant at the fit's resolution"
            continue
        sigma = np.sqrt(coarse[kept, kept])
        correlation = coarse[np.ix_(kept, kept)] / np.outer(sigma, sigma)
        shares = np.linalg.solve(correlation, coarse[kept, index] / sigma)
        rest = np.zeros(len(layers))
        rest[index], rest[kept] = 1, -shares / sigma
        share, fine_share = rest @ coarse @ rest / variance, rest @ fine @ rest / fine_variance
        if share < _NULL_SHARE or share < min(_SMALL_SHARE, fine_share / _HIDDEN):
            main = np.flatnonzero(np.abs(shares) > 0.03 * np.abs(shares).max())
            others = " and ".join(layers[kept[i]].name for i in main)
            reasons[index] = f"repeats {others} at the fit's resolution"
        else:
            kept.append(index)
    return reasons
