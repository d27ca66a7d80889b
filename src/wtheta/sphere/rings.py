"""Transforms of sparse maps that do the costly Legendre step on fewer rings than HEALPix has."""

from collections.abc import Iterable

import ducc0
import numpy as np
from scipy.sparse import csr_array
from scipy.special import i0

from wtheta.arrays import Complexes, Floats, Ints
from wtheta.sphere.harmonics import PixelTransform
from wtheta.threads import thread_count

# A Kaiser-windowed sinc over this many nodes, this much closer than lmax needs, is good to 1e-3.
_TAPS, _OVERSAMPLING, _KAISER_BETA = 32, 1.15, 6.5


class CoarseRingTransform(PixelTransform):
    """A `PixelTransform` in single precision, good to 1e-3 of the signal at lmax and better below.

    Each m's profile in colatitude is band-limited, so it is computed on evenly spaced nodes and
    interpolated to the rings. Where that saves nothing, or near a pole, the transform is exact.
    """

    def __init__(self, nside: int, pixels: Ints, lmax: int) -> None:
        super().__init__(nside, pixels, lmax)
        theta, step = self._geometry["theta"], np.pi / (_OVERSAMPLING * lmax)
        # The nodes are symmetric about the equator, since ducc0 does mirrored rings together.
        position = (theta - np.pi / 2) / step
        taps = np.floor(position).astype(np.int64)[:, None] + np.arange(_TAPS) - (_TAPS // 2 - 1)
        nodes, columns = np.unique(taps, return_inverse=True)
        self._nodes = np.pi / 2 + step * nodes
        self._interpolation = None
        if nodes.size < 0.9 * theta.size and self._nodes[0] > 0 and self._nodes[-1] < np.pi:
            offsets = position[:, None] - taps
            window = i0(_KAISER_BETA * np.sqrt(np.maximum(1 - (2 * offsets / _TAPS) ** 2, 0)))
            weights = np.sinc(offsets) * window
            weights /= weights.sum(axis=1, keepdims=True)
            starts = _TAPS * np.arange(theta.size + 1)
            entries = weights.ravel().astype(np.float32)
            self._interpolation = csr_array((entries, columns.ravel(), starts))
        self._rings = {key: self._geometry[key] for key in ("nphi", "phi0", "ringstart")}

    def synthesise(self, alm: Complexes) -> Floats:
        if self._interpolation is None:
            return super().synthesise(alm)
        return self._from_legs(self._legs(alm, self.lmax, 1))

    def synthesise_parts(self, parts: Iterable[tuple[Complexes, int, int]]) -> Floats:
        """The sum of fields, each given as (alm, lmax, step) with every step-th m alone stored."""
        legs = np.zeros((1, self._geometry["theta"].size, self.lmax + 1), np.complex64)
        for alm, lmax, step in parts:
            legs[..., : lmax + 1 : step] += self._legs(alm, lmax, step)
        return self._from_legs(legs)

    def _legs(self, alm: Complexes, lmax: int, step: int) -> Complexes:
        orders = np.arange(0, lmax + 1, step)
        origins = np.cumsum(lmax + 1 - orders) - (lmax + 1)
        legs = ducc0.sht.alm2leg(
            alm=alm[None],
            lmax=lmax,
            theta=self._geometry["theta"] if self._interpolation is None else self._nodes,
            mval=orders.astype(np.uintp),
            mstart=origins.astype(np.uintp),
            nthreads=thread_count(),
        )
        return legs if self._interpolation is None else _apply(self._interpolation, legs)

    def _from_legs(self, legs: Complexes) -> Floats:
        return ducc0.sht.leg2map(leg=legs, nthreads=thread_count(), **self._rings)[0, self._index]

    def adjoint(self, values: Floats) -> Complexes:
        if self._interpolation is None:
            return super().adjoint(values)
        threads = thread_count()
        rings = self._on_rings(values.astype(np.float32, copy=False))
        legs = ducc0.sht.map2leg(map=rings, mmax=self.lmax, nthreads=threads, **self._rings)
        legs = _apply(self._interpolation.T, legs)
        return ducc0.sht.leg2alm(leg=legs, lmax=self.lmax, theta=self._nodes, nthreads=threads)[0]


def _apply(matrix: csr_array, legs: Complexes) -> Complexes:
    parts = np.ascontiguousarray(legs[0], np.complex64).view(np.float32)
    return np.ascontiguousarray(matrix @ parts).view(np.complex64)[None]
