"""A bounded store of arrays on disk, keyed by content. Losing it costs only time."""

import hashlib
import logging
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

logger = logging.getLogger(__name__)

# Raise this whenever a change to the code changes what a key should hold.
_REVISION = 1
_MAX_ENTRY_BYTES = 2**28
_MAX_TOTAL_BYTES = 2**30
_PREFIX = "arrays-"


def checksum(*parts: object) -> str:
    """Of arrays, and of other values by their repr. Folders of mocks store it, so it is fixed."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(repr([part]).encode())
    return state.hexdigest()


class Entry:
    """The arrays of one key: all read from disk, or else all to be made and then saved."""

    def __init__(self, key: str) -> None:
        self._key = f"{_REVISION}-{key}"
        self._arrays = _load(self._key)
        self._bytes = 0
        self._lock = threading.Lock()
        self.is_new = not self._arrays

    def keep(self, name: str, made: np.ndarray | None) -> np.ndarray:
        """Note an array that was just made, or fetch the stored one if none was."""
        if made is None:
            return self._arrays[name]
        with self._lock:
            self._bytes += made.nbytes
            if self._bytes <= _MAX_ENTRY_BYTES:
                self._arrays[name] = made
            else:
                self._arrays.clear()
        return made

    def save(self) -> None:
        if self.is_new and self._arrays:
            _store(self._key, self._arrays)


def _load(key: str) -> dict[str, np.ndarray]:
    """The arrays stored under a key; none if they are absent or damaged."""
    if folder := _folder():
        path = folder / f"{_PREFIX}{key}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
            arrays = dict(np.load(file))
            with suppress(OSError):
                os.utime(path)
            return arrays
    return {}


def _store(key: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Store arrays, and drop the entries unused for longest if the store is over its size."""
    if not (folder := _folder()):
        return
    draft = folder / f"{_PREFIX}{os.urandom(8).hex()}-draft.npz"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(draft, allow_pickle=False, **arrays)
        draft.replace(folder / f"{_PREFIX}{key}.npz")
        entries = [(path.stat(), path) for path in folder.glob(f"{_PREFIX}*.npz")]
        total = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > _MAX_TOTAL_BYTES:
                path.unlink(missing_ok=True)
    except OSError as error:
        logger.info("Nothing was kept for next time in %s: %s.", folder, error.strerror)
        with suppress(OSError):
            draft.unlink()


def _folder() -> Path | None:
    setting = os.environ.get("WTHETA_CACHE")
    if setting == "off":
        return None
    return Path(setting) if setting else user_cache_path("wtheta")
