"""Count maps, checked against their footprint."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wtheta.arrays import Bools, Floats
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.survey.footprint import Footprint
from wtheta.survey.missing import MAX_MISSING, area_deg2, check_loss
from wtheta.survey.overlap import confirm_ordering, confirm_overlap, place_map
from wtheta.survey.readings import drawn_galaxies
from wtheta.survey.skymap import CountMap

logger = logging.getLogger(__name__)

# Omitted pixels are empty if their area is within this factor, and these errors, of that expected.
_EMPTY_FACTOR, _EMPTY_SIGMAS = 1.5, 4
# Dropping more than this share of the area for being empty would bias the density.
_MAX_EMPTY_DROPPED = 0.01
# Whether counts follow the mask shows in pixels that are under half covered, if there are enough.
_MIN_PARTIAL, _PARTIAL_SIGMAS, _WHOLE = 20, 6, 0.99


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
    if min_overlap > 0:
        confirm_ordering(counts, footprint)
    values = counts.on(footprint)
    require_galaxies(values, counts.name, footprint)
    cells, totals = _totals(counts, footprint)
    if not (known := np.isfinite(values)).all():
        if counts.values.min() == 1 and _omits_zeros(cells, totals, counts.name):
            logger.info(f"{counts.name} lists no zeros, so the pixels it omits count as empty.")
        else:
            check_loss(footprint, known, counts.name, area_deg2(footprint, ~known), max_missing)
            footprint = footprint.select(known)
            cells, totals = _totals(counts, footprint)
    if _ignores_fractions(cells, totals):
        whole = cells.fraction >= _WHOLE
        footprint = _whole_pixels(footprint, cells, whole, counts.name, max_missing)
        cells, totals = cells.select(whole), totals[whole]
    # Only galaxies inside the mask are drawn, since count maps often cover the whole sky.
    drawn = drawn_galaxies(cells.nside, cells.pixels, totals, counts)
    confirm_overlap(drawn, cells, min_overlap=min_overlap)
    return counts, footprint


def check_one_nside(maps: Sequence[CountMap]) -> None:
    if len({counts.nside for counts in maps}) > 1:
        found = ", ".join(f"{counts.name}: {counts.nside}" for counts in maps)
        raise InputError(f"The count maps differ in nside ({found}). Give them at one resolution.")


def require_galaxies(weights: Floats, name: str, footprint: Footprint) -> None:
    if not np.any(weights > 0):
        raise InputError(
            f"{name} has no galaxies in the usable part of {footprint.name}. "
            "Check that they are of the same survey, and the ordering and frame of each."
        )


def _totals(counts: CountMap, footprint: Footprint) -> tuple[Footprint, Floats]:
    """The footprint at the coarser of the two resolutions, and the galaxies in each pixel."""
    cells = footprint.at_nside(min(footprint.nside, counts.nside))
    index, inside = hp.locate(cells.pixels, hp.parents(counts.pixels, counts.nside, cells.nside))
    return cells, np.bincount(index[inside], counts.values[inside], len(cells)).astype(float)


def _ignores_fractions(cells: Footprint, totals: Floats) -> bool:
    """Whether barely covered pixels hold galaxies more like whole pixels than like their part."""
    partial = cells.fraction < 0.5
    if min(partial.sum(), (~partial).sum()) < _MIN_PARTIAL:
        return False
    density = totals[~partial].sum() / cells.fraction[~partial].sum(dtype=np.float64)
    expected = density * cells.fraction[partial].astype(np.float64)
    excess, if_whole = totals[partial] - expected, density - expected
    return bool(excess.sum() > max(if_whole.sum() / 2, _PARTIAL_SIGMAS * np.linalg.norm(excess)))


def _whole_pixels(
    footprint: Footprint, cells: Footprint, whole: Bools, name: str, most: float
) -> Footprint:
    """The part of the footprint in the cells that it covers wholly."""
    kept = whole[
        hp.locate(cells.pixels, hp.parents(footprint.pixels, footprint.nside, cells.nside))[0]
    ]
    lost = area_deg2(footprint, ~kept)
    found = f"{name} counts galaxies in the uncovered part of the pixels of {footprint.name} too."
    if lost > most * footprint.area_deg2:
        raise InputError(f"{found} Count only those inside the mask, or give a mask of 0 and 1.")
    logger.warning(f"{found} Its partly covered pixels, {lost:,.4g} deg2, are left out.")
    return footprint.select(kept)


def _omits_zeros(cells: Footprint, totals: Floats, name: str) -> bool:
    """Whether chance can leave this much area without galaxies.

    Counts are taken as negative binomial with their own variance. That gives more empty pixels
    than a lognormal field does.
    """
    fraction = cells.fraction.astype(np.float64)
    mean = fraction * totals.sum() / fraction.sum()
    clustering = max(float(np.sum((totals - mean) ** 2 - totals) / (mean @ mean)), 1e-6)
    chance = np.exp(-np.log1p(clustering * mean) / clustering)
    expected, omitted = fraction @ chance, fraction[totals == 0].sum()
    if omitted <= _EMPTY_FACTOR * expected + _EMPTY_SIGMAS * np.sqrt(fraction**2 @ chance):
        return True
    if expected > _MAX_EMPTY_DROPPED * fraction.sum():
        raise InputError(
            f"{name} lists no zeros and omits {omitted / fraction.sum():.1%} of {cells.name}, "
            f"where about {expected / fraction.sum():.1%} would be empty by chance. Write 0 in "
            "the empty pixels, so that they can be told from those without data."
        )
    return False
