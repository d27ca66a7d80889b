"""The run folder."""

from collections.abc import Collection
from pathlib import Path

from wtheta.io.folder import OutputFolder

MANIFEST = "run.json"
FORMAT, VERSION = "wtheta-run", 1


class RunFolder(OutputFolder):
    """An output folder whose files are listed in `run.json`."""

    def __init__(self, path: Path, outputs: Collection[str], inputs: Collection[Path]) -> None:
        super().__init__(
            path, outputs, inputs, manifest=MANIFEST, format_name=FORMAT, format_version=VERSION
        )
