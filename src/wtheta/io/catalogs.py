"""Catalogs of galaxies or randoms, whole or in chunks."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wtheta.errors import InputError
from wtheta.io.formats import open_table
from wtheta.io.positions import POSITION_NAMES, find_positions
from wtheta.io.source import CATALOG_KEYS, Source, SourceLike, parse_source
from wtheta.io.table import Block, Table
from wtheta.survey import Catalog

_WRITTEN_NAMES = {"equatorial": ("RA", "DEC"), "galactic": ("GLON", "GLAT"), None: ("LON", "LAT")}


def column_names(source: SourceLike) -> list[str]:
    """The names of a catalog's columns."""
    with open_table(_parse(source).path, POSITION_NAMES) as table:
        return [name for name in table.names if name]


def read_columns(source: SourceLike, names: Iterable[str]) -> dict[str, NDArray[Any]]:
    """Read columns, named in any case, with their stored types. The keys are `names` as given."""
    names = list(names)
    expected = POSITION_NAMES | {name.lower() for name in names}
    with open_table(_parse(source).path, expected) as table:
        blocks = _checked_blocks(table, [table.index(name) for name in names], as_stored=True)
        return dict(zip(names, next(_chunks(blocks, sys.maxsize)), strict=True)) if names else {}


def read_catalog(source: SourceLike, *, weight: str | None = None) -> Catalog:
    """Read the positions, and the weights if their column is named."""
    (catalog,) = iter_catalog(source, weight=weight, rows=sys.maxsize)
    return catalog


def iter_catalog(
    source: SourceLike, *, weight: str | None = None, rows: int = 2**20
) -> Iterator[Catalog]:
    """Read `rows` objects at a time, in the file's order.

    A chunk whose weights are all zero counts for nothing, and is passed over.
    """
    if rows < 1:
        raise InputError(f"A chunk has {rows} rows. Give 1 or more.")
    parsed = _parse(source)
    named = {parsed.options.get(key, "").lower() for key in ("lon", "lat")} - {""}
    with open_table(parsed.path, POSITION_NAMES | named) as table:
        columns, scales, frame = find_positions(table, parsed)
        if weight is not None:
            columns = [*columns, table.index(weight)]
        any_weight = False
        for number, (lon, lat, *rest) in enumerate(_chunks(_checked_blocks(table, columns), rows)):
            weighted = not rest or rest[0].any()
            lon, lat = _degrees(lon, scales[0]), _degrees(lat, scales[1])
            try:
                chunk = Catalog(
                    lon, lat, rest[0] if rest and weighted else None, frame, parsed.name
                )
            except InputError as error:
                raise _renumbered(error, number * rows) from None
            if weighted:
                any_weight = True
                yield chunk
    if not any_weight:
        raise InputError(f"{parsed.name}: every weight is zero. Check the column {weight}.")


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


def _checked_blocks(
    table: Table, columns: Sequence[int], *, as_stored: bool = False
) -> Iterator[Block]:
    """Native copies of blocks with one value a row, none of them null."""
    done = 0
    for block in table.blocks(columns, as_stored=as_stored):
        for column, values in zip(columns, block, strict=True):
            where = f"{table.path}: column {table.names[column]}"
            if not as_stored:
                table.check_numeric(column, values)
            if values.size != len(values):
                raise InputError(
                    f"{where} is a vector of {values[0].size} values a row. "
                    "Choose a column with one, or save the element you need as its own column."
                )
            if np.ma.is_masked(values):
                row = done + np.ma.getmaskarray(values).argmax() + 1
                raise InputError(f"{where} is null in row {row}. Fill or remove such rows.")
        done += len(block[0])
        yield [values.astype(values.dtype.newbyteorder("=")).reshape(-1) for values in block]
    if not done:
        raise InputError(f"{table.path} has no rows. Give a catalog with objects in it.")


def _chunks(blocks: Iterable[Block], rows: int) -> Iterator[Block]:
    """Regroup blocks into chunks of `rows` rows, and a last one with the rest."""
    held: list[Block] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block[0])
        if count >= rows:
            joined = _joined(held)
            for start in range(0, count - rows + 1, rows):
                yield [values[start : start + rows] for values in joined]
            held, count = [[values[count - count % rows :] for values in joined]], count % rows
    if count:
        joined, held = _joined(held), []
        yield joined


def _joined(blocks: Sequence[Block]) -> Block:
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _degrees(values: NDArray[Any], deg_per_unit: float) -> NDArray[Any]:
    return values if deg_per_unit == 1 else values.astype(np.float64) * deg_per_unit


def _renumbered(error: InputError, rows_before: int) -> InputError:
    """A chunk's refusal, with the row numbers of the file."""

    def shifted(match: re.Match[str]) -> str:
        return match[1] + ", ".join(str(int(row) + rows_before) for row in match[2].split(", "))

    return InputError(re.sub(r"(.* in rows? )(\d+(?:, \d+)*)", shifted, str(error), count=1))
