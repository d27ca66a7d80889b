"""The YAML header that astropy writes into ECSV, Parquet and HDF5 tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from astropy.table.meta import YamlParseError, get_header_from_yaml

from wtheta.errors import InputError


def units_and_cards(path: Path, lines: Iterable[str]) -> tuple[dict[str, str], dict[str, Any]]:
    """Each column's unit, and the table's metadata with its keys in upper case."""
    try:
        header = get_header_from_yaml(lines)
        units = {column["name"]: column.get("unit", "") for column in header["datatype"]}
        return units, {str(key).upper(): value for key, value in header.get("meta", {}).items()}
    except (YamlParseError, KeyError, TypeError) as error:
        raise InputError(f"{path}: the table's header is damaged. Write the file again.") from error
