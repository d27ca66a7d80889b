"""Whether a catalog, a mask and a map describe the same piece of sky, and in which frame."""

import copy
import logging
from dataclasses import replace

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.sphere.frames import FRAMES, Frame, rotate
from wtheta.survey import readings
from wtheta.survey.catalog import Catalog
from wtheta.survey.footprint import Footprint
from wtheta.survey.skymap import CountMap, SkyMap

logger = logging.getLogger(__name__)


_NEARLY_ALL = 0.995
# An empty share f of the mask adds about f to w(theta).
_MAX_EMPTY_SHARE = 0.03
# The footprint is cut into at most this many cells, each expected to hold this many objects.
_MAX_CELLS, _OBJECTS_PER_CELL, _PARTS_PER_CELL = 128, 200, 8
_CELLS_IF_CLUMPY = 8
# Positions in radians, read as degrees, all fall within 40 square degrees of the origin.
_RADIAN_BOX_DEG2 = 40.0
# A map's frame is settled if the other one gives less than this part of its overlap.
_MAX_RIVAL_OVERLAP = 0.75
# A mask on over half the sky overlaps itself in any frame. There, the other frame must miss this
# many times more of it, and at least this share.
_RIVAL_MISSES, _MIN_RIVAL_MISS = 10, 0.02

_STATE_FRAME = "Add ,frame=equatorial or ,frame=galactic to"
_OVERRIDE = "If this is intended, use --min-overlap 0 (min_overlap = 0)."


def match_frames(catalog: Catalog, footprint: Footprint) -> tuple[Catalog, Footprint]:
    """Fill in the frame that one of the two does not state, by their overlap.

    Both come back with no frame if neither states one, or if a uniform full-sky mask cannot
    reveal the catalog's.
    """
    known = catalog.frame or footprint.frame
    if known is None or (catalog.frame and footprint.frame):
        return catalog, footprint
    if len(footprint) == 12 * footprint.nside**2 and np.ptp(footprint.fraction) == 0:
        return catalog, _in_frame(footprint, catalog.frame)
    frame = _frame_by_overlap(readings.sample(catalog), footprint, known)
    if frame != known:
        unstated = footprint if catalog.frame else catalog
        logger.warning("%s states no frame. By the overlap it is %s.", unstated.name, frame)
    if catalog.frame:
        return catalog, _in_frame(footprint, frame)
    return replace(catalog, frame=frame), footprint


def confirm_overlap(
    catalog: Catalog, footprint: Footprint, *, min_overlap: float = 0.5, fate: str = "are left out"
) -> Bools:
    """Which objects are inside the footprint.

    Refuses if the share inside is below `min_overlap`, if another frame or ordering fits clearly
    better, or if over 3% of the footprint is empty. With `min_overlap` 0, one object inside
    is enough. Objects of zero weight have no say. `fate` ends the notice about those outside.
    """
    if not 0 <= min_overlap <= 1:
        raise InputError(f"The minimum overlap is {min_overlap}. Give a share from 0 to 1.")
    index, inside = footprint.locate(catalog)
    counted = slice(None) if catalog.weights is None else catalog.weights > 0
    share = float(inside[counted].mean())
    found = f"{share:.0%} of {catalog.name} is inside the mask {footprint.name}."
    if share == 0 or share < min_overlap:
        cause = _likely_cause(readings.sample(catalog), footprint)
        advice = "Check that they are of the same survey. " + (_OVERRIDE if share else "")
        raise InputError(f"Only {found} {cause or advice}".strip())
    if min_overlap > 0 and (rival := _rival(readings.sample(catalog), footprint, share)):
        raise InputError(f"{found} {rival} {_OVERRIDE}")
    empty = _empty_share(footprint, index[counted][inside[counted]])
    hole = f"{empty:.0%} of the mask {footprint.name} holds no object of {catalog.name}"
    if min_overlap > 0 and empty > _MAX_EMPTY_SHARE:
        raise InputError(
            f"{hole}, which would be measured as clustering. Give the mask of this catalog, "
            f"or the whole catalog. {_OVERRIDE}"
        )
    if empty:
        logger.warning("%s. That will be measured as clustering.", hole)
    if outside := len(catalog) - np.count_nonzero(inside):
        logger.warning(
            "%s of the %s objects of %s are outside the mask, and %s.",
            f"{outside:,}",
            f"{len(catalog):,}",
            catalog.name,
            fate,
        )
    return inside


def confirm_ordering(counts: CountMap, footprint: Footprint) -> None:
    """Refuse a count map whose galaxies would nearly all be inside the mask if read otherwise.

    A low share inside is no fault in itself, since count maps often cover the whole sky.
    """
    sample = readings.drawn_galaxies(counts.nside, counts.pixels, counts.values, counts)
    cells = footprint.at_nside(min(footprint.nside, counts.nside))
    present = np.sign(readings.coverage(cells, sample.vectors(cells.frame)))
    if (share := float(present.mean())) >= _NEARLY_ALL:
        return
    others = [
        *readings.count_readings(sample, counts.nside, cells),
        *readings.mask_readings(sample, footprint),
    ]
    best = max(others, key=lambda reading: reading.share)
    # Scrambling alone puts the mask's share of the sky inside.
    by_chance = max(share, len(cells) / (12 * cells.nside**2))
    if 1 - best.share < (1 - by_chance) / 4 and readings.is_clearly_better(
        np.sign(best.coverage), present
    ):
        raise InputError(
            f"{share:.0%} of {counts.name} is inside the mask {footprint.name}. {best} {_OVERRIDE}"
        )


def place_map[Map: SkyMap](sky_map: Map, footprint: Footprint) -> Map:
    """Fill in the frame of a map that states none, by how much of the footprint it covers."""
    if footprint.frame is None and sky_map.frame:
        raise InputError(
            f"{sky_map.name} is {sky_map.frame}, but the frame of the mask {footprint.name} is "
            f"unknown. {_STATE_FRAME} the mask, and to the galaxies if they state none."
        )
    if sky_map.frame or footprint.frame is None:
        return sky_map
    centres = hp.pixel_centres(
        footprint.nside, footprint.pixels[readings.sample_rows(len(footprint))]
    )
    shares = {f: _share_held(sky_map, rotate(centres, footprint.frame, f)) for f in FRAMES}
    frame = max(FRAMES, key=shares.__getitem__)
    best, rival = shares[frame], shares[readings.other_frame(frame)]
    is_wide = len(footprint) > 6 * footprint.nside**2
    fits_closely = is_wide and 1 - rival > max(_RIVAL_MISSES * (1 - best), _MIN_RIVAL_MISS)
    if not (fits_closely or rival < _MAX_RIVAL_OVERLAP * best):
        raise InputError(
            f"{sky_map.name} states no frame, and its overlap with the mask {footprint.name} does "
            f"not tell: it covers {shares['equatorial']:.0%} of it if equatorial and "
            f"{shares['galactic']:.0%} if Galactic. {_STATE_FRAME} the map, and check its ordering."
        )
    if frame != footprint.frame:
        logger.warning("%s states no frame. By the overlap it is %s.", sky_map.name, frame)
    return _in_frame(sky_map, frame)


def _in_frame[Framed: Footprint | SkyMap](pixel_set: Framed, frame: Frame | None) -> Framed:
    """A copy that shares its read-only arrays, where `replace` would check and copy them all."""
    copied = copy.copy(pixel_set)
    object.__setattr__(copied, "frame", frame)
    return copied


def _frame_by_overlap(sample: Catalog, footprint: Footprint, known: Frame) -> Frame:
    other = readings.other_frame(known)
    vectors = sample.vectors(None)
    moved = rotate(vectors, known, other) if sample.frame else rotate(vectors, other, known)
    covered = {
        known: readings.coverage(footprint, vectors),
        other: readings.coverage(footprint, moved),
    }
    frame = _winner(covered, known, other)
    shares = {each: float(np.mean(values > 0)) for each, values in covered.items()}
    unstated, stated = (footprint, sample) if sample.frame else (sample, footprint)
    if max(shares.values()) < _NEARLY_ALL:
        # A mistake of another kind would make either frame win by chance.
        best = covered[frame or known]
        if cause := _likely_cause(sample, footprint, best):
            found = f"{shares[known]:.0%} of {sample.name} is inside the mask {footprint.name}."
            raise InputError(f"Only {found} {cause}")
    if frame is None:
        raise InputError(
            f"{unstated.name} states no frame, and its overlap with {stated.name} does not tell: "
            f"{shares['equatorial']:.0%} of the objects are inside the mask if it is equatorial "
            f"and {shares['galactic']:.0%} if it is Galactic. Check that they are of the same "
            f"survey. {_STATE_FRAME} {unstated.name}."
        )
    return frame


def _winner(covered: dict[Frame, Floats], known: Frame, other: Frame) -> Frame | None:
    inside = {frame: np.sign(values) for frame, values in covered.items()}
    # These settle a catalog that is too small for statistics.
    if inside[known].all() and not inside[other].all():
        return known
    for first, second in ((known, other), (other, known)):
        if inside[first].mean() >= 0.5 and not inside[second].any():
            return first
    for scores in (inside, covered):
        for first, second in ((known, other), (other, known)):
            if readings.is_clearly_better(scores[first], scores[second]):
                return first
    return None


def _likely_cause(sample: Catalog, footprint: Footprint, best: Floats | None = None) -> str | None:
    """The reading that puts most objects inside, if it at least halves the number outside."""
    if best is None:
        best = readings.coverage(footprint, sample.vectors(footprint.frame))
    others = [
        *readings.catalog_readings(sample, footprint),
        *readings.mask_readings(sample, footprint),
    ]
    likeliest = max(others, key=lambda reading: reading.share)
    outside = np.mean(best == 0)
    beyond_chance = outside > 0.5 or readings.is_clearly_better(
        np.sign(likeliest.coverage), np.sign(best)
    )
    return str(likeliest) if beyond_chance and 1 - likeliest.share < outside / 2 else None


def _rival(sample: Catalog, footprint: Footprint, share: float) -> readings.Reading | None:
    """A reading that is likelier than the present one, although that one is not bad."""
    radians = readings.radian_reading(sample, footprint)
    is_wide = radians and footprint.area_deg2 > 2 * _RADIAN_BOX_DEG2
    if radians and is_wide and len(sample) >= 10 and radians.share >= 0.5:
        return radians
    if share >= _NEARLY_ALL:
        return None
    best = max(readings.mask_readings(sample, footprint), key=lambda reading: reading.share)
    present = readings.coverage(footprint, sample.vectors(footprint.frame))
    return best if readings.is_clearly_better(np.sign(best.coverage), np.sign(present)) else None


def _empty_share(footprint: Footprint, index: Ints, most_cells: int = _MAX_CELLS) -> float:
    """The share of the area in cells that should hold hundreds of objects and hold none.

    `index` gives each object's pixel. Cells are runs of NEST pixels, which lie close together.
    """
    cells = min(most_cells, index.size // _OBJECTS_PER_CELL, len(footprint))
    if cells < 2:
        return 0.0
    split = min(_PARTS_PER_CELL, len(footprint) // cells)
    parts = cells * split
    starts = -(np.arange(parts) * -len(footprint) // parts)
    area = np.add.reduceat(footprint.fraction, starts).astype(np.float64).reshape(cells, split)
    area /= area.sum()
    held = np.bincount(index * parts // len(footprint), minlength=parts).reshape(cells, split) > 0
    occupied = held.any(axis=1)
    expected = area.sum(axis=1) * index.size
    empty = float(area[~occupied & (expected >= _OBJECTS_PER_CELL / 2)].sum())
    # Tight clumps leave cells empty too, but they also leave most of their own cells empty.
    if cells > _CELLS_IF_CLUMPY and area[held].sum() < 0.5 * area[occupied].sum():
        return _empty_share(footprint, index, _CELLS_IF_CLUMPY)
    return empty


def _share_held(sky_map: SkyMap, vectors: Floats) -> float:
    """The share of positions where the map has a value, or where a count map has galaxies."""
    index, held = hp.locate(sky_map.pixels, hp.pixels_of(sky_map.nside, vectors))
    if isinstance(sky_map, CountMap):
        held &= sky_map.values[index] > 0
    return float(held.mean())
