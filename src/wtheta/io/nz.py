"""Redshift distributions from a text table."""

from pathlib import Path

import numpy as np

from wtheta.arrays import Floats, name_rows
from wtheta.errors import InputError
from wtheta.io.text import read_numbers
from wtheta.survey import RedshiftDistribution

# Of a cell's width. It allows for edges that were rounded when they were saved.
_EDGE_TOLERANCE = 0.02
# With fewer rows, it matters whether the end rows are cells or corners.
_FEW_ROWS = 10


def read_nz(path: str | Path) -> list[RedshiftDistribution]:
    """Read dN/dz, one column per redshift bin, after ``z``, ``low high`` or ``low mid high``.

    Each row is a cell, and ``z`` is its centre. The curve runs straight from centre to centre,
    and level from the end cells' centres to their outer edges.
    """
    table = read_numbers(Path(path))
    if table.shape[1] < 2:
        raise InputError(f"{path} has one column. Give z, then one n(z) per redshift bin.")
    if (bad := np.count_nonzero(~np.isfinite(table), axis=1) > 0).any():
        raise InputError(f"{path} has entries that are not numbers in {name_rows(bad)}. Fill them.")
    if table[0, 0] > table[-1, 0]:
        table = table[::-1]
    z, densities = _redshifts_and_densities(table, path)
    nzs = []
    for index, density in enumerate(densities.T):
        try:
            nzs.append(RedshiftDistribution(z, density))
        except InputError as error:
            raise InputError(f"{path}, redshift bin {index}: {error}") from error
    return nzs


def _redshifts_and_densities(table: Floats, path: str | Path) -> tuple[Floats, Floats]:
    low = table[:, 0]
    if upper := _upper_edge_column(table):
        high, densities = table[:, upper], table[:, upper + 1 :]
        z, start, end = (low + high) / 2, low[0], high[-1]
    else:
        z, densities = low.astype(np.float64), table[:, 1:]
        if z.size < 2 or (z.size < _FEW_ROWS and densities[[0, -1]].any()):
            raise InputError(
                f"{path} has few rows and does not fall to zero at both ends, so its extent is "
                "unclear. Give each row's lower and upper redshift, or add rows of zeros."
            )
        start, end = max(z[0] - (z[1] - z[0]) / 2, 0), z[-1] + (z[-1] - z[-2]) / 2
    below = int(start < z[0])
    padded = np.pad(densities, [(below, 1), (0, 0)], mode="edge")
    return np.concatenate([[start] * below, z, [end]]), padded


def _upper_edge_column(table: Floats) -> int | None:
    """The column in which each row holds the next row's first redshift, if there is one."""
    low, n_columns = table[:, 0], table.shape[1]
    for column in (2, 1):
        if column + 1 >= n_columns:
            continue
        width = table[:, column] - low
        tolerance = _EDGE_TOLERANCE * width
        touching = np.all(np.abs(table[:-1, column] - low[1:]) <= tolerance[:-1])
        # One row has no neighbour to touch, so only its centre can show that it has three edges.
        centred = column == 1 or low.size > 1 or abs(table[0, 1] - low - width / 2) <= tolerance
        if np.all(width > 0) and touching and centred:
            return column
    return None
