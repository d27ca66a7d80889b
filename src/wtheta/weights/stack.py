"""The property maps at full resolution, on the part of the footprint that they all cover."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wtheta.arrays import Bools, Floats
from wtheta.errors import InputError
from wtheta.survey import Footprint, SkyMap
from wtheta.survey.missing import area_deg2, check_loss
from wtheta.survey.overlap import place_map

logger = logging.getLogger(__name__)

MAX_MAPS = 100
MAX_VALUES = 2**31
_PIXELS_AT_ONCE = 2**17
# A fill value is this many times further from a map's other values than they span.
_FILL_GAP = 10


@dataclass(frozen=True, eq=False)
class Layer:
    """One map on the stack's pixels, as `offset` plus single-precision `values`.

    Taking the offset out first keeps the digits of a map that varies little about its mean.
    `nside` is the map's own resolution, and `rounding` its own precision. Missing values are 0.
    """

    name: str
    nside: int
    offset: float
    rounding: float
    values: Floats
    missing_area_deg2: float


@dataclass(frozen=True, eq=False)
class MapStack:
    """`footprint` is the mask at the finest resolution of all. `known` is where no map is blank."""

    footprint: Footprint
    known: Bools
    layers: tuple[Layer, ...]

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        """Runs of pixels with their values, shape (n_maps, n), small enough to stay in cache."""
        for start in range(0, len(self.footprint), _PIXELS_AT_ONCE):
            run = slice(start, start + _PIXELS_AT_ONCE)
            yield run, np.array([layer.values[run] for layer in self.layers], dtype=np.float64)


def stack_maps(footprint: Footprint, maps: Iterable[SkyMap], *, max_missing: float) -> MapStack:
    """Take the maps one at a time, so that a generator never holds two of them whole."""
    if not 0 <= max_missing < 1:
        raise InputError(f"max_missing is {max_missing}. Give a share of the area, 0 to below 1.")
    known = np.ones(len(footprint), dtype=bool)
    layers: list[Layer] = []
    for sky_map in maps:
        parts = max(1, sky_map.nside // footprint.nside) ** 2
        _check_size(len(layers) + 1, len(footprint) * parts, sky_map)
        placed = place_map(sky_map, footprint)
        if parts > 1:
            footprint, known = footprint.at_nside(sky_map.nside), np.repeat(known, parts)
            layers = [replace(layer, values=np.repeat(layer.values, parts)) for layer in layers]
        values = placed.on(footprint)
        missing = _missing(values, sky_map.name)
        known &= ~missing
        lost = area_deg2(footprint, missing)
        check_loss(footprint, known, sky_map.name, lost, max_missing)
        layers.append(_layer(sky_map, values, missing, lost))
    if not layers:
        raise InputError("There is no property map to fit. Give at least one.")
    return MapStack(footprint, known, tuple(layers))


def _missing(values: Floats, name: str) -> Bools:
    """Where a map has no value, or one such as -9999 that stands far apart from all the others."""
    missing = np.isnan(values)
    present = values[~missing]
    for extreme in (present.min(), present.max()) if present.size else ():
        others = present[present != extreme]
        if 2 * others.size <= present.size:
            continue
        low, high = float(others.min()), float(others.max())
        if 0 < _FILL_GAP * (high - low) < max(low - float(extreme), float(extreme) - high):
            logger.warning(
                f"{name} is {extreme:g} in {present.size - others.size:,} pixel(s), and from "
                f"{low:.4g} to {high:.4g} elsewhere. That value is taken as missing."
            )
            return missing | (values == extreme)
    return missing


def _layer(sky_map: SkyMap, values: Floats, missing: Bools, lost: float) -> Layer:
    present = values[~missing] if lost else values
    offset = float(np.median(present[:: 1 + present.size // 10_000]))
    # Values such as 1e99 stay finite, to be found as wild pixels.
    largest = np.finfo(np.float32).max
    centred = np.clip(values - offset, -largest, largest).astype(np.float32, copy=False)
    centred[missing] = 0
    rounding = 4 * float(np.finfo(sky_map.values.dtype).eps) * abs(offset)
    return Layer(sky_map.name, sky_map.nside, offset, rounding, centred, lost)


def _check_size(n_maps: int, n_pixels: int, sky_map: SkyMap) -> None:
    if n_maps > MAX_MAPS:
        raise InputError(f"{sky_map.name} is map {n_maps}. Give at most {MAX_MAPS} maps.")
    # A pixel's own bookkeeping takes the room of about eight maps.
    if (n_maps + 8) * n_pixels > MAX_VALUES:
        raise InputError(
            f"{sky_map.name}: {n_maps} map(s) on {n_pixels:,} pixels need more than "
            f"{4 * MAX_VALUES / 2**30:.0f} GiB. Degrade the finest maps or the mask."
        )
