"""The last step of every route: from normalised pair sums to a data vector."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from wtheta.arrays import Floats
from wtheta.measure.coverage import Coverage
from wtheta.sphere.legendre import cap_areas_sr
from wtheta.sphere.pixels import DEG2_PER_SR
from wtheta.survey import AngularBins, DataVector, Tracer

# Where less than this share of a typical ring lies in the mask, the integrated RR is mostly error.
_LEAST_RING_SHARE = 2e-4
# This share of all pairs is enough, however large the ring.
_ALWAYS_RESOLVED = 1e-3


def landy_szalay(dd: Floats, dr: Floats, rr: Floats) -> Floats:
    """Each term is a share of all its pairs. For two tracers, `dr` is the mean of theirs."""
    return (dd - 2 * dr + rr) / rr


def resolved_rr(rr: Floats, coverage: Coverage, bins: AngularBins) -> Floats:
    """An integrated RR, with NaN in the bins that hold no pairs of the coverage to speak of."""
    floor = _LEAST_RING_SHARE * np.diff(cap_areas_sr(bins.edges_rad)) / coverage.area_sr
    return np.where(rr > np.minimum(floor, _ALWAYS_RESOLVED), rr, np.nan)


def tracer_pairs(n_tracers: int, cross: bool) -> list[tuple[int, int]]:
    """(0, 0), (1, 1), ... or with `cross` (0, 0), (0, 1), ..., (1, 1), ..."""
    pairs = combinations_with_replacement(range(n_tracers), 2)
    return [(a, b) for a, b in pairs if cross or a == b]


def data_vector(
    names: Sequence[str],
    effective_numbers: Sequence[float],
    pairs: Sequence[tuple[int, int]],
    bins: AngularBins,
    w: Floats,
    coverage: Coverage,
) -> DataVector:
    """Tracers take the catalogs' names, numbered if any repeats."""
    if len(set(names)) < len(names):
        names = [f"{name} {number}" for number, name in enumerate(names)]
    area = coverage.area_sr
    tracers = [
        Tracer(name, density_per_sr=float(number / area))
        for name, number in zip(names, effective_numbers, strict=True)
    ]
    return DataVector.from_blocks(tracers, pairs, bins, w, area_deg2=float(area * DEG2_PER_SR))
