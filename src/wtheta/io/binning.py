"""Which rows of a catalog belong to a redshift bin: the keys `bin` and `label`."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wtheta.arrays import Bools
from wtheta.errors import InputError
from wtheta.io.source import Source

_TRUTH = {"true": 1, "t": 1, "false": 0, "f": 0}
_LABELS_LISTED = 12


def split_bins(source: Source) -> list[Source]:
    """One source for each bin that the keys name."""
    sources = [source]
    if "bin" in source.options:
        column, *edges = _parts(source, "bin")
        _edges(source)
        sources = [_with(source, "bin", column, *pair) for pair in pairwise(edges)]
    if "label" in source.options:
        column, *labels = _parts(source, "label")
        if len(labels) > 1 and len(sources) > 1:
            raise InputError(f"{source}: both bin and label name several bins. Let one of them.")
        sources = [_with(each, "label", column, label) for each in sources for label in labels]
    return sources


@dataclass
class Interval:
    """The rows with low <= value < high."""

    column: str
    low: float
    high: float
    _least: float = np.inf
    _greatest: float = -np.inf

    def holds(self, values: NDArray[Any]) -> Bools:
        # NumPy rounds the edges to the column's precision, so a stored 0.7 is not below 0.7.
        chosen = np.ma.filled((values >= self.low) & (values < self.high), False)
        if not chosen.any():
            known = np.ma.compressed(values)
            self._least = float(np.fmin.reduce(known, initial=self._least, dtype=float))
            self._greatest = float(np.fmax.reduce(known, initial=self._greatest, dtype=float))
        return chosen

    def found(self) -> str:
        """What the column held in the blocks where no row was chosen."""
        if self._least > self._greatest:
            return ""
        return f" {self.column} runs from {self._least:g} to {self._greatest:g}."


@dataclass
class Label:
    """The rows whose entry is a given number, truth value or word, in capitals or not."""

    column: str
    label: str
    _seen: set[Any] = field(default_factory=set)

    def holds(self, values: NDArray[Any]) -> Bools:
        if values.dtype.kind == "U":
            word = self.label
            chosen = np.isin(values, list({word, word.lower(), word.upper(), word.title()}))
        else:
            chosen = np.ma.filled(values == _number(self.label), False)
        if not chosen.any() and len(self._seen) <= _LABELS_LISTED:
            self._seen.update(np.unique(np.ma.compressed(values))[: _LABELS_LISTED + 1].tolist())
        return chosen

    def found(self) -> str:
        """What the column held in the blocks where no row was chosen."""
        listed = ", ".join(sorted(map(str, self._seen))[:_LABELS_LISTED])
        more = " and others" if len(self._seen) > _LABELS_LISTED else ""
        return f" {self.column} holds {listed}{more}." if listed else ""


def row_rules(source: Source) -> list[Interval | Label]:
    """The rules that a row of a source with one bin must all meet."""
    if len(bins := split_bins(source)) > 1:
        raise InputError(
            f"{source} names {len(bins)} redshift bins where one is needed. Give each as a "
            f"catalog of its own, the first as {bins[0]}."
        )
    rules: list[Interval | Label] = []
    if "bin" in source.options:
        low, high = _edges(source)
        rules.append(Interval(_parts(source, "bin")[0], low, high))
    if "label" in source.options:
        column, label = _parts(source, "label")
        rules.append(Label(column, label))
    return rules


def _parts(source: Source, key: str) -> list[str]:
    parts = [part.strip() for part in source.options[key].split(":")]
    if len(parts) < (3 if key == "bin" else 2) or not all(parts):
        form = "COLUMN:LOW:HIGH" if key == "bin" else "COLUMN:VALUE"
        raise InputError(f"{source}: {key} is {source.options[key]!r}. Write {key}={form}.")
    return parts


def _edges(source: Source) -> list[float]:
    edges = [float(_number(text)) for text in _parts(source, "bin")[1:]]
    if not all(low < high for low, high in pairwise(edges)):
        raise InputError(f"{source}: give the edges of bin as numbers that increase.")
    return edges


def _number(text: str) -> int | float:
    """NaN, which equals nothing, for a word."""
    try:
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        return _TRUTH.get(text.lower(), np.nan)


def _with(source: Source, key: str, *parts: str) -> Source:
    return replace(source, options={**source.options, key: ":".join(parts)})
