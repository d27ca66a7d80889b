"""Correlated lognormal density fields on a footprint's pixels."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from wtheta.arrays import Floats, positive_power
from wtheta.errors import InputError
from wtheta.mocks.gaussian import GaussianFields
from wtheta.mocks.streams import Purpose, stream
from wtheta.sphere.legendre import LegendreGrid, bin_averaged_legendre
from wtheta.sphere.windows import pixel_spread, spread_window, steep_cut
from wtheta.survey import AngularBins, Footprint

logger = logging.getLogger(__name__)

MAX_NSIDE = 4096
# A repair may move a correlation function by this share of its value at zero separation.
_MAX_REPAIR = 0.05
_MATCHED_FROM, _BUMPS, _RIDGE = 8.0, 10, 1e-4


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
        """
        top, lmax = cls.target_lmax(nside), 7 * nside // 4
        cells = footprint.at_nside(nside)
        grid, limit = LegendreGrid(top), _band_limiter(top, lmax)
        # The inverse squared window as a short series, which acts locally in angle.
        blur = pixel_spread(nside, cells.pixels, nside) * (np.arange(top + 1) + 0.5) ** 2 / 2
        sharpen = steep_cut(top) * (1 + blur + 7 / 12 * blur**2)
        gaussian = np.empty((len(spectra), len(spectra), lmax + 1))
        for a, b in combinations_with_replacement(range(len(spectra)), 2):
            target = spectra[a, b, : top + 1]
            w = grid.correlation(target * sharpen[: target.size])
            if not w.min() > -1:
                raise InputError(
                    f"The target w(theta) of bins {a} and {b} falls to {w.min():.3g}, but a "
                    "density cannot have w <= -1. Check the biases and the spectra."
                )
            gaussian[a, b] = gaussian[b, a] = limit(grid.spectrum(np.log1p(w)))

        possible = positive_power(gaussian.T, 1).T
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
        """For the same multipoles."""
        nside = self.cells.nside
        return spread_window(pixel_spread(nside, self.cells.pixels, nside), 3 * self.lmax)

    @property
    def spectra(self) -> Floats:
        """The spectra of the fields as they are, constant in pixels."""
        return self.spectra_at_centres * self.pixel_window**2

    def expected_w(self, pairs: Sequence[tuple[int, int]], bins: AngularBins) -> Floats:
        """The mean w in each bin, for each pair of fields in turn."""
        spectra, edges, ell = self.spectra, bins.edges_rad, np.arange(self.pixel_window.size)
        kernel = bin_averaged_legendre(edges[:-1], edges[1:], ell[-1]) * (2 * ell + 1) / (4 * np.pi)
        return np.concatenate([kernel @ spectra[pair] for pair in pairs])

    def __getstate__(self) -> dict[str, object]:
        """Workers rebuild the tables, which are larger than what they come from."""
        return {"cells": self.cells, "gaussian": self.gaussian, "repair": self.repair}

    @cached_property
    def _gaussians(self) -> GaussianFields:
        return GaussianFields(self.gaussian, self.cells)

    def draw(self, seed: int, realisation: int) -> Floats:
        """1 + delta in each cell, shape (n, cells)."""
        fields = self._gaussians.draw(stream(seed, Purpose.FIELD, realisation))
        modes = 2 * np.arange(self.lmax + 1) + 1
        variances = np.einsum("aal,l->a", self.gaussian, modes) / (4 * np.pi)
        fields -= (variances / 2).astype(np.float32)[:, None]
        return np.exp(fields, out=fields)


def _band_limiter(top: int, lmax: int) -> Callable[[Floats], Floats]:
    """A map from spectra up to `top` to spectra up to `lmax` with the same correlation at all but
    the smallest angles.

    A smooth cut alone rings out to l theta = 20. Bumps of power below the cut, fitted by least
    squares, cancel that ringing from l theta = 8 on, and change the correlation only within.
    """
    edges = np.minimum(np.arange(_MATCHED_FROM, 70, 0.5) / lmax, np.pi)
    edges = np.unique(np.append(edges, min(70 / lmax, np.pi)))
    cut = steep_cut(lmax)
    if edges.size < 2 * _BUMPS:
        return lambda spectrum: spectrum[: lmax + 1] * cut
    ell = np.arange(top + 1)
    kernel = bin_averaged_legendre(edges[:-1], edges[1:], top) * (2 * ell + 1) / lmax**2
    kernel *= (edges[1:] * lmax)[:, None]
    centres = np.linspace(0.3, 0.95, _BUMPS)[:, None]
    bumps = cut * np.exp(-(((ell[: lmax + 1] / lmax - centres) / 0.08) ** 2) / 2) / centres
    response = kernel[:, : lmax + 1] @ bumps.T
    solver = np.linalg.solve(response.T @ response + _RIDGE * np.eye(_BUMPS), response.T)
    lost = solver @ (kernel * (1 - np.pad(cut, (0, top - lmax))))
    return lambda spectrum: spectrum[: lmax + 1] * cut + lost @ spectrum @ bumps


def _lognormal_correlations(grid: LegendreGrid, gaussian: Floats) -> Floats:
    return np.expm1(np.apply_along_axis(grid.correlation, 2, gaussian))
