"""Masks, randoms and galaxies as one thing: weighted points, at a chosen resolution."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from wtheta.arrays import Floats, Ints
from wtheta.sphere import pixels as hp
from wtheta.sphere.region import Region
from wtheta.sphere.windows import pixel_spread, spread_window
from wtheta.survey import Footprint
from wtheta.threads import map_threads

_CHUNK = 2**16


@dataclass(frozen=True, eq=False)
class Masses:
    """Points, sorted by the pixel at `nside` that holds each.

    A point may stand for a pixel's contents, at their centre of mass. `spread` is then the mean
    squared distance (rad^2) of the contents from that centre. `squares` holds the summed squared
    weights of the objects in each point, and is None for a mask, which has no pairs with itself.
    """

    nside: int
    pixels: Ints
    vectors: Floats  # (n, 3) float32: good to 0.02 arcsec
    weights: Floats
    squares: Floats | None
    spread: float

    @classmethod
    def of_points(cls, vectors: Floats, weights: Floats) -> Self:
        pixels = hp.pixels_of(hp.MAX_NSIDE, vectors)
        order = np.argsort(pixels)
        order = order[weights[order] > 0]
        points, weights = np.take(vectors.astype(np.float32), order, axis=0), weights[order]
        return cls(hp.MAX_NSIDE, pixels[order], points, weights, weights**2, 0.0)

    @classmethod
    def of_footprint(cls, footprint: Footprint, nside: int) -> Self:
        """One point for each pixel at `nside`, weighing its covered area in steradians."""
        own, fine = footprint.nside, max(nside, footprint.nside)
        parts = (fine // own) ** 2
        # Chunks stay small enough for the CPU's cache, and end where a pixel at `nside` does.
        if nside < own:
            pixels, firsts = hp.group_by_parent(footprint.pixels, own, nside)
            outs = np.unique(np.searchsorted(firsts, np.arange(0, firsts[-1] + 1, _CHUNK)))
            starts = firsts[outs]
        else:
            pixels = footprint.pixels if parts == 1 else hp.children(footprint.pixels, own, nside)
            starts = np.arange(0, len(footprint), max(1, _CHUNK // parts))
            outs = starts * parts
        vectors, weights = np.empty((pixels.size, 3), np.float32), np.empty(pixels.size)

        def convert(place: tuple[int, int, int]) -> float:
            start, stop, out = place
            chunk = hp.children(footprint.pixels[start:stop], own, fine)
            centres = hp.grid(fine).pix2vec(chunk).astype(np.float32)
            areas = np.repeat(
                footprint.fraction[start:stop] * np.float64(hp.pixel_area_sr(fine)), parts
            )
            merged = Masses(fine, chunk, centres, areas, None, 0.0).condensed(nside)
            rows = slice(out, out + merged.weights.size)
            vectors[rows], weights[rows] = merged.vectors, merged.weights
            return merged.spread * areas.sum() / footprint.area_sr

        places = zip(starts, [*starts[1:], len(footprint)], outs, strict=True)
        spread = sum(map_threads(convert, places)) + pixel_spread(own, footprint.pixels, fine)
        return cls(nside, pixels, vectors, weights, None, spread)

    def condensed(self, nside: int) -> Masses:
        """Merge the points of each pixel at `nside`. Mass and dipole are kept exactly."""
        if nside >= self.nside:
            return self
        pixels, starts = hp.group_by_parent(self.pixels, self.nside, nside)
        vectors, weights = np.empty((starts.size, 3), np.float32), np.empty(starts.size)
        spread = _merge(self.vectors, self.weights, starts, vectors, weights)
        squares = None if self.squares is None else np.add.reduceat(self.squares, starts)
        return Masses(nside, pixels, vectors, weights, squares, self.spread + spread)

    def rows(self, region: Region) -> Ints:
        """The indices of the points in a region."""
        return region.rows(self.nside, self.pixels)

    def self_pairs(self, region: Region) -> float:
        """The weight of the pairs that the region's objects form with themselves."""
        return 0.0 if self.squares is None else float(self.squares[self.rows(region)].sum())

    def window(self, lmax: int) -> Floats:
        """What the points' harmonics must be multiplied by: a disc with the same spread."""
        return spread_window(self.spread, lmax)


@njit(cache=True, nogil=True, error_model="numpy")
def _merge(
    vectors: Floats, weights: Floats, starts: Ints, centres: Floats, totals: Floats
) -> float:
    """Fill in each run's centre of mass and weight, and return the mean squared offset."""
    moment = 0.0
    for run in range(len(starts)):
        stop = starts[run + 1] if run + 1 < len(starts) else len(weights)
        total = x = y = z = square = 0.0
        for i in range(np.uint64(starts[run]), np.uint64(stop)):
            u, v, w = (
                np.float64(vectors[i, 0]),
                np.float64(vectors[i, 1]),
                np.float64(vectors[i, 2]),
            )
            weight = weights[i]
            total += weight
            x, y, z = x + weight * u, y + weight * v, z + weight * w
            square += weight * (u * u + v * v + w * w)
        length_square = x * x + y * y + z * z
        moment += square - length_square / total
        scale = 1 / np.sqrt(length_square)
        centres[run, 0], centres[run, 1], centres[run, 2] = x * scale, y * scale, z * scale
        totals[run] = total
    return float(moment / totals.sum())
