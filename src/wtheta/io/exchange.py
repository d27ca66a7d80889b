"""Writing and opening a data vector in any of its formats."""

import gzip
import json
import logging
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wtheta.errors import InputError
from wtheta.io import vectors
from wtheta.io.atomic import atomic_file
from wtheta.io.overwrite import check_replaceable
from wtheta.io.points import Points
from wtheta.io.record import describe_vector, is_unedited, restored_vector
from wtheta.io.source import reading
from wtheta.io.vectors_text import read_text_vector
from wtheta.survey import DataVector
from wtheta.survey.angles import check_unit

logger = logging.getLogger(__name__)

FORMATS = ("json", "sacc", "sacc-hdf5", "twopoint", "ecsv")
JOINT_FORMATS = ("sacc", "sacc-hdf5", "twopoint")

_BY_SUFFIX = {".sacc": "sacc", ".hdf5": "sacc-hdf5", ".h5": "sacc-hdf5", ".ecsv": "ecsv"}
_BY_SUFFIX |= {".fits": "twopoint", ".fit": "twopoint"}


def format_for(path: Path, format: str | None = None) -> str:
    """The format to write: the one given, or else the one that the name suggests."""
    if format not in (None, *FORMATS):
        raise InputError(f"{format!r} is not a format. Use {', '.join(FORMATS)}.")
    if path.suffix.lower() == ".gz":
        raise InputError(f"{path}: wtheta does not compress its output. Drop the .gz.")
    named = _BY_SUFFIX.get(path.suffix.lower(), "json")
    if named == "twopoint" and "sacc" in path.name.lower():
        named = "sacc"
    if (path.suffix, format) in ((".fits", "sacc-hdf5"), (".hdf5", "sacc")):
        raise InputError(f"sacc would misread {path} by its suffix. End the name in .sacc.")
    return format or named


def format_of(path: Path) -> str:
    """The format of an existing file, by its content: one of `FORMATS`, or "text"."""
    opener: Any = gzip.open if path.suffix == ".gz" else open
    with reading(path), opener(path, "rb") as file:
        start = file.read(2048)
    if start.startswith(b"\x89HDF"):
        return "sacc-hdf5"
    if start.startswith(b"SIMPLE  ="):
        return _fits_format(path)
    if b"%ECSV" in start[:16] and b"name: tracer_1" in start:
        return "ecsv"
    return "json" if vectors.is_result_file(path) else "text"


def _fits_format(path: Path) -> str:
    from astropy.io import fits

    with suppress(OSError), warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        for hdu in hdus:
            if "SACCTYPE" in hdu.header or hdu.header.get("2PTDATA"):
                return "sacc" if "SACCTYPE" in hdu.header else "twopoint"
    raise InputError(
        f"{path} is FITS, but neither a whole SACC file nor a whole CosmoSIS two-point file. Give "
        "one of those, a wtheta result or a text table."
    )


def read_points(path: str | Path, theta_unit: str | None = None) -> Points:
    """All two-point functions of galaxies in a SACC or CosmoSIS two-point file.

    `theta_unit` is for a file that states none. SACC files never do, and default to arcminutes.
    """
    path = Path(path)
    check_unit(theta_unit)
    format = format_of(path)
    if format not in JOINT_FORMATS:
        raise InputError(f"{path} is neither a SACC nor a CosmoSIS two-point file. Give one.")
    if format == "twopoint":
        from wtheta.io.twopoint import read_twopoint

        return read_twopoint(path, theta_unit)
    from wtheta.io.saccfile import read_sacc

    return read_sacc(path, hdf5=format == "sacc-hdf5", theta_unit=theta_unit)


def open_data_vector(path: str | Path, theta_unit: str | None = None) -> DataVector:
    """The w(theta) in a file of any format, with its part of the covariance."""
    path = Path(path)
    format = format_of(path)
    if format == "json":
        return vectors.read_data_vector(path)
    if format == "text":
        return read_text_vector(path, theta_unit)
    return restored_vector(_points(path, format, theta_unit))


def read_extra(path: str | Path) -> dict[str, Any]:
    """The `extra` that a data vector was saved with. Empty for a file that is not ours."""
    path = Path(path)
    format = format_of(path)
    with suppress(ValueError, KeyError, TypeError):
        if format == "json":
            return dict(json.loads(path.read_bytes())["extra"])
        if format != "text":
            return dict((_points(path, format).record or {})["extra"])
    return {}


def _points(path: Path, format: str, theta_unit: str | None = None) -> Points:
    if format != "ecsv":
        return read_points(path, theta_unit)
    from wtheta.io.ecsv import read_ecsv

    return read_ecsv(path)


def check_writable(
    path: str | Path, format: str | None = None, kinds: Collection[str] = ("wtheta",)
) -> None:
    """Refuse a name that cannot be written, or that holds anything but our own unedited data.

    `kinds` are the statistics that will be written. A file with any other is not replaced.
    """
    path = Path(path)
    format_for(path, format)
    with suppress(InputError):
        found = format_of(path) if path.is_file() else None
        if found in (*JOINT_FORMATS, "ecsv"):
            old = _points(path, found)
            if is_unedited(old) and set(old.contents) <= set(kinds):
                return
    check_replaceable(path, vectors.FORMAT)


def save_data_vector(
    path: str | Path,
    vector: DataVector,
    *,
    format: str | None = None,
    extra: Mapping[str, object] | None = None,
) -> None:
    """Write in one of `FORMATS`, by default the one that the name suggests.

    Every format gives the same vector back. `read_extra` gives back `extra`.
    """
    path = Path(path)
    format = format_for(path, format)
    if format == "json":
        check_writable(path, format)
        vectors.write_data_vector(path, vector, extra=extra)
        return
    record = describe_vector(vector, whole=format == "ecsv") | {"extra": extra or {}}
    save_points(path, replace(Points.from_vector(vector, str(path)), record=record), format)
    if format != "ecsv":
        _warn_of_limits(path, vector)


def save_points(path: Path, points: Points, format: str) -> None:
    """Write a new file in one of `JOINT_FORMATS` or, for w(theta) alone, as ECSV."""
    check_writable(path, format, set(points.kinds))
    with atomic_file(path) as draft:
        if format == "ecsv":
            from wtheta.io.ecsv import write_ecsv

            write_ecsv(draft, points)
        elif format == "twopoint":
            from wtheta.io.twopoint import write_twopoint

            write_twopoint(draft, points)
        else:
            from wtheta.io.saccfile import write_sacc

            write_sacc(draft, points, hdf5=format == "sacc-hdf5")


def _warn_of_limits(path: Path, vector: DataVector) -> None:
    """Tell of what wtheta will read back but a cosmology code will not know."""
    if any(tracer.nz is None for tracer in vector.tracers):
        logger.warning("%s lacks n(z). Add it with wtheta convert --nz.", path)
    if not np.isfinite(vector.w).all():
        logger.warning("%s has bins without a value (NaN). Cut them in other codes.", path)
    if vector.window is not None:
        logger.warning("%s is a harmonic estimate, whose window other codes will not apply.", path)
    for term in vector.covariances.values():
        if term.n_samples is not None:
            logger.info(
                "%s: %s comes from %d samples, and is stored with no correction for that.",
                *(path, term.name, term.n_samples),
            )
