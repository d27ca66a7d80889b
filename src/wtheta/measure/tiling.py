"""Covering a survey's patches with flat tiles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import ducc0
import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.measure.patches import bisect
from wtheta.measure.resolution import Band
from wtheta.measure.tiles import EXTENTS, Tile
from wtheta.sphere import pixels as hp
from wtheta.sphere.region import Region

_TURNS = 12


@dataclass(frozen=True, eq=False)
class Layout:
    """Sorted pixels that hold every point, each with its patch."""

    nside: int
    cells: Ints
    labels: Ints

    @cached_property
    def centres(self) -> Floats:
        return hp.pixel_centres(self.nside, self.cells)

    @cached_property
    def cell_radius(self) -> float:
        return hp.grid(self.nside).max_pixrad()

    def by_patch(self) -> Iterator[tuple[int, Ints]]:
        """Each patch with the rows of its cells."""
        order = np.argsort(self.labels, kind="stable")
        patches, starts = np.unique(self.labels[order], return_index=True)
        return zip(map(int, patches), np.split(order, starts[1:]), strict=True)

    def region(self, rows: Ints) -> Region:
        return Region.of_pixels(self.nside, self.cells[rows])


def cell_nside(band: Band) -> int:
    """A resolution fine enough to outline the band's tiles."""
    return hp.nside_at_least(8 / band.tile_side_rad)


def make_tiles(band: Band, layout: Layout) -> Iterator[Callable[[], Tile]]:
    """Split each patch until its pieces are flat enough. Each tile is laid out when called for."""
    for patch, patch_rows in layout.by_patch():
        pending = [patch_rows]
        while pending:
            rows = pending.pop()
            points = layout.centres[rows]
            middle = points.sum(axis=0) + 1e-9
            middle /= np.linalg.norm(middle)
            distances = np.arccos(np.clip(points @ middle, -1, 1))
            if distances.max() <= 0.85 * band.tile_side_rad:
                yield partial(_tile, band, layout, patch, rows, middle, distances)
            else:
                area = rows.size * hp.pixel_area_sr(layout.nside)
                above = _halve(points, round(area / band.tile_side_rad**2), layout.cell_radius)
                pending += [rows[~above], rows[above]]


def _halve(points: Floats, pieces: int, cell_radius: float) -> Bools:
    """Cut between separate fields if there is a gap, and else so as to end in equal pieces."""
    pieces = max(2, pieces)
    plane = bisect(points, np.ones(len(points)), pieces // 2 / pieces)
    heights = points @ plane[:3]
    ordered = np.sort(heights)
    widest = np.argmax(gaps := np.diff(ordered))
    return heights > (ordered[widest] if gaps[widest] > 2 * cell_radius else plane[3])


def _tile(
    band: Band, layout: Layout, patch: int, rows: Ints, centre: Floats, distances: Floats
) -> Tile:
    pixels = hp.grid(layout.nside)
    radius = distances.max() + 2 * layout.cell_radius + band.reach_rad
    disc = pixels.query_disc(ducc0.healpix.vec2ang(centre), radius).astype(np.int64)
    near = Region(layout.nside, disc.ravel()).rows(layout.nside, layout.cells)
    rest = np.setdiff1d(near, rows, assume_unique=True)
    is_own = layout.labels[rest] == patch
    shells = zip(EXTENTS, (rows, rest[is_own], rest[~is_own]), strict=True)
    # The projection stretches a pair by a sixth of its line's squared distance from the centre.
    shrink = 1 - float(np.mean(distances**2)) / 12
    cell = np.pi / band.lmax
    pad = layout.cell_radius + 2 * cell

    east = np.cross(np.eye(3)[np.argmin(np.abs(centre))], centre)
    east /= np.linalg.norm(east)
    turns = np.linspace(0, np.pi, 2 * _TURNS, endpoint=False)[:, None]
    directions = np.cos(turns) * east + np.sin(turns) * np.cross(centre, east)

    def extent(which: Ints) -> tuple[Floats, Floats]:
        points = layout.centres[which]
        stretch = 1 / np.sinc(np.arccos(np.clip(points @ centre, -1, 1)) / np.pi)
        heights = directions @ (points.T * stretch)
        return heights.min(axis=1) - pad, heights.max(axis=1) + pad

    (core_low, core_high), (low, high) = extent(rows), extent(near)
    low, high = (
        np.maximum(low, core_low - band.reach_rad),
        np.minimum(high, core_high + band.reach_rad),
    )
    # The grid is periodic, so every pair's other image must lie beyond the reach.
    periods = np.maximum(high - core_low, core_high - low) + band.reach_rad
    best = np.argmin(periods[:_TURNS] * periods[_TURNS:]) + np.array([0, _TURNS])
    n_rows, n_columns = (
        2 * ducc0.fft.good_size(int(p / cell / 2) + 3, True) for p in periods[best]
    )
    return Tile(
        patch,
        {extent: layout.region(cells) for extent, cells in shells if cells.size},
        band.lmax,
        (directions[best] / cell).astype(np.float32),
        (np.append(-low[best], (high - low)[best]) / cell).astype(np.float32),
        (n_rows, n_columns),
        cell * shrink,
    )
