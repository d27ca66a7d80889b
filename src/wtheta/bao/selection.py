"""Which rows enter a fit, and whether they can measure the BAO."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.bao.settings import FitSettings
from wtheta.errors import InputError
from wtheta.survey import AngularBins, DataVector
from wtheta.survey.matching import is_off_centre
from wtheta.theory import Cosmology, linear_theory
from wtheta.theory.spectra import distributions

logger = logging.getLogger(__name__)

_BIAS_RANGE_DEG = (0.5, 2.5)
# The rows must reach this far to each side of a peak, whose own width is about a tenth.
_PEAK_MARGIN = 0.1
_CROSS_REACH = {"all": np.inf, "adjacent": 1, "none": 0}


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen redshift bins of a data vector, and which of their rows serve what.

    vector: all angles of those bins, which are renumbered from 0.
    bins, rows: where its tracers and its rows were.
    inside, for_bias: the rows that serve alpha, and the biases.
    """

    vector: DataVector
    bins: list[int]
    rows: Ints
    inside: Bools
    for_bias: Bools

    @property
    def used(self) -> Bools:
        return self.inside | self.for_bias

    def used_alone(self, settings: FitSettings) -> tuple[DataVector, FitSettings]:
        """The rows in use, and the settings under which a fit of those makes the same choices."""
        theta = self.vector.theta_deg[self.for_bias]
        ends = 0.999 * float(theta.min()), 1.001 * float(theta.max())
        return self.vector.select(self.used), replace(settings, tomo_bins=None, bias_range_deg=ends)


def choose_rows(vector: DataVector, cosmology: Cosmology, settings: FitSettings) -> Selection:
    """Refuse a choice that cannot measure the BAO. The values of w are not looked at."""
    present = np.unique(vector.pairs).tolist()
    bins = present if settings.tomo_bins is None else sorted(settings.tomo_bins)
    if not bins or len(set(bins) & set(present)) < len(bins):
        raise InputError(
            f"The redshift bins to fit are {bins}, and the data have {present}. "
            "Name each at most once, counting from 0 (--tomo-bins)."
        )
    near = np.diff(vector.pairs)[:, 0] <= _CROSS_REACH[settings.cross]
    rows = np.flatnonzero(np.isin(vector.pairs, bins).all(axis=1) & near)
    kept, tracers = vector.select(rows), [vector.tracers[index] for index in bins]
    vector = replace(kept, tracers=tracers, pairs=np.searchsorted(bins, kept.pairs))
    inside = vector.inside(*settings.theta_range_deg)
    _check_peaks(vector, inside, cosmology)
    vector.select(inside).check_pixels()
    _check_row_counts(vector, inside, settings.broadband_terms + 3)
    _check_z_eff(vector, settings.z_eff)
    return Selection(vector, bins, rows, inside, bias_rows(vector, settings.bias_range_deg))


def with_bin_edges(vector: DataVector, bins: AngularBins) -> DataVector:
    """Give data that state only an angle for each row the bins that they were measured in."""
    if vector.edges_deg is not None:
        raise InputError("These data state their own bins. Leave out --bins.")
    index = np.searchsorted(bins.edges_deg, vector.theta_deg) - 1
    distinct = len(np.unique(np.column_stack([vector.pairs, index]), axis=0))
    if index.min() < 0 or index.max() >= len(bins) or distinct < len(vector):
        raise InputError(
            f"The data's angles, {vector.theta_deg.min():.4g}-{vector.theta_deg.max():.4g} deg, do "
            "not lie one in each of the bins. Give the bins that they were measured in (--bins)."
        )
    edges = bins.edges_deg[index[:, None] + np.arange(2)]
    if (bad := is_off_centre(vector.theta_deg, edges.mean(axis=1), np.ptp(edges, axis=1))).any():
        low, high = edges[bad][0]
        raise InputError(
            f"The data have an angle of {vector.theta_deg[bad][0]:.4g} deg, which is no centre of "
            f"the bin {low:.4g}-{high:.4g} deg. Give the bins that they were measured in (--bins)."
        )
    return replace(vector, edges_deg=edges)


def bias_rows(vector: DataVector, range_deg: tuple[float, float] | None) -> Bools:
    """The auto-correlations inside a range, of which every tracer must have some."""
    is_auto, (low, high) = vector.pairs[:, 0] == vector.pairs[:, 1], range_deg or _BIAS_RANGE_DEG
    rows = vector.inside(low, high) & is_auto
    if range_deg is None and is_auto.any() and not vector.inside(0, high).any():
        # A nearby sample's data start beyond the usual range, as its BAO peak lies further out.
        rows = is_auto & (vector.theta_deg <= np.quantile(vector.theta_deg[is_auto], 1 / 3))
    for index, tracer in enumerate(vector.tracers):
        if index not in vector.pairs[rows, 0]:
            raise InputError(
                f"{tracer.name} has no auto-correlation between {low:g} and {high:g} deg, where "
                "the bias is fitted. Give a range that holds data below the BAO peak "
                "(--bias-range)."
            )
    return rows


def check_finite(vector: DataVector, samples: Floats) -> None:
    """`samples` holds one or more w(theta) in the rows of `vector`."""
    if (bad := np.argwhere(~np.isfinite(samples))).size:
        number, row = bad[0]
        which = f" in data vector {number}" if len(samples) > 1 else ""
        raise InputError(
            f"w(theta) of {vector.pair_name(*vector.pairs[row])} is {samples[number, row]} at "
            f"{vector.theta_deg[row]:.4g} deg{which}, and {len(bad)} of the points in use are not "
            "numbers. Correct them, or choose ranges or redshift bins without them."
        )


def mean_redshifts(vector: DataVector) -> Floats:
    return np.array([nz.mean for nz in distributions(vector.tracers)])


def peaks_deg(vector: DataVector, cosmology: Cosmology) -> Floats:
    """Each tracer's BAO angle at its mean redshift (Chan et al., Eq. 26)."""
    linear = linear_theory(cosmology)
    return np.degrees([1 / linear.dm_over_rd(z) for z in mean_redshifts(vector)])


def warn_of_ranges(selection: Selection, cosmology: Cosmology, settings: FitSettings) -> None:
    vector, (least, most) = selection.vector, settings.alpha_range
    peaks = peaks_deg(vector, cosmology)
    for index, (tracer, peak) in enumerate(zip(vector.tracers, peaks, strict=True)):
        low, high = span_deg(vector, (vector.pairs == index).any(axis=1) & selection.inside)
        if low > peak / most or high < peak / least:
            logger.warning(
                "The range of angles is too short for the whole search: the BAO peak of %s lies "
                "at %.2g-%.2g deg for alpha in %g-%g, and the points cover %.2g-%.2g deg. Widen "
                "--theta-range, or narrow --alpha-range.",
                *(tracer.name, peak / most, peak / least, least, most, low, high),
            )
    highest = vector.theta_deg[selection.for_bias].max()
    if settings.bias_range_deg is None and highest > _BIAS_RANGE_DEG[1]:
        logger.info("The biases are fitted up to %.3g deg.", highest)


def span_deg(vector: DataVector, rows: Bools) -> tuple[float, float]:
    """The angles that rows cover. A midpoint covers half the way to its neighbour."""
    if not rows.any():
        return np.inf, -np.inf
    if vector.edges_deg is not None:
        return float(vector.edges_deg[rows].min()), float(vector.edges_deg[rows].max())
    theta = np.unique(vector.theta_deg[rows])
    half_steps = np.diff(theta) / 2 if theta.size > 1 else np.zeros(1)
    return max(theta[0] - half_steps[0], 0), theta[-1] + half_steps[-1]


def _check_row_counts(vector: DataVector, inside: Bools, fewest: int) -> None:
    for pair in vector.tracer_pairs:
        if (count := np.count_nonzero(inside[vector.rows(*pair)])) < fewest:
            raise InputError(
                f"{vector.pair_name(*pair)} has {count} points in the range of the fit, which "
                f"needs {fewest}. Widen the range (--theta-range), fit fewer terms "
                "(--broadband-terms), or measure in narrower bins."
            )


def _check_z_eff(vector: DataVector, z_eff: float | None) -> None:
    """Far from the galaxies, D_M / r_d would be the template cosmology's extrapolation."""
    means = mean_redshifts(vector)
    low, high = 0.95 * means.min(), 1.05 * means.max()
    if z_eff is not None and not low <= z_eff <= high:
        raise InputError(
            f"The effective redshift is {z_eff:g}, but these bins measure distances from z = "
            f"{low:.3f} to {high:.3f}. Give one in that range (--z-eff), or leave it to the fit."
        )


def _check_peaks(vector: DataVector, inside: Bools, cosmology: Cosmology) -> None:
    """Refuse rows that miss a tracer's BAO peak, where a fit would only follow the noise."""
    peaks = peaks_deg(vector, cosmology)
    for index, (tracer, peak) in enumerate(zip(vector.tracers, peaks, strict=True)):
        own = (vector.pairs == index).any(axis=1)
        low, high = span_deg(vector, own & inside)
        if _covers(low, high, peak):
            continue
        first, last = span_deg(vector, own)
        measure = f"The data span {first:.3g}-{last:.3g} deg: measure and fit"
        remedy = "Use" if _covers(first, last, peak) else measure
        start, end = suitable_range_deg(peaks)
        covered = f"cover {low:.3g}-{high:.3g} deg" if low <= high else "are none"
        raise InputError(
            f"The range misses the BAO peak of {tracer.name}, which lies near {peak:.3g} deg at "
            f"its mean redshift of {mean_redshifts(vector)[index]:.3f}: the points in range "
            f"{covered}. {remedy} --theta-range {start:g}deg:{end:g}deg, or leave this bin out "
            "(--tomo-bins)."
        )


def _covers(low_deg: float, high_deg: float, peak_deg: float) -> bool:
    return low_deg <= peak_deg * (1 - _PEAK_MARGIN) and high_deg >= peak_deg * (1 + _PEAK_MARGIN)


def suitable_range_deg(peaks: Floats) -> tuple[float, float]:
    """The usual range if it holds these BAO angles for the usual alphas, or else one that does."""
    (low, high), (least, most) = FitSettings.theta_range_deg, FitSettings.alpha_range
    first, last = float(peaks.min()), float(peaks.max())
    if low <= first / most and last / least <= high:
        return low, high
    low, high = max(low, first / 5), min(max(high, 1.45 * last), 180)
    return round(min(low, first / 2), 1), float(np.ceil(high))
