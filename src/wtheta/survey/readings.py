"""Other ways to read a catalog and its mask, to find why the two do not meet."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.sphere import pixels as hp
from wtheta.sphere.frames import FRAMES, Frame, rotate
from wtheta.survey.catalog import Catalog
from wtheta.survey.footprint import Footprint
from wtheta.survey.skymap import CountMap

_SAMPLE_SIZE = 20_000
_DRAWN_GALAXIES = 10_000
# One reading beats another by this many Poisson errors, and by a ratio of objects gained to
# objects lost that clustering alone does not give.
_MIN_SIGMAS = 4.0
_MIN_GAIN_RATIO = 1.25


class Reading(NamedTuple):
    """The mask's fraction at each sampled object if `cause` holds, and what to do about it."""

    coverage: Floats
    cause: str
    remedy: str

    @property
    def share(self) -> float:
        """The share of the objects that is inside."""
        return float(np.mean(self.coverage > 0))

    def __str__(self) -> str:
        return f"{self.cause}, {self.share:.0%} would be inside. {self.remedy}"


def other_frame(frame: Frame) -> Frame:
    return FRAMES[1 - FRAMES.index(frame)]


def sample_rows(count: int) -> Ints:
    """A fixed, evenly spread choice among `count` rows."""
    return np.linspace(0, count - 1, min(count, _SAMPLE_SIZE)).round().astype(np.int64)


def sample(catalog: Catalog) -> Catalog:
    """Enough of the objects that have weight to measure a share to better than 1%."""
    if catalog.weights is None:
        return catalog.select(sample_rows(len(catalog)))
    rows = np.flatnonzero(catalog.weights)
    return catalog.select(rows[sample_rows(rows.size)])


def drawn_galaxies(nside: int, pixels: Ints, totals: Floats, counts: CountMap) -> Catalog:
    """Evenly drawn galaxies of a count map, at the centres of pixels that hold `totals`."""
    running = np.cumsum(totals, dtype=np.float64)
    size = int(np.clip(running[-1], 1, _DRAWN_GALAXIES))
    rows = np.searchsorted(running, (np.arange(size) + 0.5) * running[-1] / size)
    lon, lat = hp.lon_lat_deg(hp.pixel_centres(nside, pixels[rows]))
    return Catalog(lon, lat, None, counts.frame, counts.name)


def coverage(footprint: Footprint, vectors: Floats) -> Floats:
    """The covered fraction at each position, given in the footprint's frame."""
    return _at(footprint, hp.pixels_of(footprint.nside, vectors))


def is_clearly_better(first: Floats, second: Floats) -> bool:
    """Whether the same objects are covered better by `first`, beyond chance."""
    change = np.subtract(first, second, dtype=np.float64)
    gained, lost = change[change > 0].sum(), -change[change < 0].sum()
    return gained > _MIN_GAIN_RATIO * lost and gained - lost > _MIN_SIGMAS * np.linalg.norm(change)


def mask_readings(catalog: Catalog, footprint: Footprint) -> Iterator[Reading]:
    """The mask in the other frame, in the other ordering, and in both."""
    vectors = catalog.vectors(footprint.frame)
    known = footprint.frame or catalog.frame
    placings = [(vectors, "", "")]
    for frame in [other_frame(known)] if known else FRAMES:
        rotated = rotate(vectors, other_frame(frame), frame)
        if known:
            cause, key = f"in the {frame} frame", f",frame={frame}"
            remedy = f"Add {key} to the mask, or correct the catalog's frame."
        else:
            cause, key = f"{frame} and the catalog {other_frame(frame)}", f",frame={frame}"
            remedy = f"Add {key} to the mask and ,frame={other_frame(frame)} to the catalog."
        yield Reading(coverage(footprint, rotated), f"If the mask were {cause}", remedy)
        placings.append((rotated, f" and {cause}", key))
    grid = hp.grid(footprint.nside)
    for placed, also, key in placings:
        pixels = hp.pixels_of(footprint.nside, placed)
        for right, wrong, stored in (
            ("NEST", "RING", grid.ring2nest(pixels)),
            ("RING", "NEST", grid.nest2ring(pixels)),
        ):
            cause = f"That is with the {wrong} ordering. If the mask were {right}{also}"
            remedy = f"Add ,ordering={right.lower()}{key} to the mask."
            yield Reading(_at(footprint, stored), cause, remedy)


def count_readings(drawn: Catalog, nside: int, cells: Footprint) -> Iterator[Reading]:
    """The count map that gave `drawn` in the other ordering. `cells` is no finer than `nside`."""
    grid, pixels = hp.grid(nside), hp.pixels_of(nside, drawn.vectors(None))
    for right, moved in (("NEST", grid.nest2ring(pixels)), ("RING", grid.ring2nest(pixels))):
        yield Reading(
            _at(cells, hp.parents(moved, nside, cells.nside)),
            f"If the counts were in the {right} ordering",
            f"Add ,ordering={right.lower()} to the count map, or correct the mask's ordering.",
        )


def catalog_readings(catalog: Catalog, footprint: Footprint) -> Iterator[Reading]:
    """The positions in radians, swapped, and with the longitude in hours, where they could be."""
    lon, lat = catalog.lon_deg, catalog.lat_deg
    if (radians := radian_reading(catalog, footprint)) is not None:
        yield radians
    if np.abs(lon).max() <= 90:
        cause, remedy = (
            "If the two columns were swapped",
            "Add ,lon=COLUMN,lat=COLUMN to the catalog.",
        )
        yield Reading(_moved(catalog, footprint, lat, lon), cause, remedy)
    if np.abs(lon).max() <= 24:
        cause, remedy = "If the longitudes were in hours", "Multiply them by 15."
        yield Reading(_moved(catalog, footprint, 15 * lon, lat), cause, remedy)


def radian_reading(catalog: Catalog, footprint: Footprint) -> Reading | None:
    """The positions in radians, unless they are too large for that."""
    lon, lat = np.degrees(catalog.lon_deg), np.degrees(catalog.lat_deg)
    if np.abs(lon).max() > 360.001 or np.abs(lat).max() > 90.001:
        return None
    covered = _moved(catalog, footprint, lon, lat.clip(-90, 90))
    return Reading(covered, "If the positions were in radians", "Add ,unit=rad to the catalog.")


def _moved(catalog: Catalog, footprint: Footprint, lon_deg: Floats, lat_deg: Floats) -> Floats:
    return coverage(
        footprint, Catalog(lon_deg, lat_deg, None, catalog.frame).vectors(footprint.frame)
    )


def _at(footprint: Footprint, pixels: Ints) -> Floats:
    return hp.lookup(footprint.pixels, footprint.fraction, pixels, 0.0)
