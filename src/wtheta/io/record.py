"""What wtheta stores inside another code's format, for the facts that the format has no place for.

A record holds the tracers' own names and a data vector's JSON document. The format's own fields
always prevail, since other programs may have cut or edited them.
"""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wtheta.arrays import Ints
from wtheta.errors import InputError
from wtheta.io.jsontext import to_json
from wtheta.io.points import Points
from wtheta.io.vectors import vector_document, vector_from_document
from wtheta.survey import CovarianceTerm, DataVector, RedshiftDistribution, Tracer
from wtheta.survey.cells import effective_width
from wtheta.survey.matching import match_rows

logger = logging.getLogger(__name__)

FORMAT, FORMAT_VERSION = "wtheta-record", 1

# Ten times what sampling an n(z) on a file's grid can change: its mean, and its width as a share.
_SAME_MEAN, _SAME_WIDTH = 1e-4, 0.02


def describe_vector(vector: DataVector, *, whole: bool = False) -> dict[str, Any]:
    """The part of a record that describes w(theta).

    Unless `whole`, the largest covariance term is left to be found from the file's own total.
    """
    document: dict[str, Any] = dict(vector_document(vector))
    terms, total = vector.covariances, vector.covariance
    if total is None or whole:
        return {"vector": document, "rest": None}
    rest = max(terms, key=lambda key: np.trace(terms[key].matrix))
    document["covariances"][rest]["matrix"] = None
    return {"vector": document, "rest": rest, "variance": np.diag(total)}


def record_text(points: Points, file_names: Sequence[str]) -> str:
    """The record to store with `points`, whose tracers the file calls `file_names`. It is ASCII."""
    own = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "checksum": _checksum(points),
        "mean_z": _mean_redshifts(points),
        "names": {new: old.name for new, old in zip(file_names, points.tracers, strict=True)},
    }
    return to_json(own | {k: v for k, v in (points.record or {}).items() if k not in own})


def with_record(points: Points, text: str | None) -> Points:
    """Attach a file's record, and give the tracers their own names back."""
    if text is None:
        return points
    try:
        record = json.loads(text)
        version, names = record["format_version"], dict(record["names"])
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(points) from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{points.name} has format version {version}, and this wtheta reads {FORMAT_VERSION}. "
            "Upgrade wtheta."
        )
    tracers = [replace(each, name=names.get(each.name, each.name)) for each in points.tracers]
    return replace(points, tracers=tracers, record=record)


def is_unedited(points: Points) -> bool:
    """Whether wtheta wrote this file, and its rows, covariance and n(z) are still those."""
    if points.record is None or points.record.get("checksum") != _checksum(points):
        return False
    then = points.record["mean_z"]
    now = _mean_redshifts(points).items()
    return all(abs(mean - then.get(name, np.inf)) < _SAME_MEAN for name, mean in now)


def _mean_redshifts(points: Points) -> dict[str, float]:
    return {tracer.name: tracer.nz.mean for tracer in points.tracers if tracer.nz}


def recorded_terms(points: Points) -> list[str]:
    """The keys of the covariance terms that wtheta put into this file."""
    return list((points.record or {}).get("vector", {}).get("covariances", ()))


def restored_vector(points: Points) -> DataVector:
    """A file's w(theta), with all that its record adds."""
    plain = points.clustering()
    if not points.record or "vector" not in points.record:
        return plain
    stored = _stored_vector(points, points.record)
    places = {tracer.name: index for index, tracer in enumerate(stored.tracers)}
    try:
        order = [places[tracer.name] for tracer in plain.tracers]
        rows = match_rows(plain, stored, order)
    except InputError, KeyError:
        logger.warning(
            "%s has other tracers or angles than wtheta wrote. What it knew of the estimator, the "
            "survey and the number of mocks is left out.",
            points.name,
        )
        return plain
    stored = stored.select(rows)
    given = dict(zip(order, plain.tracers, strict=True))
    return replace(
        stored,
        tracers=[_tracer(given[index], stored.tracers[index]) for index in sorted(order)],
        pairs=np.searchsorted(sorted(order), stored.pairs),
        theta_deg=plain.theta_deg,
        w=plain.w,
        edges_deg=plain.edges_deg,
        covariances=_terms(points, plain, stored, rows),
    )


def _stored_vector(points: Points, record: Mapping[str, Any]) -> DataVector:
    try:
        document, rest = record["vector"], record["rest"]
        terms = dict(document["covariances"])
        if rest is not None:
            terms[rest] = terms[rest] | {"matrix": np.zeros([len(document["w"])] * 2)}
        return vector_from_document(document | {"covariances": terms})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise _damaged(points) from error


def _tracer(given: Tracer, stored: Tracer) -> Tracer:
    keep = given.nz is None or (stored.nz is not None and _is_sampling(given.nz, stored.nz))
    return stored if keep else replace(stored, nz=given.nz)


def _is_sampling(given: RedshiftDistribution, stored: RedshiftDistribution) -> bool:
    widening = effective_width(given) / effective_width(stored) - 1
    return abs(given.mean - stored.mean) < _SAME_MEAN and abs(widening) < _SAME_WIDTH


def _terms(
    points: Points, plain: DataVector, stored: DataVector, rows: Ints
) -> Mapping[str, CovarianceTerm]:
    assert points.record is not None
    total, rest = plain.covariance, points.record["rest"]
    if rest is None:
        return plain.covariances or stored.covariances
    if total is None:
        return {}
    if not np.allclose(np.diag(total), np.array(points.record["variance"])[rows], 1e-6, 0):
        logger.warning(
            "%s has another covariance than wtheta wrote. It is taken as free of sampling noise.",
            points.name,
        )
        return plain.covariances
    matrix = total - np.asarray(stored.covariance)
    np.fill_diagonal(matrix, np.maximum(np.diag(matrix), 0))
    return {**stored.covariances, rest: replace(stored.covariances[rest], matrix=matrix)}


def _checksum(points: Points) -> str:
    sums = np.zeros(0) if points.covariance is None else np.abs(points.covariance).sum(axis=0)
    # Single precision, since a file that we update may store no more.
    numbers = np.sort(np.concatenate([points.values, points.scale, sums])).astype("<f4")
    return hashlib.sha256(np.nan_to_num(numbers).tobytes()).hexdigest()


def _damaged(points: Points) -> InputError:
    return InputError(f"{points.name}: wtheta's own entry in it is damaged. Write the file again.")
