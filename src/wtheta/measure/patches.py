"""Compact regions of equal area, by repeated bisection of a footprint."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.errors import InputError
from wtheta.limits import check_patch_count
from wtheta.measure.coverage import Coverage
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, Footprint

# With this many pixels to a patch, areas agree to about 1%.
_PIXELS_PER_PATCH = 200


@dataclass(frozen=True, eq=False)
class Patches:
    """A division of the whole sky, in whole pixels at `nside`, that shares out one coverage evenly.

    `planes` has a row (normal, offset) for each cut: row i parts patches up to i from those after.
    """

    nside: int
    planes: Floats

    @classmethod
    def whole(cls) -> Self:
        """The one patch that holds everything."""
        return cls(1, np.empty((0, 4)))

    @classmethod
    def of(
        cls, source: Footprint | Catalog | Coverage, count: int, *, max_nside: int = 2**14
    ) -> Self:
        """Divide a mask, or the area that randoms cover, into `count` patches."""
        coverage = source if isinstance(source, Coverage) else Coverage(source)
        source = coverage.source
        check_patch_count(count)
        if count > len(source):
            raise InputError(
                f"{source.name} has {len(source)} {'pixels' if coverage.is_mask else 'points'}, "
                f"too few for {count} jackknife patches. Ask for fewer."
            )
        wanted = np.sqrt(hp.pixel_area_sr(1) * _PIXELS_PER_PATCH * count / coverage.area_sr)
        nside = min(hp.nside_at_least(wanted), max_nside)
        pixels, weights, _ = coverage.cells_at(nside)
        centres = hp.pixel_centres(nside, pixels)
        planes = np.empty((count - 1, 4))
        pending = [(0, count, np.arange(pixels.size))]
        while pending:
            first, stop, rows = pending.pop()
            if rows.size < stop - first:
                raise InputError(f"{source.name} is too sparse for {count} patches. Ask for fewer.")
            if stop - first > 1:
                middle = (first + stop) // 2
                share = (middle - first) / (stop - first)
                planes[middle - 1] = bisect(centres[rows], weights[rows], share)
                above = _is_above(planes[middle - 1], centres[rows])
                pending += [(first, middle, rows[~above]), (middle, stop, rows[above])]
        return cls(nside, planes)

    def __len__(self) -> int:
        return len(self.planes) + 1

    def of_vectors(self, vectors: Floats) -> Ints:
        """The patch of each position, shape (n, 3), in the coverage's frame."""
        if len(self) == 1:
            return np.zeros(len(vectors), np.int64)
        return self.of_pixels(self.nside, hp.pixels_of(self.nside, vectors))

    def of_pixels(self, nside: int, pixels: Ints) -> Ints:
        """The patch of each pixel, at a resolution no coarser than the patches' own."""
        cells, index = np.unique(hp.parents(pixels, nside, self.nside), return_inverse=True)
        centres = hp.pixel_centres(self.nside, cells)
        first, stop = np.zeros(cells.size, np.int64), np.full(cells.size, len(self))
        while (rows := np.flatnonzero(stop - first > 1)).size:
            middle = (first[rows] + stop[rows]) // 2
            above = _is_above(self.planes[middle - 1], centres[rows])
            first[rows[above]], stop[rows[~above]] = middle[above], middle[~above]
        return first[index]


def bisect(vectors: Floats, weights: Floats, share: float) -> Floats:
    """The plane across the points' longest direction with `share` of their weight below it."""
    offsets = vectors - np.average(vectors, axis=0, weights=weights)
    axes = np.linalg.eigh((offsets.T * weights) @ offsets)[1]
    # A slight tilt keeps whole rings of pixels from lying in the plane.
    normal = axes[:, 2] * np.sign(axes[:, 2] @ [0.3, 0.5, 0.8]) + [1.1e-4, -2.3e-4, 3.7e-4]
    heights = vectors @ normal
    order = np.argsort(heights)
    below = np.cumsum(weights[order])[:-1]
    cut = np.argmin(np.abs(below - share * weights.sum()))
    return np.append(normal, heights[order[cut : cut + 2]].mean())


def _is_above(planes: Floats, vectors: Floats) -> np.ndarray:
    """Which side each vector is on, of one plane or of its own."""
    return np.einsum("...i,...i", vectors, planes[..., :3]) > planes[..., 3]
