"""A table of results as ECSV, which astropy, pandas and TOPCAT read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wtheta.io.atomic import atomic_file


def write_rows(
    path: Path, rows: Sequence[Mapping[str, object]], format_name: str, description: str
) -> None:
    """Every row has the same keys, which name the columns. A missing number is NaN."""
    from astropy.table import Table

    meta = {"format": format_name, "format_version": 1, "description": description}
    with atomic_file(path) as draft:
        Table(rows=[dict(row) for row in rows], meta=meta).write(draft, format="ascii.ecsv")
