"""The last step of every route: from normalised pair sums to a data vector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wtheta.arrays import Floats
from wtheta.measure.coverage import Coverage
from wtheta.measure.geometry import mask_geometry
from wtheta.sphere.legendre import cap_areas_sr
from wtheta.sphere.pixels import DEG2_PER_SR
from wtheta.survey import AngularBins, DataVector, Tracer
from wtheta.survey.datavector import distinct_names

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


def data_vector(
    names: Sequence[str],
    effective_numbers: Sequence[float],
    pairs: Sequence[tuple[int, int]],
    bins: AngularBins,
    w: Floats,
    coverage: Coverage,
    rr: Floats,
) -> DataVector:
    """Tracers take the catalogs' names. `rr` has each angular bin's share of the mask's pairs."""
    area, randoms = coverage.area_sr, None
    if not coverage.is_mask:
        randoms = float(coverage.weight**2 / np.sum(coverage.cells[2] ** 2) / area)
    tracers = [
        Tracer(name, density_per_sr=float(number / area), randoms_per_sr=randoms)
        for name, number in zip(distinct_names(names), effective_numbers, strict=True)
    ]
    vector = DataVector.from_blocks(tracers, pairs, bins, w, area_deg2=float(area * DEG2_PER_SR))
    return replace(vector, geometry=mask_geometry(coverage, bins, rr))
