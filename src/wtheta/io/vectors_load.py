"""One data vector from the files that a user brings."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from wtheta.errors import InputError
from wtheta.io.covariance import with_covariance_file
from wtheta.io.exchange import open_data_vector
from wtheta.io.nz import read_nz
from wtheta.sphere.pixels import ARCMIN2_PER_SR
from wtheta.survey import CovarianceTerm, DataVector, Tracer
from wtheta.survey.datavector import WEIGHTS_TERMS, distinct_names
from wtheta.survey.geometry import common_geometry

logger = logging.getLogger(__name__)

_AREA_TOLERANCE = 0.01
_NUMBER = r"\d+(?:\.\d+)?"
# Rubin's deepest samples have about 50 galaxies per square arcminute.
_MAX_DENSITY_PER_ARCMIN2 = 100


def load_data_vector(
    paths: Sequence[str | Path],
    *,
    nz: str | Path | None = None,
    covariance: str | Path | None = None,
    n_mocks: int | None = None,
    theta_unit: str | None = None,
    area_deg2: float | None = None,
    densities_per_arcmin2: Sequence[float] | None = None,
) -> DataVector:
    """Join files of any format in the order given, then add what they lack.

    `nz`, `covariance`, the area and the densities replace those of the files. `theta_unit` is
    that of files that state none. `n_mocks` is the number of samples behind `covariance`.
    """
    if n_mocks is not None and covariance is None:
        raise InputError("A number of mocks (--cov-mocks) describes a covariance file. Give --cov.")
    _check_order([Path(path) for path in paths])
    vectors = [open_data_vector(path, theta_unit) for path in paths]
    vector = vectors[0] if len(vectors) == 1 else _joined(vectors)
    if covariance is not None:
        vector = with_covariance_file(vector, covariance, n_mocks)
    elif len(vectors) > 1 and any(part.survey_terms for part in vectors):
        logger.warning(
            "The files' own covariances of the survey are left out, since they lack the covariance "
            "between redshift bins. A fit needs one for all bins (--cov), or computes it."
        )
    tracers = vector.tracers if nz is None else with_nz(vector.tracers, nz)
    if densities_per_arcmin2 is not None:
        tracers = _with_densities(tracers, densities_per_arcmin2)
    area = vector.area_deg2 if area_deg2 is None else area_deg2
    return replace(vector, tracers=tracers, area_deg2=area)


def _check_order(paths: Sequence[Path]) -> None:
    names = [str(path) for path in paths]
    if not names or len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"The data files are {names}. Give each redshift bin's file once.")
    shapes = {re.sub(_NUMBER, "#", name) for name in names}
    numbers = [[float(digits) for digits in re.findall(_NUMBER, name)] for name in names]
    # A shell lists bin10 before bin2, and before bin1 too in locales that ignore punctuation.
    as_listed = names in (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name)))
    if len(shapes) == 1 and as_listed and numbers != sorted(numbers):
        early = next(i for i in range(len(names)) if numbers[i] > numbers[i + 1])
        raise InputError(
            f"{names[early]} comes before {names[early + 1]}, as a shell pattern lists them, but "
            "files are matched to the n(z) and the covariance by position. List them in order."
        )


def _joined(vectors: Sequence[DataVector]) -> DataVector:
    if len({None if each.window is None else each.window.tobytes() for each in vectors}) > 1:
        raise InputError(
            "The data files come from different estimators. Measure every redshift bin with pair "
            "counts, or with the same --lmax."
        )
    tracers = [tracer for vector in vectors for tracer in vector.tracers]
    names = distinct_names([tracer.name for tracer in tracers])
    tracers = [replace(tracer, name=name) for tracer, name in zip(tracers, names, strict=True)]
    offsets = np.cumsum([0] + [len(vector.tracers) for vector in vectors])
    edges = [vector.edges_deg for vector in vectors if vector.edges_deg is not None]
    areas = np.array([vector.area_deg2 for vector in vectors], dtype=np.float64)
    one_area = np.ptp(areas) <= _AREA_TOLERANCE * areas[0]
    return DataVector(
        tracers,
        np.concatenate([v.pairs + offset for v, offset in zip(vectors, offsets, strict=False)]),
        np.concatenate([vector.theta_deg for vector in vectors]),
        np.concatenate([vector.w for vector in vectors]),
        np.concatenate(edges) if len(edges) == len(vectors) else None,
        _weights_terms(vectors),
        area_deg2=float(areas.mean()) if one_area else None,
        window=vectors[0].window,
        pixel_deg=max(vector.pixel_deg or 0 for vector in vectors) or None,
        geometry=common_geometry([v.geometry for v in vectors]) if one_area else None,
        resolved_power=vectors[0].resolved_power,
    )


def _weights_terms(vectors: Sequence[DataVector]) -> dict[str, CovarianceTerm]:
    """C_stat and C_sys, which do not join one redshift bin to another."""
    terms = {}
    for key in WEIGHTS_TERMS:
        own = [vector.covariances.get(key) for vector in vectors]
        if first := next(filter(None, own), None):
            blocks = [
                term.matrix if term else np.zeros([len(vector)] * 2)
                for term, vector in zip(own, vectors, strict=True)
            ]
            terms[key] = replace(first, matrix=block_diag(*blocks))
    return terms


def with_nz(tracers: Sequence[Tracer], path: str | Path) -> list[Tracer]:
    """The tracers with the n(z) of a text table, which must have one column for each."""
    nzs = read_nz(path)
    if len(nzs) != len(tracers):
        raise InputError(
            f"{path} has n(z) for {len(nzs)} redshift bins, but the data have {len(tracers)}. Give "
            "one column per bin, in their order. To fit only some bins, give them all and then "
            "choose (--tomo-bins)."
        )
    return [replace(tracer, nz=nz) for tracer, nz in zip(tracers, nzs, strict=True)]


def _with_densities(tracers: Sequence[Tracer], per_arcmin2: Sequence[float]) -> list[Tracer]:
    if len(per_arcmin2) != len(tracers):
        raise InputError(
            f"There are {len(per_arcmin2)} densities for {len(tracers)} redshift bins. "
            "Give one for each (--density)."
        )
    densities = densities_per_sr(per_arcmin2)
    return [replace(t, density_per_sr=n) for t, n in zip(tracers, densities, strict=True)]


def densities_per_sr(per_arcmin2: Sequence[float]) -> list[float]:
    """Check and convert the densities that a user gives."""
    if not all(0 < density <= _MAX_DENSITY_PER_ARCMIN2 for density in per_arcmin2):
        raise InputError(
            f"The densities are {list(per_arcmin2)}. Give galaxies per square arcminute, above 0 "
            f"and up to {_MAX_DENSITY_PER_ARCMIN2} (--density)."
        )
    return [density * ARCMIN2_PER_SR for density in per_arcmin2]
