"""Rows of results as a table for a terminal."""

import math
from collections.abc import Mapping, Sequence


def text_table(rows: Sequence[Mapping[str, object]], columns: Mapping[str, tuple[str, str]]) -> str:
    """`columns` maps a key to its heading and its format. An empty format is left-aligned text."""
    laid_out = []
    for key, (heading, spec) in columns.items():
        cells = [heading, *(format_cell(row[key], spec) for row in rows)]
        width = max(map(len, cells))
        laid_out.append([cell.rjust(width) if spec else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*laid_out, strict=True))


def format_cell(value: object, spec: str) -> str:
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "-" if missing else format(value, spec)
