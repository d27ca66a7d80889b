"""Angles with units, and bins of angular separation."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from wtheta.arrays import Floats, frozen
from wtheta.errors import InputError

DEG_PER_UNIT = {"deg": 1.0, "arcmin": 1 / 60, "arcsec": 1 / 3600, "rad": 180 / np.pi}
MAX_BINS = 1000

_ANGLE = re.compile(rf"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*({'|'.join(DEG_PER_UNIT)})\s*")


def check_unit(unit: str | None) -> None:
    if unit not in (None, *DEG_PER_UNIT):
        raise InputError(f"{unit!r} is not a unit of angle. Use {', '.join(DEG_PER_UNIT)}.")


def parse_angle_deg(text: str) -> float:
    """Read an angle such as ``2.5arcmin``, and return it in degrees."""
    match = _ANGLE.fullmatch(text.lower())
    if not match:
        raise InputError(
            f"{text!r} is not an angle. Write a number and its unit "
            f"({', '.join(DEG_PER_UNIT)}), such as 0.5deg."
        )
    return float(match[1]) * DEG_PER_UNIT[match[2]]


def parse_range_deg(text: str) -> tuple[float, float]:
    """Read a range such as ``0.5deg:5deg``, and return its ends in degrees."""
    ends = text.split(":")
    if len(ends) != 2:
        raise InputError(f"{text!r} is not a range of angles. Write MIN:MAX, such as 0.5deg:5deg.")
    low, high = map(parse_angle_deg, ends)
    if not 0 <= low < high:
        raise InputError(f"The range {text!r} is empty or negative. Give 0 <= MIN < MAX.")
    return low, high


@dataclass(frozen=True, eq=False)
class AngularBins:
    """Adjacent bins of great-circle angle. Each holds its lower edge and not its upper one."""

    edges_deg: Floats

    def __post_init__(self) -> None:
        edges = frozen(self.edges_deg)
        if edges.ndim != 1:
            raise InputError(f"The bin edges have shape {edges.shape}. Give one list of angles.")
        _check_count(edges.size - 1)
        if not (np.all(np.diff(edges) > 0) and edges[0] >= 0 and edges[-1] <= 180):
            raise InputError(
                f"The bin edges run from {edges[0]:g} to {edges[-1]:g} deg. "
                "They must increase strictly, within 0 to 180 deg."
            )
        object.__setattr__(self, "edges_deg", edges)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read ``lin:MIN:MAX:N`` or ``log:MIN:MAX:N``, such as ``lin:0.45deg:5.1deg:31``."""
        match = re.fullmatch(r"(lin|log):([^:]*:[^:]*):(\d+)", text.strip().lower())
        if not match:
            raise InputError(
                f"{text!r} does not describe bins. Write lin:MIN:MAX:N or log:MIN:MAX:N, "
                "such as lin:0.45deg:5.1deg:31."
            )
        low, high = parse_range_deg(match[2])
        count = int(match[3])
        _check_count(count)
        if match[1] == "lin":
            return cls(np.linspace(low, high, count + 1))
        if low == 0:
            raise InputError(f"The log bins {text!r} start at 0. Start above 0, or use lin.")
        return cls(np.geomspace(low, high, count + 1))

    def __len__(self) -> int:
        return self.edges_deg.size - 1

    @property
    def edges_rad(self) -> Floats:
        return np.radians(self.edges_deg)

    @property
    def midpoints_deg(self) -> Floats:
        return (self.edges_deg[:-1] + self.edges_deg[1:]) / 2


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_BINS:
        raise InputError(f"There are {count} angular bins. Use 1 to {MAX_BINS}.")
