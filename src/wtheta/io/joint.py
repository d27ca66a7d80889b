"""A 3x2pt vector from a SACC or CosmoSIS two-point file."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from wtheta.errors import InputError
from wtheta.impact.joint import KINDS, JointVector, field_tracers
from wtheta.io.exchange import read_points
from wtheta.io.points import STATISTICS, Points

logger = logging.getLogger(__name__)


def read_joint_vector(
    path: str | Path, *, theta_unit: str | None = None, n_mocks: int | None = None
) -> JointVector:
    """Bins come in order of mean redshift and rows by bins and angle, whatever the file's order.

    `n_mocks` is the number of samples behind the covariance, which neither format can state.
    """
    whole = read_points(path, theta_unit)
    points = whole.select(np.isin(whole.kinds, KINDS))
    if not len(points):
        raise InputError(
            f"{path} holds no correlation function in real space: its points are "
            f"{whole.describe()}. Give a file with {', '.join(KINDS)}."
        )
    if others := [kind for kind in whole.contents if kind not in KINDS]:
        logger.warning("%s: the model has no %s. They are left out.", path, ", ".join(others))
    lenses, sources = (_by_redshift(points, lens) for lens in (True, False))
    fields = [("GPR", i) for i in lenses] + [(q, i) for q in ("G+R", "G-R") for i in sources]
    pairs = [
        [fields.index(side) for side in zip(STATISTICS[kind].quantities, pair, strict=True)]
        for kind, pair in zip(points.kinds, points.pairs, strict=True)
    ]
    lens_bins, source_bins = (tuple(points.tracers[i] for i in each) for each in (lenses, sources))
    vector = points.as_vector(field_tracers(lens_bins, source_bins), np.array(pairs))
    terms = {key: replace(term, n_samples=n_mocks) for key, term in vector.covariances.items()}
    vector = replace(vector, covariances=terms)
    order = np.lexsort([vector.theta_deg, *vector.pairs.T[::-1]])
    return JointVector(str(path), lens_bins, source_bins, vector.select(order))


def _by_redshift(points: Points, lens: bool) -> list[int]:
    means = [tracer.nz.mean if tracer.nz else 0 for tracer in points.tracers]
    return sorted(points.sides(lens=lens), key=means.__getitem__)
