"""Where a property map has no value, whatever it holds there."""

import logging

import numpy as np

from wtheta.arrays import Bools, Floats
from wtheta.survey import Footprint, SkyMap

logger = logging.getLogger(__name__)

# A fill value is this many times further from a map's other values than they span. One span is
# enough if it is repeated and they take many values.
_FILL_GAP, _MANY_VALUES = 10, 10


def missing_values(values: Floats, source: SkyMap) -> Bools:
    """Where values read from `source` are absent, or hold one such as -9999 that stands apart."""
    missing = np.isnan(values)
    while (fill := _fill_value(values[~missing], source)) is not None:
        filled = values == fill
        logger.warning(
            f"{source.name} is {fill:g} in {np.count_nonzero(filled):,} pixel(s), far from its "
            "other values. That value is taken as missing."
        )
        missing |= filled
    return missing


def _fill_value(present: Floats, source: SkyMap) -> float | None:
    if not present.size:
        return None
    lowest, highest = float(present.min()), float(present.max())
    inner = present[(present > lowest) & (present < highest)]
    if not inner.size:
        return None
    low, high = float(inner.min()), float(inner.max())
    varied = np.unique(inner[:: 1 + inner.size // 10_000]).size >= _MANY_VALUES
    for extreme, gap, span in (
        (lowest, low - lowest, highest - low),
        (highest, highest - high, high - lowest),
    ):
        if gap <= high - low or (extreme == 0 and 2 * np.count_nonzero(present) <= present.size):
            continue
        if gap > _FILL_GAP * span or (varied and np.count_nonzero(source.values == extreme) > 1):
            return extreme
    return None


def bridge_gaps(values: Floats, missing: Bools, mask: Footprint, name: str) -> tuple[Floats, Bools]:
    """Fill the gaps that may be just the uncovered part of a coarser mask's pixel.

    `values` and `missing` are on the equal parts of `mask`'s pixels. Dropping such a gap would
    remove its area a second time, and no galaxies. With the mean of the pixel's other parts, area
    and galaxies stay together whether or not the gap is covered.
    """
    gaps, parts = missing.reshape(len(mask), -1), values.reshape(len(mask), -1)
    share = gaps.mean(axis=1)
    rows = (share > 0) & (share < 1) & (1 - mask.fraction >= share / 2)
    if not rows.any():
        return values, missing
    logger.warning(
        f"{name} has values on only part of {np.count_nonzero(rows):,} partly covered pixel(s) of "
        f"{mask.name}. The rest of each takes their mean. A mask as fine as the map avoids this."
    )
    means = parts[rows].mean(axis=1, where=~gaps[rows], dtype=np.float64, keepdims=True)
    parts = parts.copy()
    parts[rows] = np.where(gaps[rows], means, parts[rows])
    return parts.ravel(), (gaps & ~rows[:, None]).ravel()
