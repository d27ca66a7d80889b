"""A coarse map of the galaxies' overdensity, to look at."""

import numpy as np

from wtheta.measure.samples import coverage_of
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, CountMap, Footprint, SkyMap
from wtheta.survey.overlap import match_frames

_PER_PIXEL, _MOST_PIXELS, _FEWEST_PIXELS = 40, 30_000, 200
_LEAST_COVERAGE = 0.3


def density_map(galaxies: Catalog | CountMap, mask: Footprint | Catalog) -> SkyMap:
    """On pixels of about 40 galaxies. Those with little coverage are mostly noise, and left out."""
    coverage = coverage_of(mask)
    outline = coverage.outline
    if isinstance(galaxies, Catalog):
        galaxies, outline = match_frames(galaxies, outline)
        inside = outline.locate(galaxies)[1]
        own_nside, weights = hp.MAX_NSIDE, galaxies.weights_or_ones[inside]
        pixels = hp.pixels_of(own_nside, galaxies.vectors(outline.frame)[inside])
        count = float(inside.sum())
    else:
        own_nside, pixels, weights = galaxies.nside, galaxies.pixels, galaxies.values
        count = float(weights.sum())
    wanted = np.clip(count / _PER_PIXEL, _FEWEST_PIXELS, _MOST_PIXELS)
    nside = min(
        hp.nside_at_least(np.sqrt(wanted * hp.pixel_area_sr(1) / coverage.area_sr / 2)), own_nside
    )
    cells, areas, _ = coverage.cells_at(nside)
    index, found = hp.locate(cells, hp.parents(pixels, own_nside, nside))
    sums = np.bincount(index[found], weights[found], cells.size)
    shown = areas > _LEAST_COVERAGE * np.quantile(areas, 0.9)
    density = sums[shown] / areas[shown] * areas.sum() / sums.sum()
    return SkyMap(
        nside, cells[shown], (density - 1).astype(np.float32), outline.frame, "overdensity"
    )
