"""The SHA-256 of files."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

# Some file systems keep times no finer, so a file this new could change and keep its status.
_CLOCK_STEP_NS = 2 * 10**9


def file_checksum(path: Path) -> str:
    """A file is read again only if its status has changed."""
    status = path.stat()
    if time.time_ns() - status.st_ctime_ns < _CLOCK_STEP_NS:
        return _read(path)
    marks = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _remembered(path.resolve(), marks)


def checksums(folder: Path) -> dict[str, str]:
    """Of each visible file in a folder, by its path from there."""
    return {
        file.relative_to(folder).as_posix(): file_checksum(file) for file in visible_files(folder)
    }


def visible_files(folder: Path) -> list[Path]:
    """The files and links at any depth, but for those that are hidden or in hidden folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if (path.is_symlink() or not path.is_dir())
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


@lru_cache(2**16)
def _remembered(path: Path, _marks: tuple[int, ...]) -> str:
    return _read(path)


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
