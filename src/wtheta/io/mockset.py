"""A folder of mocks, as the samples of one data vector's rows."""

import json
from dataclasses import dataclass
from pathlib import Path

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.io.covariance import rows_in
from wtheta.io.mockfolder import MANIFEST, MEAN, read_mocks
from wtheta.io.vectors import read_data_vector
from wtheta.survey import DataVector
from wtheta.theory import Cosmology


@dataclass(frozen=True, eq=False)
class MockSet:
    """`samples` has shape (mocks, rows), and `mean` has the same rows, with the mocks' own tracers.

    `cosmology` and `nonlinear` are those of the mocks' spectra. The first is None for a user's.
    """

    path: Path
    samples: Floats
    mean: DataVector
    cosmology: Cosmology | None
    nonlinear: bool


def read_mock_set(path: str | Path, vector: DataVector) -> MockSet:
    """Every mock in a folder from `wtheta mocks`, in the rows of `vector`."""
    path = Path(path)
    samples = read_mocks(path)
    if not len(samples) or not (path / MEAN).exists():
        raise InputError(f"{path} holds no finished mocks. Run wtheta mocks again to make them.")
    mean = read_data_vector(path / MEAN)
    rows = rows_in(vector, mean, path)
    settings = json.loads((path / MANIFEST).read_bytes())["settings"]
    cosmology = Cosmology(**settings["cosmology"]) if "cosmology" in settings else None
    return MockSet(
        path, samples[:, rows], mean.select(rows), cosmology, settings.get("nonlinear", True)
    )
