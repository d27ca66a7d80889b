"""The three probes of a 3x2pt analysis as one vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wtheta.arrays import Bools, Ints
from wtheta.errors import InputError
from wtheta.survey import DataVector, Tracer

KINDS = ("xip", "xim", "gammat", "wtheta")


@dataclass(frozen=True, eq=False)
class JointVector:
    """Shear, galaxy-galaxy lensing and clustering, with their covariance.

    name: the file's, for messages.
    lenses, sources: the redshift bins, each with its n(z).
    vector: the rows. Its tracers are the fields of `field_tracers`, so that a pair of them also
        says which statistic a row holds.
    """

    name: str
    lenses: tuple[Tracer, ...]
    sources: tuple[Tracer, ...]
    vector: DataVector

    def __post_init__(self) -> None:
        if missing := [each.name for each in self.tracers if each.nz is None]:
            raise InputError(f"{self.name} has no n(z) for {', '.join(missing)}. Add it.")
        if not self.vector.covariances:
            raise InputError(f"{self.name} has no covariance. Add it.")

    def __len__(self) -> int:
        return len(self.vector)

    @property
    def tracers(self) -> tuple[Tracer, ...]:
        return self.lenses + self.sources

    @property
    def kinds(self) -> NDArray[np.str_]:
        """Each row's statistic, from `KINDS`."""
        first, second = self.vector.pairs.T
        tests = [second < len(self.lenses), first < len(self.lenses), first < len(self.tracers)]
        return np.select(tests, ["wtheta", "gammat", "xip"], "xim")

    @property
    def pairs(self) -> Ints:
        """Each row's two indices into `tracers`."""
        pairs = self.vector.pairs
        return np.where(pairs < len(self.tracers), pairs, pairs - len(self.sources))

    def select(self, rows: Bools | Ints) -> Self:
        return replace(self, vector=self.vector.select(rows))

    def describe(self, rows: Bools) -> str:
        """Count the flagged rows by statistic, for a message."""
        counts = {kind: np.count_nonzero(self.kinds[rows] == kind) for kind in KINDS}
        return ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)


def field_tracers(lenses: Sequence[Tracer], sources: Sequence[Tracer]) -> list[Tracer]:
    """The lenses' positions, the sources' shear as in xi+ and gamma_t, then as in xi-."""
    groups = {"position": lenses, "shear": sources, "shear, xi-": sources}
    return [Tracer(f"{each.name} ({field})") for field, group in groups.items() for each in group]
