"""Another set of weights against ours, as in Table 2 of Wagoner et al."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats
from wtheta.covariance import invert_covariance
from wtheta.errors import InputError
from wtheta.survey import DataVector
from wtheta.survey.datavector import STAT, SYS

# C_stat + C_sys is nearly singular, as smooth maps give smooth errors. Its modes with less than
# this share of the largest are left out, for rounding and the other weights' noise would rule them.
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Comparison:
    """chi2 of the difference in one redshift bin's w(theta), over `points` angular bins.

    `chi2_stat_sys` uses the errors of our weights alone, in their `modes` leading modes.
    `chi2_total` uses the whole covariance, and is None if the survey has none to invert.
    """

    tracer: str
    points: int
    chi2_stat_sys: float
    modes: int
    chi2_total: float | None


def compare_weights(
    debiased: DataVector, other_w: Floats, tracer: int, *, above_deg: float = 0.0
) -> Comparison:
    """Compare one auto-correlation, in the bins whose midpoints lie above an angle."""
    rows = debiased.rows(tracer, tracer)
    rows = rows[(debiased.theta_deg[rows] > above_deg) & np.isfinite(debiased.w[rows])]
    name = debiased.tracers[tracer].name
    if not rows.size:
        return Comparison(name, 0, 0.0, 0, None)
    ours = debiased.select(rows)
    difference, terms = other_w[rows] - ours.w, ours.covariances
    chi2, modes = _chi2(difference, terms[STAT].matrix + terms[SYS].matrix)
    total = None
    with suppress(InputError):
        total = float(np.sum((invert_covariance(ours).whitener @ difference) ** 2))
    return Comparison(name, rows.size, chi2, modes, total)


def _chi2(difference: Floats, covariance: Floats) -> tuple[float, int]:
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > _LEAST_VARIANCE * variances[-1]
    return float(np.sum((difference @ axes[:, kept]) ** 2 / variances[kept])), int(kept.sum())
