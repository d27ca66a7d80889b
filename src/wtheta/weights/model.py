"""Weights as a map, which applies to any catalog of the same survey."""

from dataclasses import dataclass, replace

import numpy as np

from wtheta.arrays import Floats
from wtheta.survey import Catalog, Footprint, SkyMap
from wtheta.survey.overlap import match_frames


@dataclass(frozen=True, eq=False)
class WeightMap:
    """One weight for each pixel of the cut mask `footprint`."""

    footprint: Footprint
    values: Floats

    @property
    def sky_map(self) -> SkyMap:
        mask = self.footprint
        return SkyMap(mask.nside, mask.pixels, self.values, mask.frame, "weights")

    def weighted_catalog(self, catalog: Catalog) -> Catalog:
        """The same rows in the same order, with their own weights times the map's, or 0 outside."""
        catalog, footprint = match_frames(catalog, self.footprint)
        index, inside = footprint.locate(catalog)
        weights = np.where(inside, self.values[index], 0) * catalog.weights_or_ones
        return replace(catalog, weights=weights)
