"""FITS tables. astropy reads the headers, and the rows stream through one small buffer."""

import logging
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
from wtheta.io.table import BLOCK_BYTES, ArrayTable, Block, Table

logger = logging.getLogger(__name__)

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
                raise _damaged(self.path)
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
def open_fits_table(path: Path, expected: Collection[str]) -> Iterator[Table]:
    """The first table with an expected column, or else the first table or image."""
    with path.open("rb") as file:
        try:
            # Cards that bend the standard do no harm, and missing data is refused when it is read.
            with warnings.catch_warnings(action="ignore", category=AstropyWarning):
                table = _choose(path, fits.open(file, lazy_load_hdus=False), expected)
        except InputError:
            raise
        except (OSError, ValueError, TypeError, KeyError, fits.VerifyError) as error:
            raise _damaged(path) from error
        yield table


def _choose(path: Path, hdus: Any, expected: Collection[str]) -> Table:
    primary = hdus[0].header
    if primary.get("PIXTYPE") == "HEALSPARSE":
        from wtheta.io.sparse import read_healsparse

        return read_healsparse(path)
    tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
    likely = [hdu for hdu in tables if any(n.lower() in expected for n in hdu.columns.names)]
    if tables := likely or tables:
        if len(tables) > 1:
            logger.warning(
                "%s has %d tables. Reading extension %d.", path, len(tables), hdus.index(tables[0])
            )
        return FitsTable(path, tables[0], primary)
    for hdu in hdus:
        if hdu.is_image and hdu.size:
            return ArrayTable(path, hdu.data, ChainMap(dict(hdu.header), dict(primary)))
    raise InputError(f"{path} holds no table. If it was cut short, write or copy it again.")


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is cut short or is not valid FITS. Write or copy it again.")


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
