"""Galaxies on pixels, from a catalog or from a map of counts."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, CountMap, Footprint, SkyMap
from wtheta.survey.overlap import confirm_overlap, match_frames, place_map
from wtheta.weights.stack import area_deg2, check_loss

logger = logging.getLogger(__name__)

_POINTS = 10_000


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
    if footprint.frame is None and galaxies.frame:
        logger.info(f"{footprint.name} states no frame, so it is taken as that of the counts.")
        footprint = replace(footprint, frame=galaxies.frame)
    galaxies = place_map(galaxies, footprint)
    if galaxies.frame != footprint.frame:
        raise InputError(
            f"{galaxies.name} is {galaxies.frame} and {footprint.name} is {footprint.frame}. "
            "Counts cannot be moved between pixel grids: give a mask in their frame."
        )
    counts = galaxies.on(footprint)
    _require_galaxies(counts, galaxies.name, footprint)
    if not (known := np.isfinite(counts)).all():
        if galaxies.values.min() == 1:
            logger.info(f"{galaxies.name} lists no zeros, so the pixels it omits count as empty.")
        else:
            check_loss(footprint, known, galaxies.name, area_deg2(footprint, ~known), max_missing)
            footprint = footprint.select(known)
    cells = footprint.at_nside(min(footprint.nside, galaxies.nside))
    confirm_overlap(_points(galaxies, cells), cells, min_overlap=min_overlap)
    return galaxies, footprint


def _points(counts: CountMap, cells: Footprint) -> Catalog:
    """Evenly drawn galaxies of a count map, at their pixels' centres, for the overlap check.

    Only those inside the mask are drawn, since count maps often cover the whole sky.
    """
    running = np.cumsum(sample_on(counts, cells).on(cells))
    size = int(np.clip(running[-1], 1, _POINTS))
    rows = np.searchsorted(running, (np.arange(size) + 0.5) * running[-1] / size)
    lon, lat = hp.lon_lat_deg(hp.pixel_centres(cells.nside, cells.pixels[rows]))
    return Catalog(lon, lat, None, cells.frame, counts.name)


def _require_galaxies(weights: Floats, name: str, footprint: Footprint) -> None:
    if not np.any(weights > 0):
        raise InputError(
            f"{name} has no galaxies in the usable part of {footprint.name}. "
            "Check that they are of the same survey, and the ordering and frame of each."
        )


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
    _require_galaxies(sample.weights, name, coarse)
    counts = sample.on(coarse)
    whole_pixels = coarse.fraction.sum()
    expected = coarse.fraction * counts.sum() / whole_pixels
    return counts / expected - 1, float(whole_pixels / sample.effective_count)
