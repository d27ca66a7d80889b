"""Strict JSON from results that hold arrays and missing numbers."""

import json
import math
from collections.abc import Mapping

import numpy as np


def to_json(value: object, *, indent: int | None = None) -> str:
    """Serialise at full precision, with null for every number that is not finite."""
    return json.dumps(_plain(value), indent=indent, allow_nan=False)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        is_plain = value.dtype.kind in "biuf" and np.isfinite(value).all()
        return value.tolist() if is_plain else _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
