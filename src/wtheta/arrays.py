"""Array aliases, and small operations on arrays that many packages share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def frozen(values: ArrayLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return a contiguous, native-endian, read-only copy, so the caller's array stays theirs."""
    array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


def positive_power(matrices: Floats, power: float) -> Floats:
    """A power of symmetric matrices, shape (..., n, n), with their negative eigenvalues made zero.

    It is unique, as their eigenvectors are not.
    """
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, 0)[..., None, :] ** power) @ np.swapaxes(vectors, -1, -2)


def name_rows(bad: Bools, most: int = 5) -> str:
    """Describe the flagged rows for an error message, counting from 1."""
    rows = np.flatnonzero(bad) + 1
    listed = ", ".join(map(str, rows[:most]))
    more = f" and {rows.size - most:,} more" if rows.size > most else ""
    return f"row{'s' if rows.size > 1 else ''} {listed}{more}"
