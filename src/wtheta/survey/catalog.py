"""Points on the sky with optional weights and redshifts: galaxies or randoms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wtheta.arrays import Bools, Floats, Ints, frozen
from wtheta.errors import InputError
from wtheta.sphere.frames import Frame, rotate
from wtheta.sphere.pixels import unit_vectors
from wtheta.survey.origin import Origin

# For each column: what it holds, its least and greatest value, and what a value beyond them is.
# The bounds on redshifts admit nearby blueshifts, and no filler such as -1 or 99.
_COLUMNS = {
    "lon_deg": ("position", -720, 720, "the longitude is beyond 720 deg"),
    "lat_deg": ("position", -90, 90, "the latitude is beyond 90 deg (are the columns swapped?)"),
    "weights": ("weight", 0, np.finfo(float).max, "the weight is negative"),
    "redshift": ("redshift", -0.01, 20, "the redshift is outside -0.01 to 20"),
    "redshift_error": ("redshift error", 0, 5, "the redshift error is outside 0 to 5"),
}


@dataclass(frozen=True, eq=False)
class Catalog:
    """Positions in degrees: RA and Dec in the equatorial frame, l and b in the Galactic one.

    `frame` is None where the source does not state it. `name` is used in messages.
    `redshift_error` is one standard deviation. With no `origin`, the catalog is its own input.
    """

    lon_deg: Floats
    lat_deg: Floats
    weights: Floats | None = None
    frame: Frame | None = "equatorial"
    name: str = "catalog"
    redshift: Floats | None = None
    redshift_error: Floats | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        columns = {key: _read_only(values) for key, values in self._columns().items()}
        lon = columns["lon_deg"]
        if lon.ndim != 1 or any(column.shape != lon.shape for column in columns.values()):
            shapes = ", ".join(f"{key} {column.shape}" for key, column in columns.items())
            raise InputError(f"{self.name}: give one value a row. The shapes are {shapes}.")
        if lon.size == 0:
            raise InputError(f"{self.name} has no rows. Give a catalog with objects in it.")
        for key, column in columns.items():
            object.__setattr__(self, key, column)
            quantity, least, greatest, beyond = _COLUMNS[key]
            if not least <= column.min() <= column.max() <= greatest:
                self._refuse(~np.isfinite(column), f"the {quantity} is not a number")
                self._refuse((column < least) | (column > greatest), beyond)
        if self.weights is not None and not self.weights.any():
            raise InputError(f"{self.name}: every weight is zero. Check the weight column.")

    def _columns(self) -> dict[str, Floats]:
        return {key: values for key in _COLUMNS if (values := getattr(self, key)) is not None}

    def _refuse(self, bad: Bools, cause: str) -> None:
        if bad.any():
            rows = self._origin.describe(np.flatnonzero(bad))
            raise InputError(f"{self.name}: {cause} in {rows}. Correct or remove them.")

    def __len__(self) -> int:
        return self.lon_deg.size

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def _origin(self) -> Origin:
        return self.origin or Origin(((self.name, len(self)),))

    @property
    def input_rows(self) -> Ints:
        """Each object's row in the input, counted from 0 through all of its files."""
        return np.arange(len(self)) if self._origin.rows is None else self._origin.rows

    @property
    def input_length(self) -> int:
        """The number of rows in the input, selected or not."""
        return self._origin.length

    def in_input_order(self, values: ArrayLike, fill: float = 0) -> NDArray[Any]:
        """Spread one value an object over the input's rows. The other rows get `fill`."""
        values = np.asarray(values)
        spread = np.full(self.input_length, fill, values.dtype)
        spread[self.input_rows] = values
        return spread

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
        """The catalog of the chosen rows. It remembers where they are in the input."""
        columns: dict[str, Any] = {key: values[rows] for key, values in self._columns().items()}
        own = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.mod(rows, len(self))
        files, in_input = self._origin.files, self._origin.rows
        origin = Origin(files, own if in_input is None else in_input[own])
        return replace(self, **columns, origin=origin)


def _read_only(values: Floats) -> Floats:
    """A frozen copy, unless the array is one already."""
    is_frozen = isinstance(values, np.ndarray) and values.base is None
    if is_frozen and values.dtype == np.float64 and not values.flags.writeable:
        return values
    return frozen(values)
