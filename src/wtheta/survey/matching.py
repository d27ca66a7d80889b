"""Finding the rows of one data vector in another, by tracers and angle."""

from collections.abc import Sequence

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.survey.datavector import DataVector

# Of a bin's width. It allows for rounding, and for a mask's pull on the pairs' mean angle.
_SLACK = 0.04
# Of its angle: the width of a lone bin whose edges neither vector gives.
_USUAL_WIDTH = 0.2


def match_rows(wanted: DataVector, offered: DataVector, tracers: Sequence[int]) -> Ints:
    """The row of `offered` for each row of `wanted`. Other angular bins are refused.

    `tracers` holds the index in `offered` of each tracer of `wanted`.
    """
    found = np.empty(len(wanted), dtype=np.int64)
    for a, b in wanted.tracer_pairs:
        label = f"{wanted.tracers[a].name} x {wanted.tracers[b].name}"
        rows = _by_angle(wanted, wanted.rows(a, b))
        candidates = _by_angle(offered, offered.rows(tracers[a], tracers[b]))
        if not candidates.size:
            raise InputError(f"{label} has no counterpart")
        theta, others = wanted.theta_deg[rows], offered.theta_deg[candidates]
        nearest = np.abs(np.log(theta[:, None] / others)).argmin(axis=1)
        found[rows] = candidates[nearest]
        width = _widths(wanted, rows)
        if offered.edges_deg is not None or (wanted.edges_deg is None and others.size > 1):
            width = _widths(offered, candidates)[nearest]
        if wanted.edges_deg is not None and offered.edges_deg is not None:
            offsets = np.abs(wanted.edges_deg[rows] - offered.edges_deg[found[rows]])
            bad = offsets.max(axis=1) > _SLACK * width
        else:
            bad = is_off_centre(theta, others[nearest], width)
            if rows.size > 1 and np.diff(nearest).min() != 1:
                bad[:] = True
        if bad.any():
            row = rows[bad][0]
            raise InputError(
                f"the angular bins of {label} differ: {_describe(wanted, row)} against "
                f"{_describe(offered, found[row])}, in {rows.size} and {candidates.size} bins"
            )
    return found


def is_off_centre(theta: Floats, centre: Floats, width: Floats) -> Bools:
    """Codes quote a bin's geometric, plain or area-weighted mean, which span width^2 / 5 theta."""
    return np.abs(theta - centre) > width * (_SLACK + width / (5 * theta))


def _by_angle(vector: DataVector, rows: Ints) -> Ints:
    return rows[np.argsort(vector.theta_deg[rows])]


def _widths(vector: DataVector, rows: Ints) -> Floats:
    if vector.edges_deg is not None:
        return np.ptp(vector.edges_deg[rows], axis=1)
    theta = vector.theta_deg[rows]
    if theta.size == 1:
        return _USUAL_WIDTH * theta
    gaps = np.pad(np.diff(theta), 1, mode="edge")
    return np.minimum(gaps[:-1], gaps[1:])


def _describe(vector: DataVector, row: int) -> str:
    angles = [vector.theta_deg[row]] if vector.edges_deg is None else vector.edges_deg[row]
    return "-".join(f"{60 * angle:.5g}" for angle in angles) + " arcmin"
