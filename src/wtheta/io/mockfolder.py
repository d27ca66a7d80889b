"""A folder of measured mocks, which grows one whole realisation at a time."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.io.atomic import atomic_file
from wtheta.io.covariance import write_covariance_text
from wtheta.io.jsontext import to_json
from wtheta.io.vectors import write_data_vector, write_document
from wtheta.survey import CovarianceTerm, DataVector

FORMAT, FORMAT_VERSION = "wtheta-mocks", 1
MANIFEST, MEAN, THEORY, COVARIANCE = "mocks.json", "mean.json", "theory.json", "covariance.txt"
CATALOGS = "catalogs"


class MockFolder:
    """`settings` is all that the mocks depend on. A folder made with others is refused."""

    def __init__(self, path: str | Path, settings: Mapping[str, object]) -> None:
        self.path, self._settings = Path(path), json.loads(to_json(settings))
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path} is a file. Give a folder for the mocks.")
        if (self.path / MANIFEST).exists():
            stored = _manifest(self.path)["settings"]
            if keys := [
                k for k in stored | self._settings if stored.get(k) != self._settings.get(k)
            ]:
                raise InputError(
                    f"{path} holds mocks that differ in: {', '.join(keys)}. Restore those settings "
                    "and inputs, or use another folder."
                )
        elif self.path.is_dir() and any(not f.name.startswith(".") for f in self.path.iterdir()):
            raise InputError(f"{path} holds other files. Give a new or empty folder for the mocks.")

    def begin(self) -> None:
        if not (self.path / MANIFEST).exists():
            write_document(
                self.path / MANIFEST, FORMAT, FORMAT_VERSION, {"settings": self._settings}
            )

    def has(self, number: int, source: str | None) -> bool:
        """Whether a realisation is stored whole. `source` identifies the user's files behind it."""
        record = _record(self.path, number)
        if record and record["source"] != source:
            raise InputError(
                f"Mock {number} in {self.path} came from {record['source']}, and would now come "
                f"from {source}. Restore the inputs, or use another folder."
            )
        return record is not None

    def store(self, number: int, w: Floats, source: str | None) -> None:
        with atomic_file(_file(self.path, number)) as draft:
            draft.write_text(to_json({"w": w, "source": source}), encoding="utf-8")

    def summarise(self, layout: DataVector, n: int, extra: Mapping[str, object]) -> DataVector:
        """Write and return the mean of the first n, with their covariance if n is 2 or more."""
        mean, moments = np.zeros(len(layout)), np.zeros((len(layout), len(layout)))
        for count, w in enumerate(_samples(self.path, n), 1):
            step = w - mean
            mean += step / count
            moments += np.outer(step, w - mean)
        vector = replace(layout, w=mean, covariances={})
        if n > 1:
            term = CovarianceTerm(np.nan_to_num(moments) / (n - 1), n, "The mocks' covariance")
            vector = vector.with_covariance("mocks", term)
            write_covariance_text(self.path / COVARIANCE, term)
        else:
            (self.path / COVARIANCE).unlink(missing_ok=True)
        write_data_vector(self.path / MEAN, vector, extra={"n": n, **extra})
        return vector


def read_mocks(path: str | Path, n: int | None = None) -> Floats:
    """The first n realisations, by default all up to the first gap, shape (n, rows of the mean)."""
    path = Path(path)
    _manifest(path)
    if n is None:
        n = next(number for number in range(10**9) if not _file(path, number).exists())
    return np.array(list(_samples(path, n)))


def _samples(path: Path, n: int) -> Iterator[Floats]:
    for number in range(n):
        if (record := _record(path, number)) is None:
            raise InputError(f"{path} lacks mock {number}. Run wtheta mocks again to make it.")
        yield record["w"]


def _file(path: Path, number: int) -> Path:
    return path / "realisations" / f"{number:06d}.json"


def _record(path: Path, number: int) -> dict[str, Any] | None:
    """None if it is absent, or was cut short by a crash of the machine."""
    try:
        record = json.loads(_file(path, number).read_bytes())
        return {"w": np.array(record["w"], dtype=np.float64), "source": record["source"]}
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None


def _manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        known = (manifest["format"], manifest["format_version"]) == (FORMAT, FORMAT_VERSION)
    except OSError, ValueError, KeyError, TypeError:
        known = False
    if not known:
        raise InputError(
            f"{path} has no {MANIFEST} that this wtheta reads. Give a folder of mocks."
        )
    return manifest
