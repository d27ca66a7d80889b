"""The run folder, whose stages are made again only when what they depend on has changed."""

import json
import logging
import shutil
from collections.abc import Callable, Collection, Mapping
from importlib.metadata import version
from pathlib import Path

from wtheta.cache import checksum
from wtheta.io.folder import OutputFolder, checksums
from wtheta.io.jsontext import to_json

logger = logging.getLogger(__name__)

MANIFEST = "run.json"
FORMAT, VERSION = "wtheta-run", 1
# Finished stages wait here until the whole run is, so that the visible files always agree.
_WAITING, _LIST = ".stages", ".files.json"


class RunFolder(OutputFolder):
    """An output folder whose files and stages are listed in `run.json`. Use it within `drafts`."""

    def __init__(self, path: Path, outputs: Collection[str], inputs: Collection[Path]) -> None:
        super().__init__(
            path, outputs, inputs, manifest=MANIFEST, format_name=FORMAT, format_version=VERSION
        )
        self.reused: list[str] = []
        self.stages: dict[str, dict[str, object]] = {}
        self._places: list[tuple[Path, dict[str, str]]] = []

    def stage(self, name: str, depends_on: object, make: Callable[[Path], None]) -> Path:
        """The folder that holds a stage's files. `make` writes them, if they are not there yet."""
        key = checksum(name, version("wtheta"), to_json({"depends_on": depends_on}))
        place, earlier = self.path / _WAITING / key, self.record.get("stages", {}).get(name, {})
        if earlier.get("key") == key and self.holds(earlier["files"]):
            place, files = self.path, earlier["files"]
        elif (files := _finished(place)) is None:
            with self.drafts() as drafts:
                make(drafts)
                (drafts / _LIST).write_text(json.dumps(files := checksums(drafts)))
                shutil.rmtree(place, ignore_errors=True)
                place.parent.mkdir(exist_ok=True)
                drafts.replace(place)
            return self._note(name, key, place, files)
        logger.info("The %s stage is unchanged, and is reused.", name)
        self.reused.append(name)
        return self._note(name, key, place, files)

    def _note(self, name: str, key: str, place: Path, files: dict[str, str]) -> Path:
        self.stages[name] = {"key": key, "files": files}
        self._places.append((place, files))
        return place

    def finish(self, drafts: Path, record: Mapping[str, object]) -> None:
        """Publish the drafts together with the stages."""
        self.publish(drafts, {**record, "stages": self.stages}, self._places)
        shutil.rmtree(self.path / _WAITING, ignore_errors=True)


def _finished(place: Path) -> dict[str, str] | None:
    """A waiting stage's checksums, if all its files are whole."""
    try:
        files = json.loads((place / _LIST).read_bytes())
    except (OSError, ValueError):
        return None
    return files if files == checksums(place) else None
