"""Which rows enter a fit, and whether they can measure the BAO."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wtheta.arrays import Bools, Ints
from wtheta.errors import InputError
from wtheta.sphere.pixels import nside_at_least, pixel_width_deg
from wtheta.survey import DataVector
from wtheta.theory import LinearTheory
from wtheta.theory.spectra import distributions

logger = logging.getLogger(__name__)

# The rows must reach this far to each side of a peak, whose own width is about a tenth.
_PEAK_MARGIN = 0.1


def choose_tracers(vector: DataVector, tomo_bins: Sequence[int] | None) -> tuple[DataVector, Ints]:
    """Keep the chosen tracers, renumbered from 0. Also return the rows that were kept."""
    present = np.unique(vector.pairs).tolist()
    chosen = present if tomo_bins is None else sorted(tomo_bins)
    if not chosen or len(set(chosen) & set(present)) < len(chosen):
        raise InputError(
            f"The redshift bins to fit are {chosen}, and the data have {present}. "
            "Name each at most once, counting from 0 (--tomo-bins)."
        )
    rows = np.flatnonzero(np.isin(vector.pairs, chosen).all(axis=1))
    kept = vector.select(rows)
    tracers = [vector.tracers[index] for index in chosen]
    return replace(kept, tracers=tracers, pairs=np.searchsorted(chosen, kept.pairs)), rows


def check_finite(vector: DataVector) -> None:
    if (bad := np.flatnonzero(~np.isfinite(vector.w))).size:
        raise InputError(
            f"w(theta) of {_name(vector, *vector.pairs[bad[0]])} is {vector.w[bad[0]]} at "
            f"{vector.theta_deg[bad[0]]:.4g} deg, and {bad.size} of the points in use are not "
            "numbers. Correct them, or choose ranges or redshift bins without them."
        )


def check_row_counts(vector: DataVector, inside: Bools, fewest: int) -> None:
    for pair in vector.tracer_pairs:
        if (count := np.count_nonzero(inside[vector.rows(*pair)])) < fewest:
            raise InputError(
                f"{_name(vector, *pair)} has {count} points in the range of the fit, which needs "
                f"{fewest}. Widen the range (--theta-range), or measure in narrower bins."
            )


def check_pixels(vector: DataVector, inside: Bools) -> None:
    """Refuse count maps so coarse that their pixels' lattice shows in the bins."""
    if vector.pixel_deg is None or vector.edges_deg is None or not inside.any():
        return
    if (width := np.diff(vector.edges_deg[inside]).min()) < 2 * vector.pixel_deg:
        raise InputError(
            f"The count maps' pixels are {vector.pixel_deg:.2g} deg wide, and a BAO fit in bins of "
            f"{width:.2g} deg needs them half as wide as that. Give catalogs, or counts at nside "
            f"{nside_at_least(2 * pixel_width_deg(1) / width)} or more."
        )


def check_peaks(
    vector: DataVector, inside: Bools, linear: LinearTheory, alpha_range: tuple[float, float]
) -> None:
    """Refuse rows that miss a tracer's BAO peak, where a fit would only follow the noise."""
    means = [nz.mean for nz in distributions(vector.tracers)]
    peaks = np.degrees([1 / linear.dm_over_rd(z) for z in means])
    for index, (tracer, peak) in enumerate(zip(vector.tracers, peaks, strict=True)):
        own = (vector.pairs == index).any(axis=1)
        low, high = _span_deg(vector, own & inside)
        if low <= peak * (1 - _PEAK_MARGIN) and high >= peak * (1 + _PEAK_MARGIN):
            if low > peak / alpha_range[1] or high < peak / alpha_range[0]:
                logger.warning(
                    "The BAO peak of %s, near %.2g deg, leaves the fitted range for some alpha "
                    "in %g-%g. Use %s to cover them all.",
                    *(tracer.name, peak, *alpha_range, _advice(peaks.min(), peaks.max())),
                )
            continue
        first, last = _span_deg(vector, own)
        measured = first <= peak * (1 - _PEAK_MARGIN) and last >= peak * (1 + _PEAK_MARGIN)
        remedy = "Use" if measured else f"The data span {first:.3g}-{last:.3g} deg: measure and fit"
        covered = f"cover {low:.3g}-{high:.3g} deg" if low <= high else "are none"
        raise InputError(
            f"The range misses the BAO peak of {tracer.name}, which lies near {peak:.3g} deg at "
            f"its mean redshift of {means[index]:.3f}: the points in range {covered}. "
            f"{remedy} {_advice(peaks.min(), peaks.max())}, or leave this bin out (--tomo-bins)."
        )


def _advice(lowest_peak_deg: float, highest_peak_deg: float) -> str:
    low, high = max(0.5, lowest_peak_deg / 5), min(max(5, 1.45 * highest_peak_deg), 180)
    return f"--theta-range {min(low, lowest_peak_deg / 2):.1f}deg:{np.ceil(high):g}deg"


def _span_deg(vector: DataVector, rows: Bools) -> tuple[float, float]:
    """The angles that rows cover. A midpoint covers half the way to its neighbour."""
    if not rows.any():
        return np.inf, -np.inf
    if vector.edges_deg is not None:
        return vector.edges_deg[rows].min(), vector.edges_deg[rows].max()
    theta = np.unique(vector.theta_deg[rows])
    half_steps = np.diff(theta) / 2 if theta.size > 1 else np.zeros(1)
    return max(theta[0] - half_steps[0], 0), theta[-1] + half_steps[-1]


def _name(vector: DataVector, i: int, j: int) -> str:
    return " x ".join(dict.fromkeys(vector.tracers[index].name for index in (i, j)))
