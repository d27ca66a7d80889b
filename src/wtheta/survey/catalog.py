"""Points on the sky with optional weights: galaxies or randoms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wtheta.arrays import Bools, Floats, Ints, frozen, name_rows
from wtheta.errors import InputError
from wtheta.sphere.frames import Frame, rotate
from wtheta.sphere.pixels import unit_vectors


@dataclass(frozen=True, eq=False)
class Catalog:
    """Positions in degrees: RA and Dec in the equatorial frame, l and b in the Galactic one.

    `frame` is None where the source does not state it. `name` is used in messages.
    """

    lon_deg: Floats
    lat_deg: Floats
    weights: Floats | None = None
    frame: Frame | None = "equatorial"
    name: str = "catalog"

    def __post_init__(self) -> None:
        columns = {"lon_deg": frozen(self.lon_deg), "lat_deg": frozen(self.lat_deg)}
        if self.weights is not None:
            columns["weights"] = frozen(self.weights)
        lon, lat = columns["lon_deg"], columns["lat_deg"]
        if lon.ndim != 1 or any(column.shape != lon.shape for column in columns.values()):
            shapes = ", ".join(f"{key} {column.shape}" for key, column in columns.items())
            raise InputError(f"{self.name}: give one value a row. The shapes are {shapes}.")
        if lon.size == 0:
            raise InputError(f"{self.name} has no rows. Give a catalog with objects in it.")
        self._refuse(~(np.isfinite(lon) & np.isfinite(lat)), "the position is not a number")
        self._refuse(np.abs(lat) > 90, "the latitude is beyond 90 deg (are the columns swapped?)")
        self._refuse(np.abs(lon) > 720, "the longitude is beyond 720 deg")
        if (weights := columns.get("weights")) is not None:
            self._refuse(~np.isfinite(weights), "the weight is not a number")
            self._refuse(weights < 0, "the weight is negative")
            if not weights.any():
                raise InputError(f"{self.name}: every weight is zero. Check the weight column.")
        for key, column in columns.items():
            object.__setattr__(self, key, column)

    def _refuse(self, bad: Bools, cause: str) -> None:
        if bad.any():
            raise InputError(f"{self.name}: {cause} in {name_rows(bad)}. Correct or remove them.")

    def __len__(self) -> int:
        return self.lon_deg.size

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def _vectors(self) -> Floats:
        vectors = unit_vectors(self.lon_deg, self.lat_deg)
        vectors.flags.writeable = False
        return vectors

    def vectors(self, frame: Frame | None) -> Floats:
        """Unit vectors in `frame`, shape (n, 3). Where either frame is unstated, the two agree."""
        if frame is None or self.frame is None:
            return self._vectors
        return rotate(self._vectors, self.frame, frame)

    def select(self, rows: Bools | Ints) -> Self:
        """The catalog of the chosen rows."""
        return replace(
            self,
            lon_deg=self.lon_deg[rows],
            lat_deg=self.lat_deg[rows],
            weights=None if self.weights is None else self.weights[rows],
        )
