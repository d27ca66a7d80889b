"""Parquet tables, through pyarrow."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from wtheta.io.table import BLOCK_BYTES, BLOCK_ROWS, Block, Table, damaged


class ParquetTable(Table):
    """Units come from astropy's header, or from each field's ``unit``."""

    def __init__(self, path: Path, file: Any) -> None:
        self.path, self._file = path, file
        schema = file.schema_arrow
        units: dict[str, str] = {}
        header = _decoded(schema.metadata)
        if yaml := header.pop("TABLE_META_YAML", None):
            from wtheta.io.tablemeta import units_and_cards

            units, header = units_and_cards(path, yaml.split("\n"))
        self.names, self.header = schema.names, header
        self.units = [units.get(f.name) or _decoded(f.metadata).get("UNIT", "") for f in schema]

    def blocks(self, columns: Sequence[int], *, as_stored: Collection[int] = ()) -> Iterator[Block]:
        names = [self.names[i] for i in columns]
        wanted = list(dict.fromkeys(names))
        for batch in self._file.iter_batches(BLOCK_ROWS, columns=wanted, use_threads=False):
            yield [_array(batch[name]) for name in names]


@contextmanager
def open_parquet_table(path: Path) -> Iterator[Table]:
    try:
        # Without pre-buffering, one page of each column is held, not a whole row group.
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=BLOCK_BYTES) as file:
            yield ParquetTable(path, file)
    except pa.ArrowInvalid as error:
        raise damaged(path, "Parquet") from error


def _decoded(metadata: dict[bytes, bytes] | None) -> dict[str, Any]:
    return {
        key.decode(errors="replace").upper(): value.decode(errors="replace")
        for key, value in (metadata or {}).items()
    }


def _array(column: Any) -> NDArray[Any]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return column.fill_null("").to_numpy(zero_copy_only=False).astype(str)
    if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        filled = column.fill_null(pa.scalar(0).cast(column.type)).to_numpy(zero_copy_only=False)
        return np.ma.array(filled, mask=column.is_null().to_numpy(zero_copy_only=False))
    return column.to_numpy(zero_copy_only=False)
