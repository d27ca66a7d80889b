"""The correction from weighted to de-biased w(theta), as JSON."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from wtheta.debias import Correction
from wtheta.io.vectors import write_document

FORMAT, VERSION = "wtheta-correction", 1


def write_correction(path: Path, correction: Correction) -> None:
    write_document(path, FORMAT, VERSION, vars(correction))


def read_correction(path: str | Path) -> Correction:
    stored = json.loads(Path(path).read_bytes())
    values: dict[str, Any] = {
        f.name: np.array(stored[f.name], float)[()] for f in fields(Correction)
    }
    return Correction(**values)
