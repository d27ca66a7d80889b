"""What a check of a configuration finds."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from wtheta.pipeline.cost import Cost


@dataclass(frozen=True)
class AreaFacts:
    """`size` counts a mask's pixels or the randoms, which have no `nside`."""

    name: str
    area_deg2: float
    size: int
    nside: int | None


@dataclass(frozen=True)
class TracerFacts:
    """`count` is of the galaxies that are used, and `share_inside` is their share of the input."""

    name: str
    source: str
    count: int
    share_inside: float
    per_arcmin2: float
    mean_z: float | None


@dataclass(frozen=True)
class MapFacts:
    """`share_covered` is of the mask's area. The values are those on it."""

    name: str
    nside: int
    share_covered: float
    least: float
    mean: float
    greatest: float


@dataclass(frozen=True)
class Checkup:
    """Each of the `problems` would stop a run. An input that has one is left out of the facts.

    There is a `cost` only if there is no problem.
    """

    problems: Sequence[str]
    warnings: Sequence[str] = ()
    area: AreaFacts | None = None
    tracers: Sequence[TracerFacts] = ()
    maps: Sequence[MapFacts] = ()
    cost: Cost | None = None

    def summary(self) -> dict[str, object]:
        return asdict(self)
