"""Count maps, checked against their footprint."""

import logging
from dataclasses import replace

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.survey.catalog import Catalog
from wtheta.survey.footprint import Footprint
from wtheta.survey.missing import MAX_MISSING, area_deg2, check_loss
from wtheta.survey.overlap import confirm_overlap, place_map
from wtheta.survey.skymap import CountMap

logger = logging.getLogger(__name__)

_POINTS = 10_000


def align_counts(
    counts: CountMap, footprint: Footprint, *, min_overlap: float, max_missing: float = MAX_MISSING
) -> tuple[CountMap, Footprint]:
    """Settle the frames, confirm the overlap, and drop the area where counts are missing."""
    if footprint.frame is None and counts.frame:
        logger.info(f"{footprint.name} states no frame, so it is taken as that of the counts.")
        footprint = replace(footprint, frame=counts.frame)
    counts = place_map(counts, footprint)
    if counts.frame != footprint.frame:
        raise InputError(
            f"{counts.name} is {counts.frame} and {footprint.name} is {footprint.frame}. "
            "Counts cannot be moved between pixel grids: give a mask in their frame."
        )
    values = counts.on(footprint)
    require_galaxies(values, counts.name, footprint)
    if not (known := np.isfinite(values)).all():
        if counts.values.min() == 1:
            logger.info(f"{counts.name} lists no zeros, so the pixels it omits count as empty.")
        else:
            check_loss(footprint, known, counts.name, area_deg2(footprint, ~known), max_missing)
            footprint = footprint.select(known)
    cells = footprint.at_nside(min(footprint.nside, counts.nside))
    confirm_overlap(_points(counts, cells), cells, min_overlap=min_overlap)
    return counts, footprint


def require_galaxies(weights: Floats, name: str, footprint: Footprint) -> None:
    if not np.any(weights > 0):
        raise InputError(
            f"{name} has no galaxies in the usable part of {footprint.name}. "
            "Check that they are of the same survey, and the ordering and frame of each."
        )


def _points(counts: CountMap, cells: Footprint) -> Catalog:
    """Evenly drawn galaxies of a count map, at their pixels' centres, for the overlap check.

    Only those inside the mask are drawn, since count maps often cover the whole sky.
    """
    index, inside = hp.locate(cells.pixels, hp.parents(counts.pixels, counts.nside, cells.nside))
    running = np.cumsum(np.bincount(index[inside], counts.values[inside], len(cells)))
    size = int(np.clip(running[-1], 1, _POINTS))
    rows = np.searchsorted(running, (np.arange(size) + 0.5) * running[-1] / size)
    lon, lat = hp.lon_lat_deg(hp.pixel_centres(cells.nside, cells.pixels[rows]))
    return Catalog(lon, lat, None, cells.frame, counts.name)
