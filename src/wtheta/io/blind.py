"""Whether files belong to a blind analysis."""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wtheta.io.exchange import read_extra

logger = logging.getLogger(__name__)

RUN_MANIFEST = "run.json"


def stays_blind(paths: Iterable[str | Path]) -> bool:
    """Whether any of these files is the data or the fit of a blind analysis, or in its folder."""
    for path in filter(Path.is_file, map(Path, paths)):
        marks = read_extra(path), _document(path), _document(path.resolve().with_name(RUN_MANIFEST))
        if any(mark.get("blind") for mark in marks):
            logger.info("%s is of a blind analysis, so alpha is hidden until --unblind.", path)
            return True
    return False


def _document(path: Path) -> dict[str, object]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}
