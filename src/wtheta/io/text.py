"""Text tables: plain files of numbers, and named columns in CSV, ECSV or whitespace form."""

import gzip
import logging
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.io.source import reading
from wtheta.io.table import BLOCK_BYTES, Block, Table, asks_by_number, numbered
from wtheta.io.textlayout import INTEGER, Layout, is_number, is_row, layouts, split

logger = logging.getLogger(__name__)

_SAMPLE_ROWS = 60
_SPELLING = str.maketrans("dD\u2212", "ee-")


def read_numbers(path: str | Path) -> Floats:
    """Read a table of numbers, shape (rows, columns), past its comments, title and header.

    Empty margins are left out, and so is the unnamed column of row numbers that pandas writes.
    """
    path = Path(path)
    with reading(path):
        head = _head(path)
        found = _layouts(path, head)
        layout = next((one for one in found if _is_all_numbers(one)), found[0])
        for number, line in enumerate(head[: layout.start], 1):
            if is_row(line) and any(map(is_number, split(line, layout.separator))):
                logger.warning("%s: line %d is taken as a title: %s", path, number, line.strip())
        names = layout.names or [""] * layout.width
        used = [i for i in range(layout.width) if names[i] or layout.entries(i)]
        columns = range(used[0], used[-1] + 1)
        kinds: dict[int, type] = {i: float if i in columns else str for i in range(layout.width)}
        parts = []
        for block in _blocks(path, layout, kinds):
            if any(block[i].any() for i in kinds if i not in columns):
                raise InputError(f"{path} has a column that is empty in its first rows. Fill it.")
            parts.append(np.column_stack([block[i] for i in columns]))
    numbers = np.concatenate(parts)
    has_index = any(names) and not names[used[0]] and np.all(np.diff(numbers[:, 0]) == 1)
    return numbers[:, 1:] if has_index else numbers


def names_of_two_columns(path: Path, expected: Collection[str]) -> Sequence[str] | None:
    """What may be the header of a file of two columns, or None if it has another number."""
    with reading(path):
        layout = _layouts(path, _head(path), expected)[0]
    used = [i for i in range(layout.width) if layout.entries(i)]
    return layout.names if len(used) == 2 else None


class TextTable(Table):
    """Columns named by a header line, which may be a comment."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        head = _head(path)
        found = _layouts(path, head, expected)
        layout = max(
            found, key=lambda one: (any(n.lower() in expected for n in one.names), bool(one.names))
        )
        if asks_by_number(expected) and not asks_by_number(set(layout.names) & set(expected)):
            layout = replace(
                layout, names=numbered(layout.width), units=layout.units or [""] * layout.width
            )
        if not layout.names:
            raise InputError(
                f"{path}: no line above line {layout.start + 1} names its {layout.width} columns. "
                "Add a header with one name for each, such as '# RA DEC', or count them from "
                f"1, as in {path},lon=1,lat=2."
            )
        self.path, self.header, self._layout = path, {}, layout
        self.names, self.units = layout.names, layout.units
        if head[0].startswith("# %ECSV"):
            from wtheta.io.tablemeta import units_and_cards

            yaml = [line[1:].rstrip() for line in head[1 : layout.start] if line.startswith("# ")]
            units, self.header = units_and_cards(path, yaml)
            self.units = [units.get(name, "") for name in self.names]

    def blocks(self, columns: Sequence[int], *, as_stored: Collection[int] = ()) -> Iterator[Block]:
        kinds = {i: _kind(self._layout.entries(i)) if i in as_stored else float for i in columns}
        for block in _blocks(self.path, self._layout, kinds):
            by_column = dict(zip(kinds, block, strict=True))
            yield [by_column[i] for i in columns]


def _open(path: Path) -> TextIO:
    opener: Any = gzip.open if path.suffix == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def _head(path: Path) -> list[str]:
    """The lines up to the end of the first rows."""
    lines, rows = [], 0
    with _open(path) as file:
        for line in file:
            if "\0" in line:
                raise InputError(f"{path} is not UTF-8 text. Save it as plain UTF-8 or ASCII text.")
            lines.append(line)
            if (rows := rows + is_row(line)) == _SAMPLE_ROWS:
                break
    return lines


def _layouts(path: Path, head: Sequence[str], expected: Collection[str] = ()) -> list[Layout]:
    if not (found := list(islice(layouts(head, expected), 3))):
        raise InputError(
            f"{path} has no rows of numbers. Give decimal numbers, separated by spaces, tabs, "
            "commas or semicolons."
        )
    return found


def _is_all_numbers(layout: Layout) -> bool:
    return all(
        len(row) == layout.width and all(map(is_number, filter(None, row))) for row in layout.sample
    )


def _kind(entries: Sequence[str]) -> type:
    if entries and all(map(INTEGER.fullmatch, entries)):
        return int
    return float if 2 * sum(map(is_number, entries)) >= len(entries) else str


def _blocks(path: Path, layout: Layout, kinds: dict[int, type]) -> Iterator[Block]:
    """The columns in `kinds`, each converted to its type. Every row is read or refused."""
    with _open(path) as file:
        done = sum(1 for _ in islice(file, layout.start))
        while lines := file.readlines(BLOCK_BYTES):
            block = _parse_regular(lines, layout, kinds)
            block = block or _parse_by_line(path, lines, done, layout, kinds)
            if len(block[0]):
                yield block
            done += len(lines)


def _parse_regular(lines: list[str], layout: Layout, kinds: dict[int, type]) -> Block | None:
    """Use NumPy's C parser, or return None if some line needs a closer look."""
    # Naming the unused columns too makes NumPy check the length of each row.
    codes: dict[type | None, str] = {float: "f8", int: "i8", str: "O", None: "U1"}
    dtype = np.dtype([("", codes[kinds.get(i)]) for i in range(layout.width)])
    with suppress(ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        rows = np.loadtxt(lines, dtype, delimiter=layout.separator, quotechar='"', ndmin=1)
        # An open quote would swallow the lines after it.
        if len(rows) == len(lines) or len(rows) == sum(map(is_row, lines)):
            columns = [rows[f"f{i}"] for i in kinds]
            return [np.char.strip(c.astype(str)) if c.dtype == object else c for c in columns]
    return None


def _parse_by_line(
    path: Path, lines: list[str], lines_before: int, layout: Layout, kinds: dict[int, type]
) -> Block:
    columns: dict[int, list[Any]] = {i: [] for i in kinds}
    for number, line in enumerate(lines, lines_before + 1):
        if not is_row(line):
            continue
        fields = split(line, layout.separator)
        filled = max((i + 1 for i, field in enumerate(fields) if field), default=0)
        if filled > layout.width or (len(fields) < layout.width and layout.entries(len(fields))):
            raise InputError(
                f"{path}: line {number} has {len(fields)} entries where other rows have "
                f"{layout.width}: {line.strip()[:60]!r}. Correct it, or start it with # if it is "
                "not data."
            )
        fields += [""] * (layout.width - len(fields))
        for i, kind in kinds.items():
            try:
                columns[i].append(_value(fields[i], kind))
            except ValueError:
                label = layout.names[i] if layout.names else i + 1
                raise InputError(
                    f"{path}: line {number}, column {label} {_fault(fields[i])}"
                ) from None
    return [np.array(values) for values in columns.values()]


def _value(field: str, kind: type) -> str | int | float:
    if kind is str:
        return field
    if kind is int and INTEGER.fullmatch(field):
        return int(field)
    if not is_number(field):
        raise ValueError(field)
    return float(field.translate(_SPELLING))


def _fault(field: str) -> str:
    if not field:
        return "is empty. Fill it or remove the row."
    if is_number(field):
        return f"holds {field!r}. Write numbers with a decimal point and no comma."
    return f"holds {field[:40]!r}. Give a decimal number, or start the line with # to skip it."
