"""Correlated lognormal density fields on a footprint's pixels."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from numba import njit

from wtheta.arrays import Complexes, Floats, Ints
from wtheta.errors import InputError
from wtheta.mocks.streams import Purpose, stream
from wtheta.sphere.harmonics import PixelTransform, alm_degrees
from wtheta.sphere.legendre import LegendreGrid
from wtheta.sphere.windows import pixel_spread, spread_window, steep_cut
from wtheta.survey import Footprint

logger = logging.getLogger(__name__)

MAX_NSIDE = 4096
# A repair may move a correlation function by this share of its value at zero separation.
_MAX_REPAIR = 0.05


@dataclass(frozen=True, eq=False)
class LognormalFields:
    """1 + delta = exp(g - var(g) / 2) for Gaussian fields g, constant within each of `cells`.

    gaussian: the spectra of g, shape (n, n, lmax + 1).
    repair: the largest change to any w(theta) that was needed to make those spectra possible.
    """

    cells: Footprint
    gaussian: Floats
    repair: float

    @staticmethod
    def target_lmax(nside: int) -> int:
        """How far the target spectra must reach for fields at this resolution."""
        if not 4 <= nside <= MAX_NSIDE:
            raise InputError(f"The mocks' nside is {nside}. Give a power of two, 4 to {MAX_NSIDE}.")
        return 6 * nside

    @classmethod
    def matching(cls, spectra: Floats, footprint: Footprint, nside: int) -> Self:
        """Fields whose w(theta) is that of `spectra`, shape (n, n, l), beyond a few pixels.

        The Gaussian fields' correlation is ln(1 + w), for w with the pixels' smoothing undone.
        Their spectra are then cut smoothly, which changes that correlation at small angles.
        """
        top, lmax = cls.target_lmax(nside), 2 * nside
        cells = footprint.at_nside(nside)
        grid = LegendreGrid(top)
        window = spread_window(pixel_spread(nside, cells.pixels, nside), lmax)
        sharpen = steep_cut(top) / np.pad(window, (0, top - lmax), "edge") ** 2
        gaussian = np.empty((len(spectra), len(spectra), lmax + 1))
        for a, b in combinations_with_replacement(range(len(spectra)), 2):
            target = spectra[a, b, : top + 1]
            w = grid.correlation(target * sharpen[: target.size])
            if not w.min() > -1:
                raise InputError(
                    f"The target w(theta) of bins {a} and {b} falls to {w.min():.3g}, but a "
                    "density cannot have w <= -1. Check the biases and the spectra."
                )
            gaussian[a, b] = gaussian[b, a] = grid.spectrum(np.log1p(w))[: lmax + 1]
        gaussian *= steep_cut(lmax)

        values, vectors = np.linalg.eigh(np.moveaxis(gaussian, 2, 0))
        possible = np.einsum("lak,lk,lbk->abl", vectors, np.maximum(values, 0), vectors)
        before, after = (_lognormal_correlations(grid, each) for each in (gaussian, possible))
        repair, size = float(np.abs(after - before).max()), float(np.abs(before).max())
        if repair > _MAX_REPAIR * size:
            raise InputError(
                f"No lognormal fields have these spectra: the nearest differ by {repair:.2g} in w. "
                "Check that the bins' correlations are possible, or lower the bias or nside."
            )
        if repair > 1e-5 * size:
            logger.warning("To make the lognormal fields possible, w moved by up to %.2g.", repair)
        return cls(cells, possible, repair)

    def __len__(self) -> int:
        return len(self.gaussian)

    @property
    def lmax(self) -> int:
        return self.gaussian.shape[2] - 1

    @cached_property
    def spectra_at_centres(self) -> Floats:
        """The spectra of delta before it is made constant in pixels, shape (n, n, 3 lmax + 1)."""
        grid = LegendreGrid(3 * self.lmax)
        return np.apply_along_axis(grid.spectrum, 2, _lognormal_correlations(grid, self.gaussian))

    @cached_property
    def pixel_window(self) -> Floats:
        """For the same multipoles. Its square times `spectra_at_centres` is the galaxies' C_l."""
        nside = self.cells.nside
        return spread_window(pixel_spread(nside, self.cells.pixels, nside), 3 * self.lmax)

    @cached_property
    def _transform(self) -> PixelTransform:
        return PixelTransform(self.cells.nside, self.cells.pixels, self.lmax)

    @cached_property
    def _mixing(self) -> Floats:
        """Each l's symmetric square root, which is unique, as eigenvectors are not."""
        values, vectors = np.linalg.eigh(np.moveaxis(self.gaussian, 2, 0))
        roots = np.einsum("lak,lk,lbk->abl", vectors, np.sqrt(np.maximum(values, 0)), vectors)
        return np.ascontiguousarray(roots, np.float32)

    def draw(self, seed: int, realisation: int) -> Floats:
        """1 + delta in each cell, shape (n, cells)."""
        degrees = alm_degrees(self.lmax)
        rng = stream(seed, Purpose.FIELD, realisation)
        noise = rng.standard_normal((len(self), 2 * degrees.size), np.float32).view(np.complex64)
        variances = np.einsum("aal,l->a", self.gaussian, 2 * np.arange(self.lmax + 1) + 1) / (
            4 * np.pi
        )
        fields = np.empty((len(self), len(self.cells)), np.float32)
        for field, mixing, variance in zip(fields, self._mixing, variances, strict=True):
            gaussian = self._transform.synthesise(_mix(mixing, noise, degrees))
            np.exp(gaussian - np.float32(variance / 2), out=field)
        return fields


def _lognormal_correlations(grid: LegendreGrid, gaussian: Floats) -> Floats:
    return np.expm1(np.apply_along_axis(grid.correlation, 2, gaussian))


@njit(cache=True, nogil=True, fastmath=True)
def _mix(mixing: Floats, noise: Complexes, degrees: Ints) -> Complexes:
    """One field's harmonics, from noise whose real and imaginary parts have unit variance."""
    alm, size = np.zeros(len(degrees), np.complex64), mixing.shape[1]
    start = 0
    for m in range(size):
        stop = start + size - m
        out = alm[start:stop]
        for source in range(len(noise)):
            factors, values = mixing[source, m:], noise[source, start:stop]
            for i in range(size - m):
                out[i] += complex(factors[i] * values[i].real, factors[i] * values[i].imag)
        start = stop
    alm[:size] = alm[:size].real
    alm[size:] *= np.float32(np.sqrt(0.5))
    return alm
