"""Catalogs of galaxies or randoms, whole or in chunks."""

import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wtheta.errors import InputError
from wtheta.io.binning import split_bins
from wtheta.io.catalogscan import BIN_KEYS, Scan, Selection, open_catalog
from wtheta.io.fileset import data_files
from wtheta.io.source import CATALOG_KEYS, Source, SourceLike, parse_source
from wtheta.survey import Catalog

_WRITTEN_NAMES = {"equatorial": ("RA", "DEC"), "galactic": ("GLON", "GLAT"), None: ("LON", "LAT")}


def column_names(source: SourceLike) -> list[str]:
    """The names of the columns in a catalog's first file."""
    parsed = _parse(source)
    with open_catalog(parsed, data_files(parsed)[0]) as table:
        return [name for name in table.names if name]


def read_catalog(source: SourceLike, *, weight: str | None = None) -> Catalog:
    """Read the positions, and the weights and redshifts if their columns are named."""
    (catalog,) = iter_catalog(source, weight=weight, rows=sys.maxsize)
    return catalog


def read_catalogs(
    sources: Sequence[SourceLike], *, weight: str | Sequence[str | None] | None = None
) -> list[Catalog]:
    """One catalog for each redshift bin of each source. Bins of the same files share one reading.

    `weight` is one column for all, or one for each source.
    """
    weights = [weight] * len(sources) if weight is None or isinstance(weight, str) else weight
    selections = [
        Selection(each, column)
        for source, column in zip(sources, weights, strict=True)
        for each in split_bins(_parse(source))
    ]
    groups = defaultdict(list)
    for index, selection in enumerate(selections):
        shared = {item for item in selection.source.options.items() if item[0] not in BIN_KEYS}
        groups[selection.source.path, frozenset(shared)].append(index)
    catalogs = {}
    for indices in groups.values():
        scan = Scan([selections[index] for index in indices])
        deque(scan, maxlen=0)
        for index in indices:
            catalogs[index] = selections[index].take(scan, sys.maxsize)
            selections[index].confirm()
    return [cast(Catalog, catalogs[index]) for index in range(len(selections))]


def iter_catalog(
    source: SourceLike, *, weight: str | None = None, rows: int = 2**20
) -> Iterator[Catalog]:
    """Read `rows` objects at a time, in the input's order.

    A chunk whose weights are all zero counts for nothing, and is passed over. A chunk's
    `input_length` counts the rows read so far.
    """
    if rows < 1:
        raise InputError(f"A chunk has {rows} rows. Give 1 or more.")
    selection = Selection(_parse(source), weight)
    scan = Scan([selection])
    for _ in scan:
        while selection.count >= rows:
            if chunk := selection.take(scan, rows):
                yield chunk
    if chunk := selection.take(scan, rows):
        yield chunk
    selection.confirm()


def write_catalog(
    path: str | Path, catalog: Catalog, extra_columns: Mapping[str, ArrayLike] | None = None
) -> None:
    """Write a FITS table: positions under names that give their frame, WEIGHT, then the extras."""
    from wtheta.io.fitstable import format_cards, write_fits_table

    lon, lat = _WRITTEN_NAMES[catalog.frame]
    columns: dict[str, NDArray[Any]] = {lon: catalog.lon_deg, lat: catalog.lat_deg}
    if catalog.weights is not None:
        columns["WEIGHT"] = catalog.weights
    for name, values in (extra_columns or {}).items():
        if name.upper() in map(str.upper, columns):
            raise InputError(f"{path} would have two columns named {name}. Rename the extra one.")
        columns[name] = np.asarray(values)
        if columns[name].shape[:1] != (len(catalog),):
            raise InputError(
                f"{path}: column {name} has shape {columns[name].shape}. "
                f"Give one value for each of the {len(catalog):,} objects."
            )
    write_fits_table(Path(path), columns, format_cards("catalog"), {lon: "deg", lat: "deg"})


def _parse(source: SourceLike) -> Source:
    parsed = parse_source(source, CATALOG_KEYS)
    if parsed.column:
        raise InputError(
            f"{parsed.name}: a catalog takes no :COLUMN. Name its positions as "
            f"{parsed.path},lon=COLUMN,lat=COLUMN, and its weights with the weight option."
        )
    return parsed
