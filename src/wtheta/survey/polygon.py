"""The footprint inside an outline."""

import logging
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from operator import xor

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.sphere.frames import Frame
from wtheta.sphere.region import Region
from wtheta.survey.catalog import Catalog
from wtheta.survey.footprint import Footprint
from wtheta.survey.pixelset import check_pixel_count

logger = logging.getLogger(__name__)

# The default nside is the finest up to this one that needs no more than this many pixels.
_FINEST_DEFAULT, _DEFAULT_PIXELS, _ROUGH_NSIDE = 8192, 2**21, 1024
# The boundary is drawn this much finer than the default pixels, and than any that are asked for.
_PARTS_OF_DEFAULT, _LEAST_PARTS = 16, 4
# A straight edge is drawn in steps this long, which bend from it by under 0.2 arcsec.
_STRAIGHT_STEP_DEG = 0.1
# Shares of the area on which the two kinds of edge may differ: silently, and at all.
_NOTICED_DOUBT, _MAX_DOUBT = 5e-4, 5e-3
# Outlines that share an edge may overlap on this share of the smaller one.
_TOUCHING = 0.01


def polygon_footprint(
    lon_deg: Floats,
    lat_deg: Floats,
    *,
    nside: int | None = None,
    edges: str | None = None,
    frame: Frame | None = "equatorial",
    name: str = "polygon",
) -> Footprint:
    """The smaller side of the outline through the vertices, with fractions in its edge pixels.

    An outline ends where it returns to its first vertex. Any that follow are further fields, or
    holes. `edges` is "great" for great circles or "straight" for lines in longitude and latitude.
    It may be left out where the two nearly agree.
    """
    if edges not in (None, "great", "straight"):
        raise InputError(f"{name}: edges is {edges!r}. Give 'great' or 'straight'.")
    vertices = Catalog(lon_deg, lat_deg, frame=frame, name=name)
    outlines = list(_outlines(np.column_stack([vertices.lon_deg, vertices.lat_deg])))
    if edges == "straight":
        outlines = list(map(_straightened, outlines))
    sky_share = _region(outlines, _ROUGH_NSIDE, name).size / (12 * _ROUGH_NSIDE**2)
    excess = 12 * _FINEST_DEFAULT**2 * sky_share / _DEFAULT_PIXELS
    default = _FINEST_DEFAULT // hp.nside_at_least(np.sqrt(excess))
    nside = default if nside is None else nside
    hp.check_nside(nside, name)
    check_pixel_count(int(12 * nside**2 * sky_share), name)
    region = _region(outlines, max(default * _PARTS_OF_DEFAULT, nside * _LEAST_PARTS), name)
    if not region.size:
        raise InputError(f"{name} encloses no area. Check its vertices.")
    if edges is None:
        straight = list(map(_straightened, outlines))
        differing = _region(outlines, default, name) ^ _region(straight, default, name)
        _confirm_edges(differing.size * (region.nside / default) ** 2 / region.size, name)
    return Footprint(nside, *region.fractions(nside), frame, name, region)


def _outlines(vertices: Floats) -> Iterator[Floats]:
    """Each outline's vertices, none of them given twice in a row."""
    points = np.column_stack([vertices[:, 0] % 360, vertices[:, 1]]).round(10)
    is_new = np.r_[True, np.any(points[1:] != points[:-1], axis=1)]
    vertices, points = vertices[is_new], points[is_new]
    while len(points):
        returns = np.flatnonzero(np.all(points == points[0], axis=1))
        end = returns[1] if returns.size > 1 else len(points)
        yield vertices[:end]
        vertices, points = vertices[end + 1 :], points[end + 1 :]


def _straightened(outline: Floats) -> Floats:
    """More vertices, on lines in longitude and latitude that take the shorter way round."""
    closed = np.vstack([outline, outline[:1]])
    closed[:, 0] = np.unwrap(closed[:, 0], period=360)
    steps = np.ceil(np.abs(np.diff(closed, axis=0)).max(axis=1) / _STRAIGHT_STEP_DEG)
    knots = np.r_[0, np.cumsum(steps)]
    return np.column_stack([np.interp(np.arange(knots[-1]), knots, each) for each in closed.T])


def _one_at_a_pole(outline: Floats) -> Floats:
    """A pole has every longitude, so a run of vertices there is one vertex."""
    lat = outline[:, 1]
    return outline[(np.abs(lat) < 90) | (lat != np.roll(lat, 1))]


def _region(outlines: Sequence[Floats], nside: int, name: str) -> Region:
    try:
        regions = [Region.of_polygon(nside, *_one_at_a_pole(each).T) for each in outlines]
    except RuntimeError as error:
        raise InputError(
            f"{name} is not the outline of an area ({str(error).rstrip('.')}). List three or more "
            "vertices in order along the boundary, so that no edges cross."
        ) from error
    for one, other in combinations(regions, 2):
        shared = (one.size + other.size - (one ^ other).size) / 2
        smaller = min(one.size, other.size)
        if _TOUCHING * smaller < shared < smaller or (shared and one.size == other.size == shared):
            raise InputError(
                f"{name} has two outlines that overlap. Give the outline of the whole."
            )
    return reduce(xor, regions)


def _confirm_edges(doubt: float, name: str) -> None:
    found = (
        f"{doubt:.1%} of the area of {name} depends on whether its edges are great circles or "
        "straight in longitude and latitude."
    )
    if doubt > _MAX_DOUBT:
        raise InputError(f"{found} Add ,edges=great or ,edges=straight to it.")
    if doubt > _NOTICED_DOUBT:
        logger.warning("%s They are taken as great circles: add ,edges=straight if not.", found)
