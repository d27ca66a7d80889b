"""Poisson galaxies on a density field, within a fractional mask, with or without contamination."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from wtheta.arrays import Floats, Ints
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, Footprint

_MAX_INVERTED_MEAN = 100.0


@dataclass(frozen=True, eq=False)
class Contamination:
    """Systematic overdensities, each one number or one for each of a footprint's pixels.

    The galaxies' density is (1 + delta)(1 + multiplicative) + additive, or zero if that is less.
    """

    multiplicative: Floats | float = 0.0
    additive: Floats | float = 0.0

    def __post_init__(self) -> None:
        if not (lowest := np.min(np.add(self.multiplicative, self.additive))) > -1:
            raise InputError(
                f"The contamination falls to {lowest:.3g}, which leaves no galaxies. Lower the "
                "coefficients, and check that the maps cover the mask."
            )

    def apply(self, density: Floats, pick: Callable[[Floats], Floats]) -> Floats:
        """`pick` turns a map on the footprint into one value for each of the densities."""
        scaled, added = (
            pick(each) if isinstance(each, np.ndarray) else each
            for each in (self.multiplicative, self.additive)
        )
        return np.maximum(density * (1 + scaled) + added, 0)


class GalaxySampler:
    """Draws galaxies on a footprint, for densities that are given on its pixels at `nside`."""

    def __init__(self, footprint: Footprint, nside: int) -> None:
        self.footprint = footprint
        self._fine = footprint.at_nside(max(nside, footprint.nside))
        self._starts = hp.group_by_parent(self._fine.pixels, self._fine.nside, nside)[1]
        self._stops = np.append(self._starts[1:], len(self._fine))
        self.areas_sr = self._sum_by_cell(self._fine.fraction) * hp.pixel_area_sr(self._fine.nside)

    def _sum_by_cell(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, dtype=np.float64)

    @cached_property
    def _cumulative(self) -> Floats:
        return np.append(0, np.cumsum(self._fine.fraction, dtype=np.float64))

    def counts(self, density_per_sr: Floats, rng: np.random.Generator) -> Ints:
        """The number of galaxies in each cell."""
        means = density_per_sr * self.areas_sr
        counts = _invert_poisson(means, rng.random(means.size))
        crowded = means > _MAX_INVERTED_MEAN
        counts[crowded] = rng.poisson(means[crowded])
        return counts

    def catalog(
        self,
        mean_per_sr: float,
        density: Floats,
        rng: np.random.Generator,
        contamination: Contamination | None = None,
        name: str = "mock",
    ) -> Catalog:
        """Galaxies for a field 1 + delta on the cells. Within a cell they follow the coverage."""
        ceiling, repeats = density, (self._fine.nside // self.footprint.nside) ** 2
        if contamination:
            firsts = self._starts // repeats
            ceiling = contamination.apply(density, lambda each: np.maximum.reduceat(each, firsts))
        cell = np.repeat(np.arange(density.size), self.counts(mean_per_sr * ceiling, rng))
        first, stop = self._starts[cell], self._stops[cell]
        drawn = rng.uniform(self._cumulative[first], self._cumulative[stop])
        rows = np.clip(np.searchsorted(self._cumulative, drawn, "right") - 1, first, stop - 1)
        if contamination:  # Each cell was drawn at its highest density, so thin it.
            local = contamination.apply(density[cell], lambda each: each[rows // repeats])
            rows = rows[rng.uniform(0, ceiling[cell]) < local]
        lon, lat = hp.lon_lat_deg(hp.random_points(self._fine.nside, self._fine.pixels[rows], rng))
        return Catalog(lon, lat, frame=self.footprint.frame, name=name)


@njit(cache=True, nogil=True)
def _invert_poisson(means: Floats, uniforms: Floats) -> Ints:
    """One uniform number a cell, so that another machine's rounding changes a rare cell only."""
    counts = np.zeros(len(means), np.int64)
    for cell in range(len(means)):
        mean = min(means[cell], _MAX_INVERTED_MEAN)
        term = np.exp(-mean)
        left, count = uniforms[cell] - term, 0
        while left > 0 and count < 4 * _MAX_INVERTED_MEAN:
            count += 1
            term *= mean / count
            left -= term
        counts[cell] = count
    return counts
