"""The mocks that a configuration describes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from wtheta.cache import checksum
from wtheta.errors import InputError
from wtheta.mocks import Contamination, MockSurvey
from wtheta.pipeline.config import Config
from wtheta.pipeline.inputs import property_maps, read_coverage, read_galaxies, read_layout
from wtheta.survey import AngularBins, Catalog, CountMap, Footprint, Tracer
from wtheta.survey.counts import align_counts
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
            and [contamination.kind, checksum(contamination.systematics.astype(np.float32))],
        }


def read_recipe(config: Config, *, contaminated: bool = False) -> Recipe:
    """Densities that the configuration does not give are those of its catalogs."""
    tracers = list(read_layout(config).tracers)
    lacking = [
        what
        for what, missing in {
            "cosmology": config.cosmology is None,
            "a mask in place of randoms": config.survey.randoms,
            "each tracer's n(z)": any(tracer.nz is None for tracer in tracers),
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
    assert config.cosmology is not None
    assert isinstance(footprint, Footprint)
    for index, settings in enumerate(config.tracers):
        if tracers[index].density_per_sr is None:
            density, footprint = _density(
                read_galaxies(settings), footprint, config.survey.min_overlap
            )
            tracers[index] = replace(tracers[index], density_per_sr=density)
    options = config.mocks.model_dump(include={"seed", "nside", "nonlinear", "route"})
    return Recipe(
        config.cosmology,
        tracers,
        footprint,
        AngularBins.parse(config.measure.bins),
        _contamination(config, footprint) if contaminated else None,
        options | {"cross": config.measure.cross},
    )


def _density(
    galaxies: Catalog | CountMap, footprint: Footprint, min_overlap: float
) -> tuple[float, Footprint]:
    """The density with the galaxies' shot noise, and the footprint with its frame settled."""
    if isinstance(galaxies, CountMap):
        galaxies, footprint = align_counts(galaxies, footprint, min_overlap=min_overlap)
        number = np.nansum(galaxies.on(footprint.at_nside(galaxies.nside)), dtype=np.float64)
    else:
        galaxies, footprint = match_frames(galaxies, footprint)
        weights = galaxies.weights_or_ones[
            confirm_overlap(galaxies, footprint, min_overlap=min_overlap)
        ]
        number = weights.sum() ** 2 / (weights @ weights)
    return float(number) / footprint.area_sr, footprint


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
    return Contamination(systematics, config.mocks.contamination)
