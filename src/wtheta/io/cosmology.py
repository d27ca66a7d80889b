"""A cosmology by a preset's name or from a TOML file."""

import tomllib
from pathlib import Path

from wtheta.errors import InputError
from wtheta.theory import PRESETS, Cosmology


def read_cosmology(source: str | Path) -> Cosmology:
    """Return a preset, or read a file whose keys stand at the top or under ``[cosmology]``."""
    if isinstance(source, str) and source.lower() in PRESETS:
        return PRESETS[source.lower()]
    try:
        settings = tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the cosmology {source}: {error.strerror}. "
            f"Give {', '.join(PRESETS)} or the path of a TOML file."
        ) from error
    except ValueError as error:
        raise InputError(f"{source} is not TOML in UTF-8: {error}. Correct it.") from error
    table = settings.get("cosmology")
    try:
        return Cosmology.from_mapping(table if isinstance(table, dict) else settings)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
