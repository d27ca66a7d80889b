"""The run folder, whose stages are made again only when what they depend on has changed."""

import json
import logging
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

from wtheta.cache import checksum
from wtheta.errors import InputError
from wtheta.io.blind import RUN_MANIFEST
from wtheta.io.checksums import checksums, file_checksum
from wtheta.io.folder import OutputFolder
from wtheta.io.jsontext import to_json
from wtheta.io.source import reading

logger = logging.getLogger(__name__)

FORMAT, VERSION = "wtheta-run", 1
# Finished stages wait here until the whole run is, so that the visible files always agree.
_WAITING, _LIST = ".wtheta-stages", ".files.json"
_LIBRARIES = ("wtheta", "numpy", "scipy", "numba", "ducc0", "camb", "astropy")


class Stage(TypedDict):
    """The checksum of all that a stage depends on, and those of its files."""

    key: str
    files: dict[str, str]


class RunFolder(OutputFolder):
    """An output folder whose files and stages are listed in `run.json`. Use it within `running`.

    `find_inputs` lists the files that the run reads.
    """

    def __init__(
        self,
        path: Path,
        outputs: Collection[str],
        find_inputs: Callable[[], Collection[Path]] = list,
    ) -> None:
        names = {"manifest": RUN_MANIFEST, "format_name": FORMAT}
        super().__init__(path, outputs, find_inputs(), **names, format_version=VERSION)
        self.versions = {name: version(name) for name in _LIBRARIES}
        self.inputs: dict[str, str] = {}
        self.reused: list[str] = []
        self.stages: dict[str, Stage] = {}
        self._find_inputs = find_inputs
        self._places: list[tuple[Path, dict[str, str]]] = []

    @contextmanager
    def running(self) -> Iterator[Path]:
        """`drafts`, with the checksums of the `inputs` taken before any is read."""
        with self.drafts() as drafts:
            self.inputs = self._input_checksums()
            yield drafts

    def stage(self, name: str, depends_on: object, make: Callable[[Path], None]) -> Path:
        """The folder that holds a stage's files. `make` writes them, if they are not there yet."""
        key = checksum(name, to_json([self.versions, depends_on]))
        place, listed = self.path / _WAITING / key, self._listed(name, key)
        if listed and self.holds(listed):
            place, files = self.path, listed
        else:
            self._take_back(listed, place)
            files = _finished(place)
        if files:
            logger.info("The %s stage is unchanged, and is reused.", name)
            self.reused.append(name)
        else:
            files = self._make(place, make)
        self.stages[name] = {"key": key, "files": files}
        self._places.append((place, files))
        return place

    def checksums(self, stage: str, suffix: str) -> dict[str, str]:
        """Of some of a finished stage's files, for a later stage to depend on."""
        return {name: s for name, s in self.stages[stage]["files"].items() if name.endswith(suffix)}

    def finish(self, drafts: Path, record: Mapping[str, object]) -> None:
        """Publish the drafts together with the stages."""
        self._confirm_inputs()
        self.publish(drafts, {**record, "stages": self.stages}, self._places)
        shutil.rmtree(self.path / _WAITING, ignore_errors=True)

    def _listed(self, name: str, key: str) -> dict[str, str]:
        """The files that the manifest lists for a stage with this key. None if it is damaged."""
        try:
            stage = self.record["stages"][name]
            return dict(stage["files"].items()) if stage["key"] == key else {}
        except KeyError, TypeError, AttributeError:
            return {}

    def _take_back(self, listed: Mapping[str, str], place: Path) -> None:
        """Reunite a stage's files, if a run was stopped when it had published only some."""
        for name, each in listed.items() if place.is_dir() else ():
            if self.holds({name: each}) and not (place / name).exists():
                (self.path / name).replace(place / name)

    def _make(self, place: Path, make: Callable[[Path], None]) -> dict[str, str]:
        with self.drafts() as drafts:
            make(drafts)
            self._confirm_inputs()
            (drafts / _LIST).write_text(json.dumps(files := checksums(drafts)))
            shutil.rmtree(place, ignore_errors=True)
            place.parent.mkdir(exist_ok=True)
            drafts.replace(place)
        return files

    def _input_checksums(self) -> dict[str, str]:
        found = {}
        for file in self._find_inputs():
            with reading(file):
                found[str(file)] = file_checksum(file)
        return found

    def _confirm_inputs(self) -> None:
        """Or else a result could be stored under the checksum of contents that it never saw."""
        if changed := self._input_checksums().items() ^ self.inputs.items():
            raise InputError(
                f"{min(changed)[0]} changed during the run. Run again once the file is complete."
            )


def _finished(place: Path) -> dict[str, str]:
    """A waiting stage's checksums. None unless all its files are whole."""
    try:
        files = json.loads((place / _LIST).read_bytes())
    except OSError, ValueError:
        return {}
    return files if files == checksums(place) else {}
