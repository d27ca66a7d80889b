"""HEALPix geometry. Pixels are always in the NEST order, and sets of them are sorted."""

from functools import cache
from typing import Any

import ducc0
import numpy as np
from numpy.typing import NDArray

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.threads import thread_count

MAX_NSIDE = 2**17
_POSITION_NSIDE = 2**29
_CHUNK = 2**16
DEG2_PER_SR = (180 / np.pi) ** 2
ARCMIN2_PER_SR = 3600 * DEG2_PER_SR


def check_nside(nside: int, source: str) -> None:
    """Refuse a resolution that the NEST order does not have, or that is past our limit."""
    if not 1 <= nside <= MAX_NSIDE or nside & (nside - 1):
        raise InputError(f"{source}: nside is {nside}. Use a power of two from 1 to {MAX_NSIDE}.")


@cache
def grid(nside: int) -> Any:
    """ducc0's NEST grid of this resolution."""
    return ducc0.healpix.Healpix_Base(int(nside), "NEST")


def pixel_area_sr(nside: int) -> float:
    """The solid angle of one pixel."""
    return np.pi / (3 * float(nside) ** 2)


def pixel_width_deg(nside: int) -> float:
    """The root of a pixel's area."""
    return float(np.degrees(np.sqrt(pixel_area_sr(nside))))


def nside_at_least(value: float) -> int:
    """The smallest power of two that is not below `value`."""
    return 1 << max(0, int(np.ceil(np.log2(max(value, 1)))))


def unit_vectors(lon_deg: Floats, lat_deg: Floats) -> Floats:
    """Cartesian positions, shape (n, 3)."""
    lon, lat = np.radians(lon_deg), np.radians(lat_deg)
    cos_lat = np.cos(lat)
    return np.stack([cos_lat * np.cos(lon), cos_lat * np.sin(lon), np.sin(lat)], axis=-1)


def lon_lat_deg(vectors: Floats) -> tuple[Floats, Floats]:
    """Longitude in [0, 360] and latitude of vectors of any length, shape (n, 3)."""
    x, y, z = vectors.T
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def pixels_of(nside: int, vectors: Floats) -> Ints:
    """The pixel that holds each vector."""
    if len(vectors) == 0:
        return np.empty(0, np.int64)
    return grid(nside).vec2pix(vectors, nthreads=thread_count())


def pixel_centres(nside: int, pixels: Ints) -> Floats:
    """Unit vectors of the pixels' centres, shape (n, 3)."""
    return grid(nside).pix2vec(pixels, nthreads=thread_count())


def random_points(nside: int, pixels: Ints, rng: np.random.Generator) -> Floats:
    """The unit vector of one uniform point in each pixel."""
    parts = (_POSITION_NSIDE // nside) ** 2
    return pixel_centres(_POSITION_NSIDE, pixels * parts + rng.integers(parts, size=pixels.size))


def parents(pixels: Ints, nside: int, coarse_nside: int) -> Ints:
    """The pixel at `coarse_nside` that holds each pixel."""
    return pixels >> _shift(nside, coarse_nside)


def children(pixels: Ints, nside: int, fine_nside: int) -> Ints:
    """All pixels at `fine_nside` inside the given ones, those of each parent together."""
    shift = _shift(fine_nside, nside)
    return ((pixels[:, None] << shift) + np.arange(1 << shift)).ravel()


def group_by_parent(pixels: Ints, nside: int, coarse_nside: int) -> tuple[Ints, Ints]:
    """The distinct parents of sorted pixels, and where each one's run starts.

    ``np.add.reduceat(values, starts)`` then sums values over each parent.
    """
    starts = [np.zeros(min(pixels.size, 1), np.int64)]
    for first in range(0, pixels.size, _CHUNK):  # Whole-array temporaries would cost far more.
        coarse = parents(pixels[first : first + _CHUNK + 1], nside, coarse_nside)
        starts.append(np.flatnonzero(coarse[1:] != coarse[:-1]) + (first + 1))
    joined = np.concatenate(starts)
    return parents(pixels[joined], nside, coarse_nside), joined


def locate(sorted_pixels: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """The index of each wanted pixel in a sorted set (arbitrary where absent), and which exist."""
    # Searching in order keeps the set in cache, which outweighs the sort several times over.
    order = np.argsort(wanted) if np.any(wanted[1:] < wanted[:-1]) else slice(None)
    index = np.empty(wanted.size, dtype=np.int64)
    index[order] = np.searchsorted(sorted_pixels, wanted[order])
    np.minimum(index, sorted_pixels.size - 1, out=index)
    return index, sorted_pixels[index] == wanted


def lookup(sorted_pixels: Ints, values: NDArray[Any], wanted: Ints, absent: float) -> NDArray[Any]:
    """The value at each wanted pixel of a sparse map, or `absent`."""
    index, found = locate(sorted_pixels, wanted)
    return np.where(found, values[index], absent)


def _shift(fine_nside: int, coarse_nside: int) -> int:
    return 2 * (int(fine_nside).bit_length() - int(coarse_nside).bit_length())
