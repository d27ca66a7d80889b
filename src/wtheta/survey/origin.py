"""Where in its files each object of a catalog came from."""

from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Ints

_ROWS_NAMED = 5


@dataclass(frozen=True, eq=False)
class Origin:
    """`files` holds each file's name and number of rows, in the order of reading.

    `rows` gives each object's row, counted from 0 through all files. It is None if the catalog
    holds every row, in order.
    """

    files: tuple[tuple[str, int], ...]
    rows: Ints | None = None

    @property
    def length(self) -> int:
        return sum(length for _, length in self.files)

    def describe(self, objects: Ints) -> str:
        """The rows of some objects for a message, counted from 1 in the first one's file."""
        rows = objects if self.rows is None else self.rows[objects]
        ends = np.cumsum([length for _, length in self.files])
        file = int(np.searchsorted(ends, rows[0], side="right"))
        name, length = self.files[file]
        own = rows[:_ROWS_NAMED] - (ends[file] - length)
        own = own[(own >= 0) & (own < length)] + 1
        text = f"row{'s' if own.size > 1 else ''} {', '.join(map(str, own))}"
        text += f" of {name}" if len(self.files) > 1 else ""
        return text + (f" and {rows.size - own.size:,} more" if rows.size > own.size else "")
