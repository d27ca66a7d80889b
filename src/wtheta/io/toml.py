"""Settings from a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from wtheta.errors import InputError
from wtheta.io.source import reading


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path):
        content = path.read_bytes()
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Correct it.") from error
