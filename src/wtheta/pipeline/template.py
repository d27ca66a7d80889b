"""A commented configuration to start from."""

import os
from importlib.resources import files
from pathlib import Path

from wtheta.errors import InputError
from wtheta.io.atomic import atomic_file


def write_template(path: str | Path) -> None:
    """Write a configuration with every section and key, unless the name is taken."""
    if os.path.lexists(path) or not Path(path).name:
        raise InputError(f"{path} exists. Give the name of a new file, such as survey.toml.")
    with atomic_file(Path(path)) as draft:
        draft.write_bytes((files("wtheta.pipeline") / "template.toml").read_bytes())
