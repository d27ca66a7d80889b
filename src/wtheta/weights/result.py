"""A finished fit, and the weights that follow from it (Eq. 13)."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wtheta.arrays import Bools, Floats
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, CountMap, Footprint, SkyMap
from wtheta.survey.missing import area_deg2
from wtheta.survey.overlap import match_frames
from wtheta.weights.covariance import PixelCovariance
from wtheta.weights.density import coverage_mean
from wtheta.weights.estimators import Choice, Method
from wtheta.weights.prepared import PreparedMaps

logger = logging.getLogger(__name__)

_LARGE_CUT = 0.1


@dataclass(frozen=True, eq=False)
class WeightsFit:
    """The eigenmaps' `coefficients` with their `covariance`, and what they imply.

    `choice` says which fit `method` arrived at. The maps at full resolution are made when first
    used, so an ensemble that needs only slopes does not pay for them.
    """

    prepared: PreparedMaps
    method: Method
    choice: Choice
    pixel_covariance: PixelCovariance
    coefficients: Floats
    covariance: Floats
    cut: float

    @property
    def nside(self) -> int:
        """The resolution of the fit."""
        return self.prepared.coarse.nside

    @property
    def _to_slopes(self) -> Floats:
        return self.prepared.rotation / self.prepared.scale[:, None]

    @property
    def slope(self) -> Floats:
        """The fractional change of density per unit of each map. NaN for a map left out."""
        slope = self._to_slopes @ self.coefficients
        slope[list(self.prepared.dropped)] = np.nan
        return slope

    @property
    def slope_covariance(self) -> Floats:
        """The covariance of `slope`, from shot noise and clustering."""
        covariance = self._to_slopes @ self.covariance @ self._to_slopes.T
        covariance[np.isnan(np.add.outer(self.slope, self.slope))] = np.nan
        return (covariance + covariance.T) / 2

    @property
    def chi2_null(self) -> float:
        """The chi-squared of no trend at all, on ``len(coefficients)`` degrees of freedom."""
        return float(self.coefficients @ np.linalg.solve(self.covariance, self.coefficients))

    @cached_property
    def _systematics(self) -> Floats:
        total = self.prepared.combine(np.nan_to_num(self.slope))
        return np.where(self.prepared.usable, total, np.nan)

    @cached_property
    def _kept(self) -> Bools:
        fine, kept = self.prepared.stack.footprint, np.abs(self._systematics) <= self.cut
        if (share := area_deg2(fine, self.prepared.usable & ~kept) / fine.area_deg2) > _LARGE_CUT:
            logger.warning(
                f"The cut at {self.cut:g} removes {share:.0%} of {fine.name}. The contamination "
                "is too strong there, or the sample too small, for a linear model."
            )
        return kept

    @property
    def has_weights(self) -> bool:
        """Whether the cut leaves any area. The slopes hold either way."""
        return bool(self._kept.any())

    @cached_property
    def systematics(self) -> SkyMap:
        """The fitted overdensity from the maps (Eq. 11), at full resolution, before the cut."""
        fine = self.prepared.stack.footprint
        return SkyMap(fine.nside, fine.pixels, self._systematics, fine.frame, "systematics")

    @cached_property
    def footprint(self) -> Footprint:
        """The mask at full resolution, less missing values, wild pixels and the cut."""
        fine = self.prepared.stack.footprint
        if not self.has_weights:
            raise InputError(
                f"The fitted systematics exceed {self.cut:g} on all of {fine.name}, so the cut "
                "leaves nothing. Check the mask and the maps, or raise --cut."
            )
        return fine.select(self._kept)

    @cached_property
    def weights(self) -> SkyMap:
        """Eq. 13 on the pixels of `footprint`."""
        kept, values = self.footprint, 1 / (1 + self._systematics[self._kept])
        return SkyMap(kept.nside, kept.pixels, values, kept.frame, "weights")

    @property
    def cut_area_deg2(self) -> float:
        """The area where the fitted systematics exceed `cut` in absolute value."""
        return area_deg2(self.prepared.stack.footprint, self.prepared.usable & ~self._kept)

    def row_weights(self, catalog: Catalog) -> Floats:
        """Each row's weight, times its own if it has one. Rows outside `footprint` get 0."""
        catalog, footprint = match_frames(catalog, self.footprint)
        index, inside = footprint.locate(catalog)
        return np.where(inside, self.weights.values[index], 0) * catalog.weights_or_ones

    def weighted_catalog(self, catalog: Catalog) -> Catalog:
        """The same rows in the same order, with `row_weights`."""
        catalog, _ = match_frames(catalog, self.footprint)
        return replace(catalog, weights=self.row_weights(catalog))

    def weighted_counts(self, counts: CountMap) -> CountMap:
        """The summed weight of the galaxies inside `footprint`, on the count map's pixels.

        Where a pixel is partly cut, its galaxies are shared out as the fit expects them.
        """
        fine = self.prepared.stack.footprint
        nside = min(counts.nside, self.footprint.nside)
        kept = coverage_mean(fine, 1.0 * self._kept, nside)
        expected = coverage_mean(fine, np.maximum(1 + np.nan_to_num(self._systematics), 0), nside)
        rows = kept.values > 0
        weights = kept.values[rows] / expected.values[rows]
        pixels = hp.children(kept.pixels[rows], nside, counts.nside)
        values = hp.lookup(counts.pixels, counts.values, pixels, 0)
        values = values * np.repeat(weights, (counts.nside // nside) ** 2)
        return CountMap(counts.nside, pixels, values, fine.frame, counts.name)


def shared_footprint(fits: Sequence[WeightsFit]) -> Footprint:
    """The area that every fit keeps: one mask for several redshift bins."""
    if not fits:
        raise InputError("There is no fit to take a footprint from. Give at least one.")
    if len({fit.footprint.frame for fit in fits} - {None}) > 1:
        raise InputError("The fits are in different frames. Make them all with one mask.")
    nside = max(fit.footprint.nside for fit in fits)
    shared, *others = (fit.footprint.at_nside(nside) for fit in fits)
    for other in others:
        shared = shared.select(hp.locate(other.pixels, shared.pixels)[1])
    return shared
