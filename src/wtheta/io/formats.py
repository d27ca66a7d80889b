"""Which reader a file needs."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wtheta.errors import InputError
from wtheta.io.source import reading
from wtheta.io.table import ArrayTable, Table
from wtheta.io.text import TextTable

_FITS_SUFFIXES = {".fits", ".fit", ".fts", ".fz", ".hsp", ".hs"}
_NOT_READ = {b"PAR1": "a Parquet file", b"\x89HDF": "an HDF5 file", b"PK\x03\x04": "a zip archive"}


@contextmanager
def open_table(path: Path, expected: Collection[str] = ()) -> Iterator[Table]:
    """Open a FITS, .npy or text file.

    `expected` holds likely column names, in lower case. They pick the table among a FITS file's
    extensions, and the header among a text file's first lines.
    """
    with reading(path):
        with path.open("rb") as file:
            start = file.read(9)
        if not start:
            raise InputError(f"{path} is empty. Write or copy it again.")
        if kind := _NOT_READ.get(start[:4]):
            raise InputError(f"{path} is {kind}. Save it as FITS, .npy or text.")
        if (
            start == b"SIMPLE  ="
            or Path(path.name.lower().removesuffix(".gz")).suffix in _FITS_SUFFIXES
        ):
            from wtheta.io.fitstable import open_fits_table

            with open_fits_table(path, expected) as table:
                yield table
        elif start.startswith(b"\x93NUMPY"):
            yield _npy_table(path)
        else:
            yield TextTable(path, expected)


def _npy_table(path: Path) -> Table:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise InputError(
            f"{path} is cut short or holds Python objects ({error}). Save it again as numbers."
        ) from error
    return ArrayTable(path, array, {})
