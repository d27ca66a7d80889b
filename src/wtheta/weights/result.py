"""A finished fit, and the weights that follow from it (Eq. 13)."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, CountMap, Footprint, SkyMap
from wtheta.survey.missing import area_deg2
from wtheta.weights.covariance import PixelCovariance
from wtheta.weights.density import coverage_mean
from wtheta.weights.estimators import Choice
from wtheta.weights.model import WeightMap
from wtheta.weights.options import FitOptions
from wtheta.weights.posterior import Posterior
from wtheta.weights.prepared import PreparedMaps

logger = logging.getLogger(__name__)

_LARGE_CUT = 0.1


@dataclass(frozen=True, eq=False)
class _Area:
    """The pixels of `fine` that have weights. Several fits may share one."""

    fine: Footprint
    kept: Bools

    @cached_property
    def footprint(self) -> Footprint:
        return self.fine.select(self.kept)


@dataclass(frozen=True, eq=False)
class WeightsFit:
    """The `posterior` of the eigenmaps' coefficients, and what it implies.

    overdensity: the galaxies' on the pixels of the fit.
    choice: the fit that the method arrived at.
    plain: the posterior without a ridge prior.

    The maps at full resolution are made when first used, so an ensemble does not pay for them.
    """

    prepared: PreparedMaps
    options: FitOptions
    overdensity: Floats
    pixel_covariance: PixelCovariance
    choice: Choice
    posterior: Posterior
    plain: Posterior

    @property
    def nside(self) -> int:
        """The resolution of the fit."""
        return self.prepared.coarse.nside

    @property
    def dof(self) -> int:
        return self.posterior.mean.size

    @property
    def chi2_null(self) -> float:
        """That of no trend at all, on `dof` degrees of freedom."""
        return self.plain.chi2(np.zeros(self.dof))

    @property
    def slope(self) -> Floats:
        """The fractional change of density per unit of each map. NaN for a map left out."""
        slope = self.prepared.to_slopes @ self.posterior.mean
        slope[list(self.prepared.dropped)] = np.nan
        return slope

    @property
    def slope_covariance(self) -> Floats:
        """The covariance of `slope`, from shot noise and clustering."""
        to_slopes = self.prepared.to_slopes
        covariance = to_slopes @ self.posterior.covariance @ to_slopes.T
        covariance[np.isnan(np.add.outer(self.slope, self.slope))] = np.nan
        return (covariance + covariance.T) / 2

    def parts(self, rows: Ints | None = None) -> tuple[Floats, Floats | float]:
        """The multiplicative and the additive systematics on pixels of the maps' footprint."""
        return self.prepared.split(np.nan_to_num(self.slope), self.options.subtract, rows)

    @property
    def systematics(self) -> SkyMap:
        """The fitted overdensity from the maps (Eq. 11), at full resolution, before the cut."""
        fine = self.prepared.stack.footprint
        values = np.where(self.prepared.usable, np.add(*self.parts()), np.nan)
        return SkyMap(fine.nside, fine.pixels, values, fine.frame, "systematics")

    @cached_property
    def _passes(self) -> Bools:
        """Where this fit alone has weights."""
        fine, usable, cut = self.prepared.stack.footprint, self.prepared.usable, self.options.cut
        scaled, added = self.parts()
        passes = usable & (np.abs(scaled) <= cut) & (np.abs(scaled + added) <= cut)
        if (share := area_deg2(fine, usable & ~passes) / fine.area_deg2) > _LARGE_CUT:
            logger.warning(
                f"The cut at {cut:g} removes {share:.0%} of {fine.name}. The contamination "
                "is too strong there, or the sample too small, for a linear model."
            )
        return passes

    @cached_property
    def _area(self) -> _Area:
        return _Area(self.prepared.stack.footprint, self._passes)

    @property
    def kept(self) -> Bools:
        """The pixels of the maps' footprint that have weights."""
        return self._area.kept

    @property
    def has_weights(self) -> bool:
        """Whether the cut leaves any area. The slopes hold either way."""
        return bool(self.kept.any())

    @property
    def cut_area_deg2(self) -> float:
        """The area where this fit's systematics exceed the cut in absolute value."""
        return area_deg2(self.prepared.stack.footprint, self.prepared.usable & ~self._passes)

    @property
    def footprint(self) -> Footprint:
        """The mask at full resolution, less missing values, wild pixels and the cut."""
        if not self.has_weights:
            raise InputError(
                f"The fitted systematics exceed {self.options.cut:g} on all of "
                f"{self._area.fine.name}, so the cut leaves nothing. Check the mask and the maps, "
                "or raise --cut."
            )
        return self._area.footprint

    @cached_property
    def weights(self) -> WeightMap:
        """Eq. 13 on the pixels of `footprint`."""
        return WeightMap(self.footprint, 1 / (1 + self.parts()[0][self.kept]))

    def weighted_counts(self, counts: CountMap) -> CountMap:
        """The summed weight of the galaxies inside `footprint`, on the count map's pixels.

        Where a pixel is partly cut, its galaxies are shared out as the fit expects them.
        """
        fine = self.prepared.stack.footprint
        nside = min(counts.nside, self.footprint.nside)
        kept = coverage_mean(fine, 1.0 * self.kept, nside)
        scaled = np.where(self.prepared.usable, self.parts()[0], 0)
        expected = coverage_mean(fine, np.maximum(1 + scaled, 0), nside)
        rows = kept.values > 0
        weights = kept.values[rows] / expected.values[rows]
        pixels = hp.children(kept.pixels[rows], nside, counts.nside)
        values = hp.lookup(counts.pixels, counts.values, pixels, 0)
        values = values * np.repeat(weights, (counts.nside // nside) ** 2)
        return CountMap(counts.nside, pixels, values, fine.frame, counts.name)

    def weighted(self, galaxies: Catalog | CountMap) -> Catalog | CountMap:
        if isinstance(galaxies, CountMap):
            return self.weighted_counts(galaxies)
        return self.weights.weighted_catalog(galaxies)


def on_shared_area(fits: Sequence[WeightsFit]) -> list[WeightsFit]:
    """Fits on the same maps, each kept to the area that all of them keep."""
    area = _Area(fits[0].prepared.stack.footprint, np.logical_and.reduce([f.kept for f in fits]))
    shared = [copy.copy(fit) for fit in fits]
    for fit in shared:  # A copy keeps what the fit has worked out about its own cut.
        vars(fit).pop("weights", None)
        vars(fit)["_area"] = area
    return shared
