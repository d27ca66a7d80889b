"""A mask given as the vertices of a polygon."""

from typing import cast

import numpy as np

from wtheta.errors import InputError
from wtheta.io.positions import find_positions
from wtheta.io.source import Source
from wtheta.io.table import Table
from wtheta.io.text import read_numbers
from wtheta.sphere.frames import Frame
from wtheta.survey import Footprint
from wtheta.survey.angles import DEG_PER_UNIT
from wtheta.survey.polygon import polygon_footprint

MAX_VERTICES = 100_000


def read_outline(source: Source, table: Table | None) -> Footprint:
    """Read a table's positions, or with no `table` two plain columns: longitude, then latitude."""
    options = source.options
    if table is None:
        lon, lat = read_numbers(source.path).T[-2:] * DEG_PER_UNIT[options.get("unit", "deg")]
        if lon.max() > 720:
            raise InputError(
                f"{source.path} has two columns, and the first holds no longitudes of a polygon. "
                "If they are pixels and fractions, add the header 'PIXEL FRACGOOD'."
            )
        frame = cast(Frame | None, options.get("frame"))
    else:
        columns, scales, frame = find_positions(table, source)
        blocks = [np.ma.vstack(block).astype(float) for block in table.scalar_blocks(columns)]
        joined = np.ma.hstack([np.empty((2, 0)), *blocks]).filled(np.nan)
        lon, lat = joined * np.array(scales)[:, None]
    if lon.size > MAX_VERTICES:
        raise InputError(
            f"{source.path} has {lon.size:,} positions, and a polygon at most {MAX_VERTICES:,}. "
            "If they are random points, give them as randoms."
        )
    nside = int(options["nside"]) if "nside" in options else None
    return polygon_footprint(
        lon, lat, nside=nside, edges=options.get("edges"), frame=frame, name=source.name
    )
