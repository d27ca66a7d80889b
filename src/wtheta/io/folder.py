"""An output folder, which gets all of a run's files or none, and never loses a user's file."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from wtheta.errors import InputError
from wtheta.io.vectors import write_document

_LOCK, _DRAFT = ".wtheta.lock", ".wtheta-draft-"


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
        self._is_locked = False
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Give a folder for the output.")
        self._survey()
        earlier = {(path / name).resolve() for name in self._earlier}
        for source in inputs:
            if source.resolve() in earlier:
                raise InputError(f"This run would replace its input {source}. Use another folder.")

    def _survey(self) -> None:
        self.record: dict[str, Any] = {}
        self._earlier: dict[str, str] = {}
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            record = json.loads((self.path / self._manifest).read_bytes())
            if record["format"] == self._format_name:
                self._earlier = {self._manifest: ""} | {
                    name: checksum
                    for name, checksum in record["files"].items()
                    if (file := self.path / name).resolve().is_relative_to(self.path.resolve())
                    and file.is_file()
                    and file_checksum(file) == checksum
                }
                self.record = record
        self._refuse_strangers()

    def _refuse_strangers(self) -> None:
        for name in (self._manifest, *self._outputs):
            top = self.path / name
            for file in top.rglob("[!.]*") if top.is_dir() else [top] * top.exists():
                if (
                    not file.is_dir()
                    and file.relative_to(self.path).as_posix() not in self._earlier
                ):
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
        with ExitStack() as stack:
            try:
                if not self._is_locked:
                    stack.enter_context(self._locked())
                drafts = Path(tempfile.mkdtemp(dir=self.path, prefix=_DRAFT))
                stack.callback(shutil.rmtree, drafts, ignore_errors=True)
            except OSError as error:
                raise InputError(
                    f"Cannot write in {self.path}: {error.strerror}. Choose another folder."
                ) from error
            yield drafts

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        new = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / _LOCK).acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"Another run is writing in {self.path}. Wait for it, or use another folder."
            ) from error
        try:
            with held:
                self._is_locked = True
                for left in self.path.glob(f"{_DRAFT}*"):  # By a run that was killed.
                    shutil.rmtree(left, ignore_errors=True)
                try:
                    yield
                finally:
                    (self.path / _LOCK).unlink(missing_ok=True)
        finally:
            self._is_locked = False
            for folder in new:
                with suppress(OSError):
                    folder.rmdir()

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
        write_document(drafts / self._manifest, self._format_name, self._format_version, content)
        for name in self._earlier.keys() - {self._manifest} - (files.keys() - moves.keys()):
            (self.path / name).unlink(missing_ok=True)
        # The list goes first, so that a run stopped halfway through still knows its own files.
        for name, place in {self._manifest: drafts, **moves}.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).replace(self.path / name)


def checksums(folder: Path) -> dict[str, str]:
    """Of each file in a folder that is not hidden, by its path from there."""
    files = sorted(file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file_checksum(file) for file in files}


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
