"""FITS tables. astropy reads the headers, and the rows stream through one small buffer."""

import warnings
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from wtheta.errors import InputError
from wtheta.io.atomic import atomic_file
from wtheta.io.table import BLOCK_BYTES, ArrayTable, Block, Table, choose_table, damaged

FORMAT_VERSION = 1


class FitsTable(Table):
    """A binary or ASCII table. `header` falls back on the primary header."""

    def __init__(self, path: Path, hdu: Any, primary: Any) -> None:
        self.path, self._hdu = path, hdu
        self.header = ChainMap(dict(hdu.header), dict(primary))
        self.names = hdu.columns.names
        self.units = [column.unit or "" for column in hdu.columns]
        self._ascii_rows = hdu.data if isinstance(hdu, fits.TableHDU) else None

    def blocks(self, columns: Sequence[int], *, as_stored: Collection[int] = ()) -> Iterator[Block]:
        if self._ascii_rows is not None:
            yield [np.array(self._ascii_rows.field(i)) for i in columns]
            return
        described = [self._hdu.columns[i] for i in columns]
        for column in described:
            if column.format.format in "PQX":
                raise InputError(
                    f"{self.path}: column {column.name} holds bits or arrays of varying length. "
                    "Choose a column of numbers."
                )
        dtype = self._hdu.columns.dtype.newbyteorder(">")
        count, step = self.header["NAXIS2"], max(1, BLOCK_BYTES // dtype.itemsize)
        place = self._hdu.fileinfo()
        for start in range(0, count, step):
            place["file"].seek(place["datLoc"] + start * dtype.itemsize)
            size = min(step, count - start) * dtype.itemsize
            if len(raw := place["file"].read(size)) < size:
                raise damaged(self.path, "FITS")
            rows = np.frombuffer(raw, dtype)
            yield [_physical(rows[column.name], column) for column in described]


def _physical(stored: NDArray[Any], column: Any) -> NDArray[Any]:
    """Apply TSCAL, TZERO and TNULL, as the FITS standard defines them."""
    if column.format.format == "A":
        return np.char.rstrip(np.char.decode(stored, "ascii", "replace"))
    values, null = stored, None
    scale, zero = column.bscale or 1, column.bzero or 0
    if column.format.format == "L":
        values, null = stored == ord("T"), stored == 0
    elif stored.dtype.kind in "iu" and column.null is not None:
        null = stored == column.null
    if scale == 1 and stored.dtype.kind == "i" and zero == 2 ** (8 * stored.itemsize - 1):
        unsigned = np.dtype(f"u{stored.itemsize}")
        values = stored.astype(unsigned) ^ unsigned.type(zero)
    elif (scale, zero) != (1, 0):
        values = stored.astype(np.float64) * scale + zero
    return np.ma.array(values, mask=null) if null is not None and null.any() else values


@contextmanager
def open_fits_table(path: Path, expected: Collection[str], wanted: str | None) -> Iterator[Table]:
    """The table with this name or extension number, or the expected one, or else an image."""
    with path.open("rb") as file:
        try:
            # Cards that bend the standard do no harm, and missing data is refused when it is read.
            with warnings.catch_warnings(action="ignore", category=AstropyWarning):
                table = _choose(path, fits.open(file, lazy_load_hdus=False), expected, wanted)
        except InputError:
            raise
        except (OSError, ValueError, TypeError, KeyError, fits.VerifyError) as error:
            raise damaged(path, "FITS") from error
        yield table


def _choose(path: Path, hdus: Any, expected: Collection[str], wanted: str | None) -> Table:
    primary = hdus[0].header
    if primary.get("PIXTYPE") == "HEALSPARSE":
        from wtheta.io.sparse import read_healsparse

        return read_healsparse(path)
    if tables := _tables(hdus, by_number=bool(wanted and wanted.isdecimal())):
        # Beside a map there may be tables of beams or the like.
        maps = {name: hdu for name, hdu in tables.items() if "ORDERING" in hdu.header}
        tables = maps if maps and not wanted else tables
        columns = {name: hdu.columns.names for name, hdu in tables.items()}
        return FitsTable(path, tables[choose_table(path, columns, expected, wanted)], primary)
    for hdu in hdus:
        if hdu.is_image and hdu.size:
            return ArrayTable(path, hdu.data, ChainMap(dict(hdu.header), dict(primary)))
    raise InputError(f"{path} holds no table. If it was cut short, write or copy it again.")


def _tables(hdus: Any, *, by_number: bool) -> dict[str, Any]:
    """The tables under their names, or their extension numbers where names do not tell."""
    names = [hdu.name for hdu in hdus]
    return {
        hdu.name if hdu.name and names.count(hdu.name) == 1 and not by_number else str(number): hdu
        for number, hdu in enumerate(hdus)
        if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
    }


def format_cards(kind: str) -> dict[str, Any]:
    """The cards that name the format of a file that we write."""
    return {"WTFORMAT": f"wtheta-{kind}", "WTVERS": FORMAT_VERSION}


def write_fits_table(
    path: Path,
    columns: Mapping[str, NDArray[Any]],
    cards: Mapping[str, Any],
    units: Mapping[str, str] | None = None,
) -> None:
    """Write columns of equal length as one binary table."""
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    rows = np.empty(len(next(iter(columns.values()))), dtype)
    for name, values in columns.items():
        rows[name] = values
    hdu = fits.BinTableHDU.from_columns(rows)
    for name, unit in (units or {}).items():
        hdu.columns[name].unit = unit
    hdu.header.update(cards)
    with atomic_file(path) as draft:
        hdu.writeto(draft)
