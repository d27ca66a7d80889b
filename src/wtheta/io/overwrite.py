"""The guard that keeps a result from replacing a file that is not an earlier result."""

from pathlib import Path

from wtheta.errors import InputError


def check_replaceable(path: Path, format_name: str) -> None:
    """Refuse a path that holds anything but one of our JSON files of that format."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if f'"format": "{format_name}"'.encode() in file.read(256):
                return
    raise InputError(
        f"{path} exists, and is not an earlier result of this kind. Choose another name."
    )
