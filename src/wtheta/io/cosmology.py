"""A cosmology by a preset's name or from a TOML file."""

from pathlib import Path

from wtheta.errors import InputError
from wtheta.io.toml import read_toml
from wtheta.theory import PRESETS, Cosmology


def read_cosmology(source: str | Path) -> Cosmology:
    """Return a preset, or read a file whose keys stand at the top or under ``[cosmology]``."""
    if isinstance(source, str) and source.lower() in PRESETS:
        return PRESETS[source.lower()]
    if not Path(source).exists():
        raise InputError(
            f"There is no cosmology {source}. Give {', '.join(PRESETS)} or the path of a TOML file."
        )
    settings = read_toml(Path(source))
    table = settings.get("cosmology")
    try:
        return Cosmology.from_mapping(table if isinstance(table, dict) else settings)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
