"""Areas as runs of NEST pixels: polygons with their sharp boundaries, and tiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.sphere import pixels as hp


@dataclass(frozen=True, eq=False)
class Region:
    """`bounds` holds each run's first pixel and the one after its last, in increasing order."""

    nside: int
    bounds: Ints

    @classmethod
    def of_polygon(cls, nside: int, lon_deg: Floats, lat_deg: Floats) -> Self:
        """The smaller side of a simple polygon of great circles. RuntimeError if it is none."""
        import hpgeom

        runs = hpgeom.query_polygon(nside, lon_deg % 360, lat_deg, return_pixel_ranges=True)
        return cls(nside, runs.ravel())

    @classmethod
    def of_pixels(cls, nside: int, pixels: Ints) -> Self:
        """From sorted pixels."""
        breaks = np.flatnonzero(np.diff(pixels) != 1)
        starts, ends = pixels[np.append(0, breaks + 1)], pixels[np.append(breaks, -1)]
        return cls(nside, np.column_stack([starts, ends + 1]).ravel())

    @property
    def ranges(self) -> Ints:
        """`bounds` with one run to a row."""
        return self.bounds.reshape(-1, 2)

    @property
    def size(self) -> int:
        """The number of fine pixels inside."""
        return int(self.bounds[1::2].sum() - self.bounds[::2].sum())

    def __xor__(self, other: Self) -> Self:
        """What is in one of two regions and not in both."""
        bounds, times = np.unique(np.r_[self.bounds, other.bounds], return_counts=True)
        return type(self)(self.nside, bounds[times % 2 == 1])

    def contains(self, vectors: Floats) -> Bools:
        return np.searchsorted(self.bounds, hp.pixels_of(self.nside, vectors), "right") % 2 == 1

    def runs(self, nside: int, pixels: Ints) -> Ints:
        """The index ranges, shape (n, 2), of the sorted pixels in it. They must not be coarser."""
        return np.searchsorted(pixels, self.ranges * (nside // self.nside) ** 2)

    def rows(self, nside: int, pixels: Ints) -> Ints:
        """The indices in `runs`."""
        starts, stops = self.runs(nside, pixels).T
        lengths = stops - starts
        return np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)

    def fractions(self, nside: int) -> tuple[Ints, Floats]:
        """The coarser pixels that the region touches, and the part of each that it covers."""
        parts = (self.nside // nside) ** 2
        starts, ends = self.ranges.T
        first, last = starts // parts, (ends - 1) // parts
        # Each run adds the pixels from `first` to `last`, less one that the run before has.
        is_shared = np.r_[False, first[1:] == last[:-1]]
        counts = last - first + 1 - is_shared
        last_index = np.cumsum(counts) - 1
        pixels = np.repeat(last - last_index, counts) + np.arange(counts.sum())
        covered = np.full(pixels.size, parts)
        first_index = last_index - (last - first)
        np.add.at(covered, first_index, parts * is_shared - (starts - first * parts))
        np.add.at(covered, last_index, ends - (last + 1) * parts)
        return pixels, np.divide(covered, parts, dtype=np.float32)
