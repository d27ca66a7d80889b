"""A galaxy sample with photometric redshifts, which can be cut into any number of bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from wtheta.errors import InputError
from wtheta.mocks.synthetic import photo_z_bin
from wtheta.survey import RedshiftDistribution, Tracer

_POINTS = 401


@dataclass(frozen=True)
class PhotoZSlice:
    """The galaxies in one range of photo-z. Their errors are Gaussian, `error` times (1 + z)."""

    low: float
    high: float
    error: float
    density_per_sr: float
    bias: float


@dataclass(frozen=True, eq=False)
class PhotoZSample:
    """`nz` is the shape of the true redshifts before any cut in photo-z. By default it is flat."""

    slices: Sequence[PhotoZSlice]
    nz: RedshiftDistribution | None = None

    def with_total(self, density_per_sr: float) -> Self:
        """Share a total density among the slices, as `nz` and their errors do."""
        numbers = np.array([self._piece(each, each.low, each.high)[1] for each in self.slices])
        shares = zip(self.slices, (density_per_sr * numbers / numbers.sum()).tolist(), strict=True)
        return replace(self, slices=[replace(each, density_per_sr=n) for each, n in shares])

    def tracers(self, count: int | None = None) -> list[Tracer]:
        """One for each slice, or `count` of equal width in photo-z, less any that are empty."""
        if count is None:
            return [self._tracer([each], each.low, each.high) for each in self.slices]
        ends = min(each.low for each in self.slices), max(each.high for each in self.slices)
        tracers = []
        for low, high in pairwise(np.linspace(*ends, count + 1).tolist()):
            if inside := [s for s in self.slices if min(s.high, high) - max(s.low, low) > 1e-9]:
                tracers.append(self._tracer(inside, low, high))
        return tracers

    def _tracer(self, slices: Sequence[PhotoZSlice], low: float, high: float) -> Tracer:
        nzs, densities = [], []
        for each in slices:
            nz, number = self._piece(each, max(each.low, low), min(each.high, high))
            nzs.append(nz)
            densities.append(
                each.density_per_sr * number / self._piece(each, each.low, each.high)[1]
            )
        z = np.linspace(min(nz.z[0] for nz in nzs), max(nz.z[-1] for nz in nzs), _POINTS)
        density = np.dot(densities, [np.interp(z, nz.z, nz.density, 0, 0) for nz in nzs])
        bias = float(np.average([each.bias for each in slices], weights=densities))
        name = f"{low:.4g} < z < {high:.4g}"
        return Tracer(name, RedshiftDistribution(z, density), sum(densities), bias)

    def _piece(
        self, own: PhotoZSlice, low: float, high: float
    ) -> tuple[RedshiftDistribution, float]:
        """The true redshifts of part of a slice, and its number of galaxies in units of `nz`."""
        window = photo_z_bin(low, high, own.error)
        density = window.density * (high - low)
        if self.nz:
            density = density * np.interp(window.z, self.nz.z, self.nz.density, 0, 0)
        if (number := float(np.trapezoid(density, window.z))) <= 0:
            raise InputError(
                f"The n(z) has no galaxies near the photo-z bin {low:g}-{high:g}. "
                "Check its redshifts, or narrow the range of photo-z."
            )
        return RedshiftDistribution(window.z, density), number
