"""Which reader a file needs."""

import importlib.util
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from wtheta.errors import InputError
from wtheta.io.source import reading
from wtheta.io.table import ArrayTable, Table, asks_by_number
from wtheta.io.text import TextTable

# Each format's first bytes, and the suffixes that name it where those are compressed or damaged.
_SIGNS = {
    "FITS": (b"SIMPLE  =", {".fits", ".fit", ".fts", ".fz", ".hsp", ".hs"}),
    "Parquet": (b"PAR1", {".parquet", ".parq", ".pq"}),
    "HDF5": (b"\x89HDF", {".hdf5", ".h5", ".hdf"}),
    "NumPy": (b"\x93NUMPY", {".npy"}),
    "zip": (b"PK\x03\x04", {".npz", ".xlsx", ".zip"}),
}
_PACKAGES = {"Parquet": "pyarrow", "HDF5": "h5py"}


def file_format(path: Path) -> str:
    """One of FITS, Parquet, HDF5, NumPy, zip and text."""
    if path.is_dir():
        raise InputError(
            f"{path} is a directory. Name its files with a pattern in quotes, such as "
            f"'{path}/*.fits', or '{path}/**/*.parquet' for those in its subfolders too."
        )
    with reading(path), path.open("rb") as file:
        start = file.read(9)
    if not start:
        raise InputError(f"{path} is empty. Write or copy it again.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    found = [kind for kind, (magic, _) in _SIGNS.items() if start.startswith(magic)]
    found += [kind for kind, (_, suffixes) in _SIGNS.items() if suffix in suffixes]
    return found[0] if found else "text"


@contextmanager
def open_table(
    path: Path, expected: Collection[str] = (), wanted: str | None = None
) -> Iterator[Table]:
    """Open a file of any format. `wanted` names one of the tables in a FITS or HDF5 file.

    `expected` holds likely column names, in lower case. They pick the table where none is wanted,
    and the header among a text file's first lines.
    """
    with reading(path), _opened(path, expected, wanted) as table:
        yield table


def _opened(
    path: Path, expected: Collection[str], wanted: str | None
) -> AbstractContextManager[Table]:
    kind = file_format(path)
    if kind in _PACKAGES and importlib.util.find_spec(_PACKAGES[kind]) is None:
        raise InputError(
            f"{path} is in the {kind} format, which needs {_PACKAGES[kind]}. "
            "Install it with: pip install 'wtheta[catalogs]'"
        )
    if kind == "FITS":
        from wtheta.io.fitstable import open_fits_table

        return open_fits_table(path, expected, wanted)
    if kind == "HDF5":
        from wtheta.io.hdf5 import open_hdf5_table

        return open_hdf5_table(path, expected, wanted)
    if wanted:
        raise InputError(f"{path} holds one table. Leave out ,table={wanted}.")
    if kind == "Parquet":
        from wtheta.io.parquet import open_parquet_table

        return open_parquet_table(path)
    if kind == "zip":
        raise InputError(f"{path} is a zip archive or a workbook. Save it as FITS, .npy or CSV.")
    return nullcontext((_npy_table if kind == "NumPy" else TextTable)(path, expected))


def _npy_table(path: Path, expected: Collection[str]) -> Table:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise InputError(
            f"{path} is cut short or holds Python objects ({error}). Save it again as numbers."
        ) from error
    return ArrayTable(path, array, {}, by_number=asks_by_number(expected))
