"""Spherical harmonic transforms of points and of sparse maps.

Coefficients are stored m by m, as in healpy and ducc0.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import ducc0
import numpy as np

from wtheta.arrays import Complexes, Floats, Ints
from wtheta.sphere.pixels import grid
from wtheta.threads import thread_count


@cache
def alm_degrees(lmax: int) -> Ints:
    """The l of each stored coefficient."""
    return np.concatenate([np.arange(m, lmax + 1, dtype=np.int32) for m in range(lmax + 1)])


def alm_of_points(
    vectors: Floats, weights: Floats, lmax: int, *, threads: int | None = None
) -> Complexes:
    """The sum over points of weight times conj(Y_lm), to about 1e-8."""
    if len(weights) == 0:
        return np.zeros(alm_degrees(lmax).size, dtype=complex)
    threads = threads or thread_count()
    return ducc0.sht.adjoint_synthesis_general(
        map=np.asarray(weights, dtype=np.float64)[None],
        loc=ducc0.healpix.vec2ang(np.asarray(vectors, dtype=np.float64), nthreads=threads),
        spin=0,
        lmax=lmax,
        epsilon=1e-8,
        nthreads=threads,
    )[0]


def cross_spectrum(a: Complexes, b: Complexes, lmax: int) -> Floats:
    """C_l: the mean over m of a_lm conj(b_lm), for two real fields."""
    product = a.real * b.real + a.imag * b.imag
    total = 2 * np.bincount(alm_degrees(lmax), product) - product[: lmax + 1]
    return total / (2 * np.arange(lmax + 1) + 1)


def summed_products(left: Complexes, right: Complexes, lmax: int) -> Floats:
    """The sum over all m of conj(left_lm) right_lm, for each l and each pair of real fields.

    The coefficients have shape (fields, stored), and the result (lmax + 1, left, right).
    """
    order = _by_degree(lmax)
    a = np.take(left, order, axis=1)
    b = a if right is left else np.take(right, order, axis=1)
    a, b = a.view(a.real.dtype), b.view(b.real.dtype)
    starts = np.arange(lmax + 2) * np.arange(1, lmax + 3)
    sums = np.array([a[:, i:j] @ b[:, i:j].T for i, j in pairwise(starts)], np.float64)
    return 2 * sums - np.einsum("al,bl->lab", a[:, starts[:-1]], b[:, starts[:-1]])


@cache
def _by_degree(lmax: int) -> Ints:
    return np.argsort(alm_degrees(lmax), kind="stable")


class PixelTransform:
    """Transforms between harmonic coefficients and a set of pixels, on those pixels' rings only.

    Single-precision input gives single-precision output.
    """

    def __init__(self, nside: int, pixels: Ints, lmax: int) -> None:
        rings = ducc0.healpix.Healpix_Base(nside, "RING").sht_info()
        ring_pixels = grid(nside).nest2ring(pixels)
        all_starts = rings["ringstart"].astype(np.int64)
        ring = np.searchsorted(all_starts, ring_pixels, side="right") - 1
        used = np.bincount(ring, minlength=all_starts.size) > 0
        lengths = rings["nphi"].astype(np.int64) * used
        starts = np.cumsum(lengths) - lengths
        self.lmax = lmax
        self._size = int(lengths.sum())
        self._index = starts[ring] + ring_pixels - all_starts[ring]
        self._geometry: dict[str, Any] = {
            name: rings[name][used] for name in ("theta", "nphi", "phi0")
        } | {
            "ringstart": starts[used].astype(np.uintp),
            "lmax": lmax,
            "spin": 0,
        }

    def synthesise(self, alm: Complexes) -> Floats:
        """The field at each pixel's centre."""
        rings = ducc0.sht.synthesis(alm=alm[None], nthreads=thread_count(), **self._geometry)
        return rings[0, self._index]

    def adjoint(self, values: Floats) -> Complexes:
        """The sum over pixels of value times conj(Y_lm) at the centre, with no area factor."""
        rings = self._on_rings(values)
        return ducc0.sht.adjoint_synthesis(map=rings, nthreads=thread_count(), **self._geometry)[0]

    def _on_rings(self, values: Floats) -> Floats:
        rings = np.zeros((1, self._size), dtype=values.dtype)
        rings[0, self._index] = values
        return rings
