"""Covariances in files: a text matrix, or the terms of a data vector in any format."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wtheta.arrays import Ints
from wtheta.errors import InputError
from wtheta.io.atomic import atomic_file
from wtheta.io.exchange import format_of, open_data_vector
from wtheta.io.source import reading
from wtheta.io.vectors_text import read_covariance
from wtheta.survey import CovarianceTerm, DataVector
from wtheta.survey.matching import match_rows

TEXT_FORMAT, TEXT_FORMAT_VERSION = "wtheta-covariance", 1
_LONGEST_HEADER = 1000
# Areas or densities that differ by more than this factor belong to different samples.
_SAME_SAMPLE = 1.2
_UNNAMED = re.compile(r"bin \d+")
_NOISE = ("n_samples", "fixed_modes", "mode_samples")


def with_covariance_file(
    vector: DataVector, path: str | Path, n_mocks: int | None = None
) -> DataVector:
    """The vector with a file's covariance in place of the survey's. Its weights' terms stay.

    A text matrix has the vector's rows in order, and `n_mocks` is the number of samples behind it.
    A file that wtheta wrote knows that number itself. A data vector's rows are matched by key.
    """
    terms: Mapping[str, CovarianceTerm]
    if format_of(Path(path)) != "text":
        stored = open_data_vector(path)
        if not stored.survey_terms:
            raise InputError(f"{path} holds no covariance. Make one with wtheta covariance.")
        stored = stored.select(rows_in(vector, stored, path))
        check_same_sample(vector, stored, path)
        terms = stored.survey_terms
    elif noise := _stated_noise(Path(path)):
        terms = {"file": replace(read_covariance(path), **noise)}
    else:
        return vector.with_survey_terms({"file": read_covariance(path, n_mocks)})
    counts = [term.n_samples for term in terms.values() if term.n_samples]
    if n_mocks is not None and n_mocks not in counts:
        raise InputError(
            f"{path} says that it comes from {counts[0] if counts else 'no'} mocks, not {n_mocks}. "
            "Leave that number out (--cov-mocks)."
        )
    return vector.with_survey_terms(terms)


def check_same_sample(vector: DataVector, stored: DataVector, path: str | Path) -> None:
    """Refuse the covariance of another area or density. `stored` has the rows of `vector`."""
    found = [("area in deg2", vector.area_deg2, stored.area_deg2)] + [
        (
            f"density per steradian of {vector.tracers[own].name}",
            vector.tracers[own].density_per_sr,
            stored.tracers[other].density_per_sr,
        )
        for own, other in np.unique([vector.pairs.ravel(), stored.pairs.ravel()], axis=1).T.tolist()
    ]
    for what, ours, theirs in found:
        if ours and theirs and not 1 / _SAME_SAMPLE < ours / theirs < _SAME_SAMPLE:
            raise InputError(
                f"{path} is of another sample: the {what} is {theirs:.4g} there and {ours:.4g} in "
                "the data. Give this sample's, or correct for the difference with wtheta "
                "covariance --kind corrected --proxy."
            )


def rows_in(vector: DataVector, stored: DataVector, path: str | Path) -> Ints:
    """Where each row of `vector` is in `stored`, which was read from `path`.

    Tracers are matched by name if `stored` has every name, and else by position.
    """
    wanted, offered = ([tracer.name for tracer in each.tracers] for each in (vector, stored))
    # A tracer that the user did not name is called by its place, which says nothing in a subset.
    if set(wanted) <= set(offered) and not any(map(_UNNAMED.fullmatch, wanted)):
        tracers = [offered.index(name) for name in wanted]
    elif len(wanted) == len(offered):
        tracers = list(range(len(wanted)))
    else:
        raise InputError(
            f"{path} has {len(offered)} redshift bin(s), and the data have {len(wanted)}. Give all "
            "the data, in the same order."
        )
    if np.asarray(vector.window).tolist() != np.asarray(stored.window).tolist():
        raise InputError(
            f"{path} is for another estimator than the data. Measure both with pair counts, or "
            "with the same --lmax."
        )
    try:
        return match_rows(vector, stored, tracers)
    except InputError as error:
        raise InputError(f"{path} does not fit the data: {error}. Use the same bins.") from error


def write_covariance_text(path: str | Path, term: CovarianceTerm) -> None:
    """The matrix, uncorrected and at full precision, below one comment that gives its noise."""
    header = {"format": TEXT_FORMAT, "format_version": TEXT_FORMAT_VERSION}
    header |= {key: getattr(term, key) for key in _NOISE}
    with atomic_file(Path(path)) as draft:
        np.savetxt(draft, term.matrix, header=json.dumps(header))


def _stated_noise(path: Path) -> dict[str, Any] | None:
    """What `write_covariance_text` put in the first line, if it wrote this file."""
    with reading(path), path.open("rb") as file:
        line = file.readline(_LONGEST_HEADER)
    if f'"format": "{TEXT_FORMAT}"'.encode() not in line:
        return None
    with suppress(ValueError, KeyError, TypeError):
        header = json.loads(line.decode("utf-8-sig").removeprefix("#"))
        noise = {key: header[key] for key in _NOISE if key in header}
        is_whole = all(isinstance(value, int | None) for value in noise.values())
        if is_whole and header["format_version"] == TEXT_FORMAT_VERSION:
            return noise
    raise InputError(
        f"{path} has a first line that this wtheta cannot read. Write the file again, or upgrade."
    )
