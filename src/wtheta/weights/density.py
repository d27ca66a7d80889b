"""Galaxies on pixels, from a catalog or from a map of counts."""

from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, CountMap, Footprint, SkyMap
from wtheta.survey.counts import align_counts, require_galaxies
from wtheta.survey.overlap import confirm_overlap, match_frames


@dataclass(frozen=True, eq=False)
class Sample:
    """Summed weights and summed squared weights, on NEST pixels that may repeat."""

    nside: int
    pixels: Ints
    weights: Floats
    squares: Floats

    @property
    def effective_count(self) -> float:
        """The number of unweighted galaxies with the same shot noise."""
        return float(self.weights.sum() ** 2 / self.squares.sum())

    def on(self, footprint: Footprint) -> Floats:
        """The summed weight in each pixel of a footprint that is no finer than the sample."""
        coarse = hp.parents(self.pixels, self.nside, footprint.nside)
        index, inside = hp.locate(footprint.pixels, coarse)
        return np.bincount(index[inside], self.weights[inside], len(footprint)).astype(float)


def align(
    galaxies: Catalog | CountMap, footprint: Footprint, *, min_overlap: float, max_missing: float
) -> tuple[Catalog | CountMap, Footprint]:
    """Settle the frames, confirm the overlap, and drop the area where counts are missing."""
    if isinstance(galaxies, Catalog):
        galaxies, footprint = match_frames(galaxies, footprint)
        confirm_overlap(galaxies, footprint, min_overlap=min_overlap)
        return galaxies, footprint
    return align_counts(galaxies, footprint, min_overlap=min_overlap, max_missing=max_missing)


def sample_on(
    galaxies: Catalog | CountMap, footprint: Footprint, usable: Bools | None = None
) -> Sample:
    """The galaxies in a footprint, or in its `usable` pixels.

    The galaxies of a coarser count map are spread evenly over each pixel's covered area.
    """
    share = np.ones(len(footprint), np.float32) if usable is None else usable.astype(np.float32)
    if isinstance(galaxies, Catalog):
        index, inside = footprint.locate(galaxies)
        weights = galaxies.weights_or_ones[inside] * share[index[inside]]
        return Sample(footprint.nside, footprint.pixels[index[inside]], weights, weights**2)
    if galaxies.nside >= footprint.nside:
        parents = hp.parents(galaxies.pixels, galaxies.nside, footprint.nside)
        counts = galaxies.values * hp.lookup(footprint.pixels, share, parents, 0).astype(float)
        return Sample(galaxies.nside, galaxies.pixels, counts, counts)
    mean_share = coverage_mean(footprint, share, galaxies.nside)
    counts = hp.lookup(galaxies.pixels, galaxies.values, mean_share.pixels, 0) * mean_share.values
    return Sample(galaxies.nside, mean_share.pixels, counts, counts)


def coverage_mean(footprint: Footprint, values: Floats, nside: int) -> SkyMap:
    """Eq. 2: values on a footprint, averaged over the covered part of coarser pixels."""
    pixels, starts = hp.group_by_parent(footprint.pixels, footprint.nside, nside)
    total = np.add.reduceat(footprint.fraction * values, starts, dtype=float)
    covered = np.add.reduceat(footprint.fraction, starts, dtype=float)
    return SkyMap(nside, pixels, total / covered, footprint.frame)


def overdensity(sample: Sample, coarse: Footprint, name: str) -> tuple[Floats, float]:
    """The overdensity in each pixel of the fit, and the Poisson variance of a whole pixel."""
    require_galaxies(sample.weights, name, coarse)
    counts = sample.on(coarse)
    whole_pixels = coarse.fraction.sum()
    expected = coarse.fraction * counts.sum() / whole_pixels
    return counts / expected - 1, float(whole_pixels / sample.effective_count)
