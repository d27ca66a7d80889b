"""A survey's mocks: from a seed and a number to catalogs, or straight to w(theta)."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from wtheta.arrays import Floats
from wtheta.covariance import gaussian_matrix, with_mask, with_resolution
from wtheta.errors import InputError
from wtheta.measure import measure
from wtheta.mocks.galaxies import Contamination, GalaxySampler
from wtheta.mocks.lognormal import LognormalFields
from wtheta.mocks.pixel_route import PixelRoute
from wtheta.mocks.streams import Purpose, stream
from wtheta.sphere.pixels import nside_at_least
from wtheta.survey import AngularBins, Catalog, DataVector, Footprint, Tracer
from wtheta.survey.datavector import empty_vector
from wtheta.theory import Cosmology, angular_correlation, angular_spectra
from wtheta.theory.correlation import MIN_THETA_DEG
from wtheta.threads import single_threaded

Route = Literal["auto", "pixels", "points"]

_USUAL_NSIDES = (256, 2048)
_FEWEST_GALAXIES, _MOST_POINTS = 100, 2e8
# A bin is faithful if the mocks' expected w is within this share of one mock's error of the theory.
_FAITHFUL = 0.1


@dataclass(frozen=True, eq=False)
class MockSurvey:
    """Realisation i depends on this value and on i alone. Make one with `build`.

    theory: the rows that are measured, with the theory's w and the tracers.
    route: "points" counts the pairs of a catalog; "pixels" has the same distribution, much sooner.
    """

    footprint: Footprint
    bins: AngularBins
    theory: DataVector
    fields: LognormalFields
    contamination: Contamination | None
    seed: int
    route: Route

    @classmethod
    def build(
        cls,
        cosmology: Cosmology,
        tracers: Sequence[Tracer],
        footprint: Footprint,
        bins: AngularBins,
        *,
        seed: int,
        cross: bool = False,
        nside: int | None = None,
        nonlinear: bool = True,
        contamination: Contamination | None = None,
        route: Route = "auto",
    ) -> Self:
        """Each tracer needs its n(z), bias and density.

        `nside` is the density field's resolution. By default it resolves the first bin, up to 2048.
        `nonlinear` gives the spectra a halofit broadband; the wiggles are damped either way.
        """
        if seed < 0 or route not in ("auto", "pixels", "points"):
            raise InputError("Give a seed of 0 or more, and the route auto, pixels or points.")
        numbers = [(tracer.density_per_sr or 0) * footprint.area_sr for tracer in tracers]
        if min(numbers) < _FEWEST_GALAXIES:
            name = tracers[int(np.argmin(numbers))].name
            raise InputError(f"{name} would have {min(numbers):.0f} galaxies. Check its density.")
        sizes = {np.size(each) for each in vars(contamination or Contamination()).values()}
        if not sizes <= {1, len(footprint)}:
            raise InputError("The contamination needs one value for each pixel of the footprint.")
        if nside is None:
            nside = usual_nside(bins)
        with single_threaded():
            theory = with_mask(empty_vector(tracers, bins, cross), footprint)
            lmax = LognormalFields.target_lmax(nside)
            spectra = angular_spectra(cosmology, tracers, lmax, nonlinear=nonlinear)
            lognormal = LognormalFields.matching(spectra, footprint, nside)
            theory = replace(theory, w=_theory(theory, cosmology, nonlinear))
            theory = with_resolution(theory, lognormal.spectra, spectra)
            mocks = cls(footprint, bins, theory, lognormal, contamination, seed, "points")
            has_pixels = (
                route != "points" and not contamination and PixelRoute.resolves(nside, bins)
            )
            if has_pixels and mocks._pixel_route.is_valid:
                return replace(mocks, route="pixels")
        if route == "pixels":
            raise InputError(
                "The pixel route needs clean mocks, and bins that start six cells out and fit the "
                'footprint. Raise nside, or use route = "auto".'
            )
        if sum(numbers) > _MOST_POINTS:
            raise InputError(
                f"Each mock would be a catalog of {sum(numbers):.2g} galaxies, and the limit is "
                f"{_MOST_POINTS:.0g}. Check the densities, or start the bins at larger angles."
            )
        return mocks

    def __getstate__(self) -> dict[str, Any]:
        """Workers rebuild the tables, which are larger than what they come from."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def _sampler(self) -> GalaxySampler:
        return GalaxySampler(self.footprint, self.fields.cells.nside)

    @cached_property
    def _pixel_route(self) -> PixelRoute:
        return PixelRoute(self.fields, self.theory, self.bins)

    @property
    def cross(self) -> bool:
        return len(self.theory.tracer_pairs) > len(self.theory.tracers)

    @property
    def expected_w(self) -> Floats:
        """The fields' own w in the rows of `theory`, with no integral constraint."""
        return self.fields.expected_w(self.theory.tracer_pairs, self.bins)

    @cached_property
    def faithful_above_deg(self) -> float:
        """Below this angle the mocks' expected w is more than 0.1 of its error from the theory."""
        sigma = np.sqrt(np.diag(gaussian_matrix(self.theory, self.fields.spectra)))
        close = (np.abs(self.expected_w - self.theory.w) <= _FAITHFUL * sigma).reshape(
            -1, len(self.bins)
        )
        return float(self.bins.edges_deg[np.flatnonzero(~close.all(axis=0)).max(initial=-1) + 1])

    def catalogs(self, realisation: int) -> list[Catalog]:
        """One catalog for each redshift bin. Contamination does not change the field."""
        return [
            self.galaxies(realisation, index, density, self.contamination)
            for index, density in enumerate(self.fields.draw(self.seed, realisation))
        ]

    def galaxies(
        self, realisation: int, index: int, density: Floats, contamination: Contamination | None
    ) -> Catalog:
        """One redshift bin's catalog, given its field."""
        purpose = Purpose.CONTAMINATED if contamination else Purpose.CLEAN
        tracer, rng = self.theory.tracers[index], stream(self.seed, purpose, realisation, index)
        mean = tracer.density_per_sr or 0
        return self._sampler.catalog(mean, density, rng, contamination, tracer.name)

    def measure(self, catalogs: Sequence[Catalog]) -> Floats:
        """The exact w(theta) of one realisation's catalogs."""
        return measure(catalogs, self.footprint, self.bins, cross=self.cross, min_overlap=0).w

    def w(self, realisation: int) -> Floats:
        """One realisation's w(theta), in the rows of `theory`."""
        if self.route == "points":
            return self.measure(self.catalogs(realisation))
        counts = [
            self._sampler.counts(
                (tracer.density_per_sr or 0) * density,
                stream(self.seed, Purpose.CLEAN, realisation, index),
            )
            for index, (tracer, density) in enumerate(
                zip(self.theory.tracers, self.fields.draw(self.seed, realisation), strict=True)
            )
        ]
        rng = stream(self.seed, Purpose.PAIR_NOISE, realisation)
        return self._pixel_route.measure(np.array(counts), rng)


def usual_nside(bins: AngularBins) -> int:
    """The density field's default resolution."""
    return int(np.clip(nside_at_least(6.5 / max(bins.edges_rad[0], 1e-9)), *_USUAL_NSIDES))


def _theory(layout: DataVector, cosmology: Cosmology, nonlinear: bool) -> Floats:
    """NaN in the bins that reach below the theory's smallest angle."""
    assert layout.edges_deg is not None
    known = layout.edges_deg @ [0.9, 0.1] > 1.1 * MIN_THETA_DEG
    w = np.full(len(layout), np.nan)
    if known.any():
        w[known] = angular_correlation(layout.select(known), cosmology, nonlinear=nonlinear)
    return w
