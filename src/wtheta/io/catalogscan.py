"""One pass over a catalog's files, which serves any number of its redshift bins."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wtheta.arrays import Floats, Ints
from wtheta.errors import InputError
from wtheta.io.binning import Interval, Label, row_rules
from wtheta.io.fileset import data_files
from wtheta.io.formats import open_table
from wtheta.io.positions import POSITION_NAMES, find_positions
from wtheta.io.source import Source
from wtheta.io.table import Table
from wtheta.sphere.frames import Frame
from wtheta.survey import Catalog
from wtheta.survey.origin import Origin

logger = logging.getLogger(__name__)

# The keys that do not change which table and positions are read.
BIN_KEYS = ("z", "zerr", "bin", "label")


@dataclass
class Selection:
    """The rows of one redshift bin that have been read and not yet taken."""

    source: Source
    weight: str | None
    count: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        options = self.source.options
        if "zerr" in options and "z" not in options:
            raise InputError(f"{self.source} names redshift errors only. Add ,z=COLUMN.")
        named = {"weights": self.weight, "redshift": options.get("z")}
        named["redshift_error"] = options.get("zerr")
        self.columns = {key: name for key, name in named.items() if name is not None}
        self.rules = row_rules(self.source)
        self._parts: dict[str, list[NDArray[Any]]] = {
            key: [] for key in ("lon_deg", "lat_deg", *self.columns)
        }
        self._rows: list[Ints] = []
        self._taken, self._any_weight = 0, False

    def add(self, lon: Floats, lat: Floats, named: dict[str, NDArray[Any]], first: int) -> None:
        """Keep the chosen rows of a block that starts at row `first` of the input."""
        chosen: Ints | slice = slice(None)
        if self.rules:
            held = [rule.holds(named[rule.column]) for rule in self.rules]
            chosen = np.flatnonzero(np.logical_and.reduce(held))
            self._rows.append(chosen + first)
        block = [lon, lat, *(named[name] for name in self.columns.values())]
        for parts, values in zip(self._parts.values(), block, strict=True):
            parts.append(values[chosen])
        self.count += self._parts["lon_deg"][-1].size

    def take(self, scan: Scan, most: int) -> Catalog | None:
        """Up to `most` of the rows held, or None if none of them has any weight."""
        count = min(most, self.count)
        if not count:
            return None
        columns: dict[str, Any] = {
            key: _first(parts, count, np.float64) for key, parts in self._parts.items()
        }
        origin = Origin(tuple(scan.files), _first(self._rows, count, int) if self.rules else None)
        if not self.rules and count < origin.length:
            origin = Origin(origin.files, np.arange(self._taken, self._taken + count))
        self._taken, self.count = self._taken + count, self.count - count
        if "weights" in columns and not columns["weights"].any():
            return None
        self._any_weight = True
        return Catalog(**columns, frame=scan.frame, name=self.source.name, origin=origin)

    def confirm(self) -> None:
        """Once all is taken, refuse a bin with nothing in it."""
        if not self._taken:
            found = "".join(rule.found() for rule in self.rules)
            remedy = "Check the bin." if found else "Give a catalog with objects in it."
            raise InputError(f"{self.source.name} has no rows.{found} {remedy}")
        if not self._any_weight:
            raise InputError(
                f"{self.source.name}: every weight is zero. Check the column {self.weight}."
            )


class Scan:
    """Iterating reads one block at a time into selections that differ only in `BIN_KEYS`."""

    def __init__(self, selections: Sequence[Selection]) -> None:
        self.files: list[tuple[str, int]] = []
        self.frame: Frame | None = None
        self._selections, self._source = selections, selections[0].source
        rules = [rule for each in selections for rule in each.rules]
        self._numbers = {name for each in selections for name in each.columns.values()}
        self._numbers |= {rule.column for rule in rules if isinstance(rule, Interval)}
        self._labels = {rule.column for rule in rules if isinstance(rule, Label)}
        self._length = 0

    def __iter__(self) -> Iterator[None]:
        starts: dict[tuple[int, bytes], Path] = {}
        for path in data_files(self._source):
            start = b""
            with open_catalog(self._source, path) as table:
                for lon, lat in self._read(table):
                    start = start or np.array([lon[:1], lat[:1]], np.float32).tobytes()
                    yield
            if start and (twin := starts.setdefault((self.files[-1][1], start), path)) != path:
                raise InputError(
                    f"{twin} and {path} have the same length and first position, so their objects "
                    "would count twice. Choose a pattern that leaves one of them out."
                )
        if len(self.files) > 1:
            logger.info(f"{self._source.path}: {self._length:,} rows in {len(self.files)} files.")

    def _read(self, table: Table) -> Iterator[tuple[Floats, Floats]]:
        positions, scales, frame = find_positions(table, self._source)
        if self.files and frame != self.frame:
            raise InputError(
                f"The positions in {self.files[0][0]} and {table.path} are of different frames. "
                "Give every file the same position columns."
            )
        self.frame, before = frame, self._length
        self.files.append((str(table.path), 0))
        named = {name: table.index(name) for name in sorted(self._numbers | self._labels)}
        columns = [*positions, *named.values()]
        words = {named[name] for name in self._labels - self._numbers}
        for block in table.scalar_blocks(columns, as_stored=words):
            lon, lat = (
                values if scale == 1 else values.astype(np.float64) * scale
                for values, scale in zip(block, scales, strict=False)
            )
            for selection in self._selections:
                selection.add(lon, lat, dict(zip(named, block[2:], strict=True)), self._length)
            self._length += lon.size
            self.files[-1] = (str(table.path), self._length - before)
            yield lon, lat


def open_catalog(
    source: Source, path: Path, names: Collection[str] = ()
) -> AbstractContextManager[Table]:
    """The table in one of a source's files that has its positions, or the columns `names`."""
    given = [source.options[key] for key in ("lon", "lat") if key in source.options]
    expected = {name.lower() for name in (*given, *names)}
    expected |= POSITION_NAMES if len(given) < 2 else set()
    return open_table(path, expected, source.options.get("table"))


def _first(parts: list[NDArray[Any]], count: int, dtype: type) -> NDArray[Any]:
    """Move the first `count` entries out of `parts`, into one read-only array. Nulls are NaN."""
    joined: NDArray[Any] = np.empty(count, dtype)
    parts.reverse()
    done = 0
    while done < count:
        part = parts.pop()
        if part.size > count - done:
            part, rest = part[: count - done], part[count - done :]
            parts.append(rest)
        joined[done : done + part.size] = part
        if np.ma.is_masked(part):
            joined[done : done + part.size][np.ma.getmaskarray(part)] = np.nan
        done += part.size
    parts.reverse()
    joined.flags.writeable = False
    return joined
