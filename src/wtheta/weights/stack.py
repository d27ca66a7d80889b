"""The property maps at full resolution, on the part of the footprint that they all cover."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wtheta.arrays import Bools, Floats
from wtheta.errors import InputError
from wtheta.limits import check_map_count
from wtheta.sphere import pixels as hp
from wtheta.sphere.frames import rotate
from wtheta.survey import Footprint, SkyMap
from wtheta.survey.missing import area_deg2, check_loss
from wtheta.survey.overlap import place_map
from wtheta.weights.gaps import bridge_gaps, missing_values

MAX_VALUES = 2**31
_PIXELS_AT_ONCE = 2**17
_CROP_NSIDE = 32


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

    @property
    def finest_map_nside(self) -> int:
        """Inside a map's pixels there is nothing to fit, and steps at their edges to mislead."""
        return max(layer.nside for layer in self.layers)

    def on_cells(self, share: Floats, nside: int) -> tuple[Footprint, Floats]:
        """Eqs. 2 and 3: the coarser cells that hold some of `share`, a covered fraction of each
        pixel, and each map's mean over that part of them, less its offset."""
        fine = self.footprint
        pixels, starts = hp.group_by_parent(fine.pixels, fine.nside, nside)
        covered = np.add.reduceat(share, starts, dtype=np.float64)
        keep = covered > 0
        sums = np.array(
            [np.add.reduceat(each.values * share, starts, dtype=np.float64) for each in self.layers]
        )
        fraction = covered[keep] / (fine.nside // nside) ** 2
        cells = Footprint(nside, pixels[keep], fraction, fine.frame, fine.name)
        return cells, sums[:, keep] / covered[keep]

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        """Runs of pixels with their values, shape (n_maps, n), small enough to stay in cache."""
        for start in range(0, len(self.footprint), _PIXELS_AT_ONCE):
            run = slice(start, start + _PIXELS_AT_ONCE)
            yield run, np.array([layer.values[run] for layer in self.layers], dtype=np.float64)


def stack_maps(footprint: Footprint, maps: Iterable[SkyMap], *, max_missing: float) -> MapStack:
    """Take the maps one at a time, so that a generator never holds two of them whole."""
    if not 0 <= max_missing < 1:
        raise InputError(f"max_missing is {max_missing}. Give a share of the area, 0 to below 1.")
    mask, known = footprint, np.ones(len(footprint), dtype=bool)
    layers: dict[int, Layer] = {}
    rotated: dict[int, SkyMap] = {}

    def add(index: int, sky_map: SkyMap) -> None:
        values = sky_map.on(footprint)
        missing = missing_values(values, sky_map)
        if sky_map.nside > mask.nside and missing.any():
            values, missing = bridge_gaps(values, missing, mask, sky_map.name)
        known[missing] = False
        lost = area_deg2(footprint, missing)
        check_loss(footprint, known, sky_map.name, lost, max_missing)
        layers[index] = _layer(sky_map, values, missing, lost)

    for index, sky_map in enumerate(maps):
        parts = max(1, sky_map.nside // footprint.nside) ** 2
        check_stack_size(index + 1, len(footprint) * parts, sky_map.name)
        placed = place_map(sky_map, mask)
        if parts > 1:
            footprint, known = footprint.at_nside(sky_map.nside), np.repeat(known, parts)
            layers = {i: replace(x, values=np.repeat(x.values, parts)) for i, x in layers.items()}
        if placed.frame == mask.frame:
            add(index, placed)
        else:
            # Its pixels do not nest in the mask's, so it waits for the final resolution.
            rotated[index] = _cropped(placed, mask)
    for index in list(rotated):
        add(index, rotated.pop(index))
    if not layers:
        raise InputError("There is no property map to fit. Give at least one.")
    return MapStack(footprint, known, tuple(layers[index] for index in sorted(layers)))


def _cropped(sky_map: SkyMap, mask: Footprint) -> SkyMap:
    """The part of a map in another frame that lies on or near the mask."""
    from scipy.spatial import KDTree

    assert sky_map.frame
    assert mask.frame
    nside = min(_CROP_NSIDE, sky_map.nside, mask.nside)
    covered = rotate(
        hp.pixel_centres(nside, mask.at_nside(nside).pixels), mask.frame, sky_map.frame
    )
    distance, _ = KDTree(covered).query(hp.pixel_centres(nside, np.arange(12 * nside**2)))
    # No point of a pixel is further than 1.1 / nside from its centre.
    near = (distance < 2.2 / nside)[hp.parents(sky_map.pixels, sky_map.nside, nside)]
    if near.all() or not near.any():
        return sky_map
    return replace(sky_map, pixels=sky_map.pixels[near], values=sky_map.values[near])


def _layer(sky_map: SkyMap, values: Floats, missing: Bools, lost: float) -> Layer:
    present = values[~missing] if lost else values
    offset = float(np.median(present[:: 1 + present.size // 10_000]))
    # Values such as 1e99 stay finite, to be found as wild pixels.
    largest = np.finfo(np.float32).max
    centred = np.clip(values - offset, -largest, largest).astype(np.float32, copy=False)
    centred[missing] = 0
    rounding = 4 * float(np.finfo(sky_map.values.dtype).eps) * abs(offset)
    return Layer(sky_map.name, sky_map.nside, offset, rounding, centred, lost)


def check_stack_size(n_maps: int, n_pixels: int, name: str) -> None:
    check_map_count(n_maps)
    # A pixel's own bookkeeping takes the room of about eight maps.
    if (n_maps + 8) * n_pixels > MAX_VALUES:
        raise InputError(
            f"{name}: {n_maps} map(s) on {n_pixels:,} pixels need more than "
            f"{4 * MAX_VALUES / 2**30:.0f} GiB. Degrade the finest maps or the mask."
        )
