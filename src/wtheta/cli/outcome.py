"""What a command hands back to be printed."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """`fields` is printed under --json and may hold arrays and NaN. `summary` is for a person."""

    fields: Mapping[str, object]
    summary: str
