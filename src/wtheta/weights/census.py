"""What the cut costs a sample (Wagoner et al., Table 1 and Figure 1)."""

from dataclasses import dataclass

import numpy as np

from wtheta.survey import Catalog, CountMap, Footprint, RedshiftDistribution
from wtheta.survey.overlap import match_frames
from wtheta.survey.stacking import stack_redshifts
from wtheta.weights.density import sample_on


@dataclass(frozen=True, eq=False)
class Census:
    """The galaxies in a footprint, whatever their weights. `nz` needs their redshifts."""

    count: int
    area_deg2: float
    per_arcmin2: float
    nz: RedshiftDistribution | None


def take_census(galaxies: Catalog | CountMap, footprint: Footprint) -> Census:
    nz = None
    if isinstance(galaxies, Catalog):
        galaxies, footprint = match_frames(galaxies, footprint)
        inside = footprint.locate(galaxies)[1] & (galaxies.weights_or_ones > 0)
        count = int(np.count_nonzero(inside))
        if galaxies.redshift is not None:
            nz = stack_redshifts(galaxies.select(inside))
    else:
        count = round(float(sample_on(galaxies, footprint).weights.sum()))
    return Census(count, footprint.area_deg2, count / (footprint.area_deg2 * 3600), nz)
