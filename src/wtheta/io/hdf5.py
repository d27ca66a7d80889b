"""HDF5 tables, through h5py: a dataset of records, or a group with one dataset a column."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from wtheta.errors import InputError
from wtheta.io.table import BLOCK_ROWS, Block, Table, choose_table, damaged

_ASTROPY_META = ".__table_column_meta__"


class RecordTable(Table):
    """A compound dataset. Units come from astropy's header beside it, if there is one."""

    def __init__(self, path: Path, dataset: Any) -> None:
        self.path, self._dataset, self.names = path, dataset, dataset.dtype.names
        units: dict[str, str] = {}
        header = _cards(dataset)
        if (yaml := dataset.file.get(dataset.name + _ASTROPY_META)) is not None:
            from wtheta.io.tablemeta import units_and_cards

            units, header = units_and_cards(path, [line.decode() for line in yaml[:]])
        self.units, self.header = [units.get(name, "") for name in self.names], header

    def blocks(self, columns: Sequence[int], *, as_stored: Collection[int] = ()) -> Iterator[Block]:
        names = [self.names[i] for i in columns]
        fields = self._dataset.fields(list(dict.fromkeys(names)))
        for rows in _runs([self._dataset]):
            records = fields[rows]
            yield [_decoded(records[name]) for name in names]


class GroupTable(Table):
    """Datasets side by side. Each may have the attribute ``unit`` or ``units``."""

    def __init__(self, path: Path, group: Any) -> None:
        self.path, self.names, self.header = path, _column_names(group), _cards(group)
        self._datasets = [group[name] for name in self.names]
        cards = [_cards(dataset) for dataset in self._datasets]
        self.units = [str(each.get("UNIT", each.get("UNITS", ""))) for each in cards]
        if len(cards) == 1:
            self.header = {**self.header, **cards[0]}

    def blocks(self, columns: Sequence[int], *, as_stored: Collection[int] = ()) -> Iterator[Block]:
        datasets = [self._datasets[i] for i in columns]
        if len(set(map(len, datasets))) > 1:
            lengths = ", ".join(f"{each.name} {len(each):,}" for each in datasets)
            raise InputError(
                f"{self.path}: the columns differ in length ({lengths}). Choose others."
            )
        for rows in _runs(datasets):
            yield [_decoded(dataset[rows]) for dataset in datasets]


@contextmanager
def open_hdf5_table(path: Path, expected: Collection[str], wanted: str | None) -> Iterator[Table]:
    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise damaged(path, "HDF5") from error
    with file:
        names = ["/"]
        file.visit(names.append)
        tables = {name: columns for name in names if (columns := _column_names(file[name]))}
        if not tables:
            raise InputError(f"{path} holds no table. Save one dataset for each column.")
        node = file[choose_table(path, tables, expected, wanted and (wanted.strip("/") or "/"))]
        yield GroupTable(path, node) if isinstance(node, h5py.Group) else RecordTable(path, node)


def _column_names(node: Any) -> Sequence[str]:
    """Empty if the node is not a table."""
    if not isinstance(node, h5py.Group):
        return (node.dtype.names or ()) if _has_rows(node) else ()
    return [
        name
        for name, child in node.items()
        if _has_rows(child) and not child.dtype.names and not name.endswith(_ASTROPY_META)
    ]


def _has_rows(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and node.ndim > 0


def _cards(node: Any) -> Mapping[str, Any]:
    """A node's single-valued attributes over those of its file, with the keys in upper case."""
    attributes = {**node.file.attrs, **node.attrs}
    arrays = {key.upper(): np.asarray(value) for key, value in attributes.items()}
    return {
        key: (_decoded(value) if value.dtype.kind == "S" else value).item()
        for key, value in arrays.items()
        if value.size == 1
    }


def _runs(datasets: Sequence[Any]) -> Iterator[slice]:
    """Runs of whole chunks, since part of a compressed chunk costs as much as all of it."""
    chunk = max(dataset.chunks[0] if dataset.chunks else 1 for dataset in datasets)
    step = -(-BLOCK_ROWS // chunk) * chunk
    return (slice(start, start + step) for start in range(0, len(datasets[0]), step))


def _decoded(values: NDArray[Any]) -> NDArray[Any]:
    is_text = h5py.check_string_dtype(values.dtype) is not None
    return np.char.decode(values.astype("S"), "utf-8", "replace") if is_text else values
