"""Reading, or making up, the parts of a survey that a configuration names."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wtheta.errors import InputError
from wtheta.io.catalogs import read_catalog
from wtheta.io.maps import read_counts, read_map, read_mask
from wtheta.io.nz import read_nz
from wtheta.measure.landy_szalay import tracer_pairs
from wtheta.mocks import synthetic
from wtheta.pipeline.config import Config, TracerSettings, Weights
from wtheta.sphere.pixels import DEG2_PER_SR
from wtheta.survey import AngularBins, Catalog, CountMap, DataVector, Footprint, SkyMap, Tracer
from wtheta.weights import log_map


def sources(config: Config) -> list[str]:
    """Every file that a run reads."""
    survey, weights = config.survey, config.weights
    named = [survey.mask, survey.randoms, survey.nz, config.covariance.file]
    named += [tracer.catalog or tracer.counts for tracer in config.tracers]
    named += weights.maps + weights.log_maps if weights else []
    return [each for each in named if each]


def read_galaxies(tracer: TracerSettings) -> Catalog | CountMap:
    if tracer.counts:
        return read_counts(tracer.counts)
    return read_catalog(str(tracer.catalog), weight=tracer.weight)


def read_coverage(config: Config) -> Footprint | Catalog:
    survey = config.survey
    if survey.box:
        return synthetic.box_footprint(**survey.box.model_dump())
    if survey.mask:
        return read_mask(survey.mask)
    if survey.randoms:
        return read_catalog(survey.randoms, weight=survey.randoms_weight)
    raise InputError("The configuration has no mask. Give one in [survey].")


def property_maps(settings: Weights, footprint: Footprint) -> Iterator[SkyMap]:
    """The maps, the logarithms of the log maps, then the simulated maps, one at a time."""
    yield from map(read_map, settings.maps)
    yield from (log_map(read_map(source)) for source in settings.log_maps)
    if settings.simulated_maps:
        yield from synthetic.property_maps(footprint, settings.simulated_maps)


def read_layout(config: Config) -> DataVector:
    """The rows and the tracers of the result to come, with w = 0."""
    tracers = [
        Tracer(
            each.name or f"bin {index}",
            synthetic.photo_z_bin(*each.photo_z, each.photo_z_error or 0) if each.photo_z else None,
            each.density_per_arcmin2 and each.density_per_arcmin2 * 3600 * DEG2_PER_SR,
            each.bias,
        )
        for index, each in enumerate(config.tracers)
    ]
    if config.survey.nz:
        nzs = read_nz(config.survey.nz)
        if len(nzs) != len(tracers):
            raise InputError(
                f"{config.survey.nz} has n(z) for {len(nzs)} redshift bins, but there are "
                f"{len(tracers)} [[tracers]]. Give one column for each, in their order."
            )
        tracers = [replace(tracer, nz=nz) for tracer, nz in zip(tracers, nzs, strict=True)]
    bins = AngularBins.parse(config.measure.bins)
    pairs = tracer_pairs(len(tracers), config.measure.cross)
    return DataVector.from_blocks(tracers, pairs, bins, np.zeros((len(pairs), len(bins))))
