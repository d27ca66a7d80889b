"""healsparse maps."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import healsparse
import numpy as np
from numpy.typing import NDArray

from wtheta.arrays import Floats, Ints
from wtheta.errors import InputError
from wtheta.io.atomic import atomic_file
from wtheta.io.table import Block, Table


class SparseTable(Table):
    """A map's valid pixels, as a partial-sky table in the NEST order."""

    def __init__(self, path: Path, sparse: Any) -> None:
        self.path, self._sparse = path, sparse
        self.header = dict(sparse.metadata or {})
        self.header |= {"NSIDE": sparse.nside_sparse, "ORDERING": "NEST", "INDXSCHM": "EXPLICIT"}
        self.header["NAXIS2"] = sparse.n_valid
        self.names = ["PIXEL", *(sparse.dtype.names if sparse.is_rec_array else ["VALUE"])]
        self.units = [""] * len(self.names)

    def blocks(self, columns: Sequence[int], *, as_stored: Collection[int] = ()) -> Iterator[Block]:
        for pixels in self._sparse.iter_valid_pixels_by_covpix():
            values: NDArray[Any] = self._sparse.get_values_pix(pixels)
            fields = [values[name] for name in values.dtype.names or ()] or [values]
            yield [[pixels, *fields][i] for i in columns]


def read_healsparse(path: Path) -> Table:
    """Open a healsparse FITS file of numbers, booleans or records."""
    try:
        sparse = healsparse.HealSparseMap.read(str(path))
    except (RuntimeError, IndexError) as error:
        raise OSError(error) from error
    if sparse.is_wide_mask_map:
        raise InputError(
            f"{path} is a wide mask of bit flags, which does not say what is covered. "
            "Save the covered pixels as a boolean map, or their fractions as floats."
        )
    return SparseTable(path, sparse)


def write_healsparse(
    path: Path, nside: int, pixels: Ints, values: Floats, cards: Mapping[str, Any]
) -> None:
    """Write values on NEST pixels, without loss."""
    nside_coverage = max(min(32, nside), nside // 1024)
    sparse = healsparse.HealSparseMap.make_empty(
        nside_coverage, nside, values.dtype, metadata=dict(cards)
    )
    sparse.update_values_pix(np.array(pixels), values, check_unique=False)
    with atomic_file(path) as draft:
        sparse.write(str(draft))
