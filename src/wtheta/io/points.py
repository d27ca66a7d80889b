"""The two-point measurements of a SACC, CosmoSIS or ECSV file, in one form for all three."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.survey import CovarianceTerm, DataVector, Tracer

logger = logging.getLogger(__name__)


class Statistic(NamedTuple):
    """What the formats call a statistic. `quantities` are CosmoSIS's codes for its two fields."""

    sacc_type: str
    quantities: tuple[str, str]

    @property
    def is_real(self) -> bool:
        return self.quantities[0].endswith("R")

    @property
    def is_lens(self) -> tuple[bool, bool]:
        """Whether each side is the galaxies' positions, rather than their shear."""
        return self.quantities[0][1] == "P", self.quantities[1][1] == "P"


# By the names of their extensions in DES's files.
STATISTICS = {
    "xip": Statistic("galaxy_shear_xi_plus", ("G+R", "G+R")),
    "xim": Statistic("galaxy_shear_xi_minus", ("G-R", "G-R")),
    "gammat": Statistic("galaxy_shearDensity_xi_t", ("GPR", "G+R")),
    "wtheta": Statistic("galaxy_density_xi", ("GPR", "GPR")),
    "shear_cl": Statistic("galaxy_shear_cl_ee", ("GEF", "GEF")),
    "galaxy_shear_cl": Statistic("galaxy_shearDensity_cl_e", ("GPF", "GEF")),
    "galaxy_cl": Statistic("galaxy_density_cl", ("GPF", "GPF")),
}


@dataclass(frozen=True, eq=False)
class Points:
    """A file's rows of the statistics in `STATISTICS`, in its order.

    name: the file's, for messages.
    pairs: shape (n, 2), indices into `tracers`. A lens comes before a source.
    scale: each row's angle in degrees, or its multipole.
    edges: shape (n, 2), in the unit of `scale`, and NaN where they are not known.
    others: how many rows of each other statistic the file holds.
    record: what wtheta stored beside the format's own fields, if it wrote the file.
    """

    name: str
    tracers: Sequence[Tracer]
    kinds: NDArray[np.str_]
    pairs: Ints
    scale: Floats
    edges: Floats
    values: Floats
    covariance: Floats | None
    others: Mapping[str, int] = field(default_factory=dict)
    record: Mapping[str, Any] | None = None

    @classmethod
    def from_vector(cls, vector: DataVector, name: str) -> Self:
        edges = np.full((len(vector), 2), np.nan) if vector.edges_deg is None else vector.edges_deg
        kinds = np.full(len(vector), "wtheta")
        rows = kinds, vector.pairs, vector.theta_deg, edges, vector.w
        return cls(name, vector.tracers, *rows, vector.covariance)

    def __len__(self) -> int:
        return self.values.size

    @property
    def contents(self) -> dict[str, int]:
        """The number of rows of each statistic in the file."""
        return Counter(self.kinds.tolist()) | Counter(self.others)

    def describe(self) -> str:
        return ", ".join(f"{count} {kind}" for kind, count in self.contents.items()) or "nothing"

    def sides(self, *, lens: bool) -> list[int]:
        """The tracers whose positions, or else whose shear, some row correlates."""
        is_lens = np.array([STATISTICS[kind].is_lens for kind in self.kinds]).reshape(-1, 2)
        return np.unique(self.pairs[is_lens == lens]).tolist()

    def select(self, rows: Bools | Ints) -> Self:
        columns = {
            key: getattr(self, key)[rows] for key in ("kinds", "pairs", "scale", "edges", "values")
        }
        covariance = None if self.covariance is None else self.covariance[rows][:, rows]
        return replace(self, **columns, covariance=covariance)

    def as_vector(self, tracers: Sequence[Tracer], pairs: Ints) -> DataVector:
        """These rows, all in real space, as a checked vector between the given tracers."""
        edges = self.edges if np.isfinite(self.edges).all() else None
        if edges is None and np.isfinite(self.edges).any():
            logger.warning("%s gives bin edges for only some rows. None are used.", self.name)
        terms = {}
        if self.covariance is not None:
            terms["file"] = CovarianceTerm(self.covariance, name=f"The covariance in {self.name}")
        try:
            return DataVector(tracers, pairs, self.scale, self.values, edges, terms)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error

    def clustering(self) -> DataVector:
        """The rows of w(theta), as the format's own fields give them."""
        part = self.select(self.kinds == "wtheta")
        if not len(part):
            raise InputError(
                f"{self.name} holds no w(theta): its points are {self.describe()}. Give a file "
                "with the galaxies' correlation function in real space."
            )
        used = part.sides(lens=True)
        return part.as_vector([self.tracers[i] for i in used], np.searchsorted(used, part.pairs))
