"""wtheta's own result file: one data vector, with its tracers and covariance terms, as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wtheta.errors import InputError
from wtheta.io.atomic import atomic_file
from wtheta.io.jsontext import to_json
from wtheta.io.source import reading
from wtheta.survey import CovarianceTerm, DataVector, RedshiftDistribution, Tracer
from wtheta.survey.geometry import MaskGeometry

FORMAT = "wtheta-data-vector"
FORMAT_VERSION = 1


def write_data_vector(
    path: str | Path, vector: DataVector, *, extra: Mapping[str, object] | None = None
) -> None:
    """Write every field at full precision. `extra` is kept under that key, for people to read."""
    content = {**vector_document(vector), "extra": extra or {}}
    write_document(path, FORMAT, FORMAT_VERSION, content)


def vector_document(vector: DataVector) -> dict[str, object]:
    """Every field of a vector, ready for `to_json`."""
    return {
        "tracers": [
            {
                "name": tracer.name,
                "nz": tracer.nz and {"z": tracer.nz.z, "density": tracer.nz.density},
                "density_per_sr": tracer.density_per_sr,
                "bias": tracer.bias,
                "randoms_per_sr": tracer.randoms_per_sr,
            }
            for tracer in vector.tracers
        ],
        "pairs": vector.pairs,
        "theta_deg": vector.theta_deg,
        "w": vector.w,
        "edges_deg": vector.edges_deg,
        "area_deg2": vector.area_deg2,
        "window": vector.window,
        "pixel_deg": vector.pixel_deg,
        "geometry": vector.geometry and dict(vars(vector.geometry)),
        "resolved_power": vector.resolved_power,
        "covariances": {key: dict(vars(term)) for key, term in vector.covariances.items()},
    }


def write_document(
    path: str | Path, name: str, format_version: int, content: Mapping[str, object]
) -> None:
    """Write a JSON object that starts with its format's name and version, and wtheta's version."""
    from importlib.metadata import version  # Slow to load, and most commands write nothing.

    header = {"format": name, "format_version": format_version, "wtheta_version": version("wtheta")}
    with atomic_file(Path(path)) as draft:
        draft.write_text(to_json({**header, **content}) + "\n", encoding="utf-8")


def is_result_file(path: str | Path) -> bool:
    """Whether a file holds a JSON object, as a result file does and a table of numbers cannot."""
    return _read(path, 256).decode("utf-8-sig", errors="ignore").lstrip().startswith("{")


def read_data_vector(path: str | Path) -> DataVector:
    """Read a file from `write_data_vector`, whatever its suffix."""
    content = _read(path)
    try:
        document = json.loads(content)
    except ValueError as error:
        raise InputError(
            f"{path} is not a whole wtheta result file ({error}). Write it again."
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} holds no w(theta). Give a file from wtheta measure --out.")
    if (found := document.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found}, and this wtheta reads {FORMAT_VERSION}. "
            "Upgrade wtheta."
        )
    try:
        return vector_from_document(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} has a missing or damaged entry ({error}). Write it again."
        ) from error


def _read(path: str | Path, size: int = -1) -> bytes:
    with reading(Path(path)), Path(path).open("rb") as file:
        return file.read(size)


def vector_from_document(document: Mapping[str, Any]) -> DataVector:
    """The inverse of `vector_document`."""
    tracers = [
        Tracer(
            entry["name"],
            entry["nz"] and RedshiftDistribution(entry["nz"]["z"], entry["nz"]["density"]),
            entry["density_per_sr"],
            entry["bias"],
            entry.get("randoms_per_sr"),
        )
        for entry in document["tracers"]
    ]
    return DataVector(
        tracers,
        document["pairs"],
        document["theta_deg"],
        np.array(document["w"], dtype=np.float64),
        document["edges_deg"],
        {key: CovarianceTerm(**term) for key, term in document["covariances"].items()},
        document["area_deg2"],
        document["window"],
        document["pixel_deg"],
        MaskGeometry(**document["geometry"]) if document.get("geometry") else None,
        document.get("resolved_power"),
    )
