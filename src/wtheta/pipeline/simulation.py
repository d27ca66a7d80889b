"""The mocks that a configuration describes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from wtheta.cache import checksum
from wtheta.errors import InputError
from wtheta.mocks import Contamination, MockSurvey
from wtheta.pipeline.config import Config
from wtheta.pipeline.inputs import (
    property_maps,
    read_coverage,
    read_galaxies,
    read_layout,
    stacked_nz,
)
from wtheta.survey import AngularBins, Catalog, CountMap, DataVector, Footprint, Tracer
from wtheta.survey.counts import align_counts
from wtheta.survey.datavector import empty_vector
from wtheta.survey.overlap import confirm_overlap, match_frames, place_map
from wtheta.theory import Cosmology

# Raise this whenever a change to the code changes what a seed gives.
_GENERATOR = 2


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a set of mocks depends on, read and checked but not yet computed."""

    cosmology: Cosmology
    tracers: Sequence[Tracer]
    footprint: Footprint
    bins: AngularBins
    contamination: Contamination | None
    options: dict[str, Any]

    @property
    def layout(self) -> DataVector:
        return empty_vector(self.tracers, self.bins, self.options["cross"])

    @property
    def counts(self) -> list[float]:
        """Each tracer's expected number of galaxies."""
        return [(tracer.density_per_sr or 0) * self.footprint.area_sr for tracer in self.tracers]

    def build(self) -> MockSurvey:
        arguments = (self.cosmology, self.tracers, self.footprint, self.bins)
        return MockSurvey.build(*arguments, contamination=self.contamination, **self.options)

    def settings(self) -> dict[str, object]:
        """Plain values, and checksums of the arrays."""
        mask, contamination = self.footprint, self.contamination
        return self.options | {
            "generator": _GENERATOR,
            "cosmology": asdict(self.cosmology),
            "mask": checksum(mask.nside, mask.pixels, mask.fraction),
            "bins": np.round(self.bins.edges_deg, 10),
            "n(z)": [
                t.nz and checksum(np.array([t.nz.z, t.nz.density], np.float32))
                for t in self.tracers
            ],
            "bias": [tracer.bias for tracer in self.tracers],
            "density": [f"{tracer.density_per_sr:.9g}" for tracer in self.tracers],
            "contamination": contamination
            and [checksum(np.asarray(each, np.float32)) for each in vars(contamination).values()],
        }


def read_recipe(config: Config, *, contaminated: bool = False) -> Recipe:
    """Densities and n(z) that the configuration does not give are those of its catalogs."""
    tracers = read_layout(config).tracers
    lacking = [
        what
        for what, missing in {
            "cosmology": config.cosmology is None,
            "a mask in place of randoms": config.survey.randoms,
            "each tracer's n(z)": not all(
                t.nz or each.has_redshifts for t, each in zip(tracers, config.tracers, strict=True)
            ),
            "each tracer's bias": any(tracer.bias is None for tracer in tracers),
            "each tracer's galaxies or density": not all(
                each.has_data or each.density_per_arcmin2 for each in config.tracers
            ),
            "slopes in [mocks]": contaminated and not config.mocks.slopes,
        }.items()
        if missing
    ]
    if lacking:
        raise InputError(f"Mocks need {', and '.join(lacking)}. Add that to the configuration.")
    footprint = read_coverage(config)
    assert isinstance(footprint, Footprint)
    tracers, footprint = complete_tracers(config, tracers, footprint)
    recipe = recipe_for(config, tracers, footprint, seed=config.mocks.seed)
    return replace(
        recipe, contamination=_contamination(config, footprint) if contaminated else None
    )


def complete_tracers(
    config: Config, tracers: Sequence[Tracer], footprint: Footprint
) -> tuple[Sequence[Tracer], Footprint]:
    """With the densities and n(z) of their galaxies, if they lack any; and the frame settled."""
    if all(tracer.nz and tracer.density_per_sr for tracer in tracers):
        return tracers, footprint
    complete = []
    for tracer, each in zip(tracers, read_galaxies(config), strict=True):
        density, footprint = _density(each, footprint, config.survey.min_overlap)
        nz = tracer.nz or stacked_nz(each, footprint)
        complete.append(replace(tracer, nz=nz, density_per_sr=tracer.density_per_sr or density))
    return complete, footprint


def recipe_for(
    config: Config, tracers: Sequence[Tracer], footprint: Footprint, *, seed: int
) -> Recipe:
    """Clean mocks of tracers that have their n(z), bias and density."""
    assert config.cosmology is not None
    options = config.mocks.model_dump(include={"nside", "nonlinear", "route"})
    options |= {"seed": seed, "cross": config.measure.cross}
    # Mock galaxies fill the edge pixels, so they have no use for a polygon's sharp boundary.
    bins, pixels = AngularBins.parse(config.measure.bins), replace(footprint, region=None)
    return Recipe(config.cosmology, tracers, pixels, bins, None, options)


def _density(
    galaxies: Catalog | CountMap, footprint: Footprint, min_overlap: float
) -> tuple[float, Footprint]:
    """The density with the galaxies' shot noise, and the footprint with its frame settled."""
    if isinstance(galaxies, CountMap):
        galaxies, footprint = align_counts(galaxies, footprint, min_overlap=min_overlap)
        number = float(np.nansum(galaxies.on(footprint.at_nside(galaxies.nside)), dtype=np.float64))
    else:
        galaxies, footprint = match_frames(galaxies, footprint)
        weights = galaxies.weights_or_ones[
            confirm_overlap(galaxies, footprint, min_overlap=min_overlap)
        ]
        number = float(weights.sum() ** 2 / (weights @ weights))
    return number / footprint.area_sr, footprint


def _contamination(config: Config, footprint: Footprint) -> Contamination:
    """Each slope times its map's offset from the footprint's mean, as `wtheta weights` fits it."""
    assert config.weights is not None
    systematics = np.zeros(len(footprint))
    for slope, sky_map in zip(
        config.mocks.slopes, property_maps(config.weights, footprint), strict=True
    ):
        values = place_map(sky_map, footprint).on(footprint)
        if np.isnan(values).any():
            raise InputError(
                f"{sky_map.name} lacks values on part of {footprint.name}. Use the mask that "
                "wtheta run or wtheta weights writes, which leaves that part out."
            )
        systematics += slope * (
            values - np.average(values, weights=footprint.fraction.astype(float))
        )
    return Contamination(**{config.mocks.contamination: systematics})
