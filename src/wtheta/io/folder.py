"""An output folder, which never mixes two runs' files and never loses a user's file."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from wtheta.errors import InputError
from wtheta.io.checksums import checksums, file_checksum, visible_files
from wtheta.io.vectors import write_document

_LOCK, _DRAFT = ".wtheta.lock", ".wtheta-draft-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class OutputFolder:
    """A manifest lists what the last run wrote. Only those files, unedited, are ever replaced.

    `record` is that manifest, or empty.
    """

    def __init__(
        self,
        path: Path,
        outputs: Collection[str],
        inputs: Collection[Path],
        *,
        manifest: str,
        format_name: str,
        format_version: int,
    ) -> None:
        """Refuse at once if writing `outputs`, the top-level names, could destroy anything."""
        self.path, self._manifest, self._outputs = path, manifest, outputs
        self._format_name, self._format_version = format_name, format_version
        self._inputs, self._is_locked = inputs, False
        with self._writing():
            if path.exists() and not path.is_dir():
                raise InputError(f"{path} is a file. Give a folder for the output.")
            self._survey()

    def _survey(self) -> None:
        """Find which files are still the last run's, and refuse if any other is in the way."""
        self.record: dict[str, Any] = {}
        self._earlier: dict[str, str] = {}
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            record = json.loads((self.path / self._manifest).read_bytes())
            if (
                record["format"] == self._format_name
                and record["format_version"] <= self._format_version
                and self._is_plain_file(self._manifest)
            ):
                self._earlier = {self._manifest: ""} | {
                    name: checksum
                    for name, checksum in record["files"].items()
                    if self._is_plain_file(name) and file_checksum(self.path / name) == checksum
                }
                self.record = record
        for name in (self._manifest, *self._outputs):
            top = self.path / name
            for file in visible_files(top) if _is_plain_folder(top) else [top]:
                self._refuse_stranger(file)
        earlier = {os.path.realpath(self.path / name) for name in self._earlier}
        for source in self._inputs:
            if os.path.realpath(source) in earlier:
                raise InputError(f"This run would replace its input {source}. Use another folder.")

    def _is_plain_file(self, name: str) -> bool:
        """Whether a name leads to a file in this folder, through no link."""
        root = self.path.resolve()
        file = root / name
        return file.is_file() and file.resolve() == file and file.is_relative_to(root)

    def _refuse_stranger(self, file: Path) -> None:
        if os.path.lexists(file) and file.relative_to(self.path).as_posix() not in self._earlier:
            raise InputError(
                f"{file} exists, and is not as an earlier run left it. "
                "Move it, or use another folder."
            )

    def holds(self, files: Mapping[str, str]) -> bool:
        """Whether the last run left these files, with these checksums."""
        return files.items() <= self._earlier.items()

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A hidden folder to write in, with no other run let in. What is left in it is removed."""
        with self._writing(), ExitStack() as stack:
            if not self._is_locked:
                stack.enter_context(self._locked())
            drafts = Path(tempfile.mkdtemp(dir=self.path, prefix=_DRAFT))
            stack.callback(shutil.rmtree, drafts, ignore_errors=True)
            yield drafts

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Report a full disk, or a failure in or above this folder, as bad input."""
        try:
            yield
        except OSError as error:
            here, place = self.path.absolute(), Path(str(error.filename)).absolute()
            if error.errno in _NO_ROOM or (
                error.filename and (place.is_relative_to(here) or here.is_relative_to(place))
            ):
                raise InputError(
                    f"Cannot write in {self.path}: {error.strerror}. "
                    "Choose a writable folder with room."
                ) from error
            raise

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        with ExitStack() as stack:
            new = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
            stack.callback(_remove_empty, new)
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self.path / _LOCK).acquire(timeout=0))
            except Timeout as error:
                raise InputError(
                    f"Another run is writing in {self.path}. Wait for it, or use another folder."
                ) from error
            try:
                self._is_locked = True
                for left in self.path.glob(f"{_DRAFT}*"):  # By a run that was killed.
                    shutil.rmtree(left, ignore_errors=True)
                self._survey()  # Another run may have finished since the last look.
                yield
            finally:
                self._is_locked = False
                # While it is held: filelock then refuses a rival that had already opened the file.
                with suppress(OSError):
                    (self.path / _LOCK).unlink()

    def publish(
        self,
        drafts: Path,
        record: Mapping[str, object],
        others: Iterable[tuple[Path, Mapping[str, str]]] = (),
    ) -> None:
        """Replace the earlier run's files with the drafts, and list them beside `record`.

        `others` are more folders with their files' checksums. Those of this folder stay.
        """
        self._survey()  # The run may have been long.
        places = [*others, (drafts, checksums(drafts))]
        files = {name: checksum for _, each in places for name, checksum in each.items()}
        moves = {name: place for place, each in places for name in each if place != self.path}
        content = {**record, "files": dict(sorted(files.items()))}
        # All that can be refused, or needs room, comes before anything is removed.
        write_document(drafts / self._manifest, self._format_name, self._format_version, content)
        for name in moves:
            self._refuse_stranger(self.path / name)
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        dropped = sorted(self._earlier.keys() - {self._manifest} - (files.keys() - moves.keys()))
        for name in dropped:
            (self.path / name).unlink(missing_ok=True)
        # The list goes first, so that a run stopped halfway through still knows its own files.
        for name, place in {self._manifest: drafts, **moves}.items():
            (place / name).replace(self.path / name)
        _remove_empty(self.path / each for name in dropped for each in Path(name).parents[:-1])


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
