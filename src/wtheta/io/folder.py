"""An output folder, which gets all of a run's files or none, and never loses a user's file."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from wtheta.errors import InputError
from wtheta.io.vectors import write_document


class OutputFolder:
    """A manifest lists what the last run wrote. Only those files, unedited, are ever replaced."""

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
        self.path, self._manifest = path, manifest
        self._format_name, self._format_version = format_name, format_version
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Give a folder for the output.")
        self._earlier = self._earlier_files()
        for name in (self._manifest, *outputs):
            top = path / name
            for file in top.rglob("*") if top.is_dir() else [top] * top.exists():
                if not file.is_dir() and file not in self._earlier:
                    raise InputError(
                        f"{file} exists, and is not as an earlier run left it. "
                        "Move it, or use another folder."
                    )
        earlier = {file.resolve() for file in self._earlier}
        for source in inputs:
            if source.resolve() in earlier:
                raise InputError(f"This run would replace its input {source}. Use another folder.")

    def _earlier_files(self) -> set[Path]:
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            manifest = json.loads((self.path / self._manifest).read_bytes())
            if manifest["format"] == self._format_name:
                return {self.path / self._manifest} | {
                    file
                    for name, checksum in manifest["files"].items()
                    if (file := self.path / name).resolve().is_relative_to(self.path.resolve())
                    and file.is_file()
                    and _checksum(file) == checksum
                }
        return set()

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A hidden folder to write in. What `publish` has not taken from it is removed."""
        new = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            drafts = Path(tempfile.mkdtemp(dir=self.path, prefix=".draft-"))
        except OSError as error:
            raise InputError(
                f"Cannot write in {self.path}: {error.strerror}. Choose another folder."
            ) from error
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts)
            for folder in new:
                with suppress(OSError):
                    folder.rmdir()

    def publish(self, drafts: Path, record: Mapping[str, object]) -> None:
        """Replace the earlier run's files with the drafts, and list them beside `record`."""
        names = sorted(f.relative_to(drafts).as_posix() for f in drafts.rglob("*") if f.is_file())
        checksums = {name: _checksum(drafts / name) for name in names}
        # The list goes first, so that a run stopped halfway through still knows its own files.
        content = {**record, "files": checksums}
        write_document(drafts / self._manifest, self._format_name, self._format_version, content)
        for file in self._earlier - {self.path / self._manifest}:
            file.unlink(missing_ok=True)
        for name in (self._manifest, *names):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (drafts / name).replace(self.path / name)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
