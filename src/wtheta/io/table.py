"""Named columns in a file of any format, read in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wtheta.errors import InputError
from wtheta.io.source import suggestion

# One array for each column asked for, rows first. It is a masked array where entries are null.
Block = list[NDArray[Any]]

# Small enough to stay in cache between the read and the passes over it.
BLOCK_BYTES = 2**20
# For formats that store columns apart.
BLOCK_ROWS = 2**16
_NAMES_LISTED = 60


class Table(ABC):
    """What catalogs and maps need of a format. Columns are given by their index in `names`."""

    path: Path
    names: Sequence[str]
    units: Sequence[str]
    header: Mapping[str, Any]

    @abstractmethod
    def blocks(self, columns: Sequence[int], *, as_stored: Collection[int] = ()) -> Iterator[Block]:
        """Successive rows, in any byte order.

        A format with no types gives floats, or integers and strings too for columns `as_stored`.
        """

    def scalar_blocks(
        self, columns: Sequence[int], *, as_stored: Collection[int] = ()
    ) -> Iterator[Block]:
        """Native copies of blocks with one value a row: a number, unless `as_stored`."""
        for block in self.blocks(columns, as_stored=as_stored):
            for column, values in zip(columns, block, strict=True):
                if column not in as_stored:
                    self.check_numeric(column, values)
                if values.size != len(values):
                    raise InputError(
                        f"{self.path}: column {self.names[column]} is a vector of "
                        f"{values[0].size} values a row. Choose a column with one, or save the "
                        "element you need as its own column."
                    )
            yield [values.astype(values.dtype.newbyteorder("=")).reshape(-1) for values in block]

    def find(self, name: str) -> int | None:
        """The column of this name, in any case unless the case tells two columns apart."""
        found = [i for i, own in enumerate(self.names) if own == name] or [
            i for i, own in enumerate(self.names) if own.lower() == name.lower()
        ]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named {name}. Rename them.")
        return found[0] if found else None

    def index(self, name: str) -> int:
        """The column of this name, which must exist."""
        if (found := self.find(name)) is None:
            raise InputError(
                f"{self.path} has no column {name!r}.{suggestion(name, self.names)} "
                f"Choose among {self.listing()}."
            )
        return found

    def listing(self) -> str:
        """The columns' names, for messages."""
        return _listing(self.names)

    def check_numeric(self, column: int, values: NDArray[Any]) -> None:
        """Refuse a block of anything but real numbers."""
        if values.dtype.kind not in "biuf":
            raise InputError(
                f"{self.path}: column {self.names[column]} does not hold numbers. "
                "Choose another column, or save this one as decimal numbers."
            )


class ArrayTable(Table):
    """An array, which may be memory-mapped: records, one value a row, or numbered columns.

    The rows of numbered columns run along the longer axis.
    """

    def __init__(
        self, path: Path, array: NDArray[Any], header: Mapping[str, Any], *, by_number: bool = False
    ) -> None:
        self.path, self.header, array = path, header, np.asarray(array)
        if array.ndim == 2 and by_number:
            self._columns = list(array.T if array.shape[0] >= array.shape[1] else array)
            self.names = numbered(len(self._columns))
        elif array.ndim == 1:
            self._columns = [array[name] for name in array.dtype.names or ()] or [array]
            self.names = array.dtype.names or ["VALUE"]
        else:
            raise InputError(
                f"{path} holds an array of shape {array.shape}. Save one value a HEALPix pixel, or "
                f"a table with named columns. If it is a catalog, count its columns from 1, as in "
                f"{path},lon=1,lat=2."
            )
        self.units = [""] * len(self.names)

    def blocks(self, columns: Sequence[int], *, as_stored: Collection[int] = ()) -> Iterator[Block]:
        for start in range(0, len(self._columns[columns[0]]), BLOCK_ROWS):
            yield [self._columns[i][start : start + BLOCK_ROWS] for i in columns]


def asks_by_number(expected: Collection[str]) -> bool:
    """Whether the user counts the columns of a file that may not name them."""
    return any(map(str.isdecimal, expected))


def numbered(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]


def choose_table(
    path: Path, tables: Mapping[str, Sequence[str]], expected: Collection[str], wanted: str | None
) -> str:
    """Of a file's tables with their columns: the wanted one, or the one with expected columns."""
    if wanted:
        found = [name for name in tables if name.lower() == wanted.lower()]
        if not found:
            raise InputError(
                f"{path} has no table {wanted!r}.{suggestion(wanted, tables)} "
                f"Choose among {_listing(list(tables))}."
            )
        return wanted if wanted in found else found[0]
    scores = {
        name: min(2, sum(column.lower() in expected for column in columns))
        for name, columns in tables.items()
    }
    best = max(scores.values())
    likely = [name for name, score in scores.items() if score == best]
    if len(likely) > 1:
        raise InputError(
            f"{path} has several tables that could be meant: {_listing(likely)}. "
            f"Name one, as {path},table={likely[0]}."
        )
    return likely[0]


def damaged(path: Path, kind: str) -> InputError:
    return InputError(f"{path} is cut short or is not valid {kind}. Write or copy it again.")


def _listing(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")
