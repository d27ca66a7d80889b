"""Reading, or making up, the parts of a survey that a configuration names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from wtheta.errors import InputError
from wtheta.io.binning import row_rules
from wtheta.io.catalogs import read_catalog, read_catalogs
from wtheta.io.checksums import file_checksum
from wtheta.io.fileset import source_files
from wtheta.io.maps import read_counts, read_map, read_mask
from wtheta.io.mockfolder import MANIFEST, MEAN
from wtheta.io.source import parse_source
from wtheta.io.vectors_load import with_nz
from wtheta.mocks import synthetic
from wtheta.pipeline.config import Config, TracerSettings
from wtheta.pipeline.weights_settings import Weights
from wtheta.sphere.pixels import ARCMIN2_PER_SR
from wtheta.survey import (
    AngularBins,
    Catalog,
    CountMap,
    DataVector,
    Footprint,
    RedshiftDistribution,
    SkyMap,
    Tracer,
)
from wtheta.survey.datavector import empty_vector
from wtheta.survey.stacking import stack_redshifts
from wtheta.weights import log_map
from wtheta.weights.census import take_census

Galaxies = Catalog | CountMap


def input_sources(config: Config) -> list[str]:
    """Every file or pattern that a configuration names."""
    survey, weights = config.survey, config.weights
    named = [survey.mask, survey.randoms, survey.nz, config.covariance.file]
    named += [tracer.catalog or tracer.counts for tracer in config.tracers]
    named += weights.maps + weights.log_maps if weights else []
    return [each for each in named if each]


def input_files(config: Config) -> list[Path]:
    """Every file that a run reads. A folder of mocks counts by its settings and its summary."""
    files = [file for each in input_sources(config) for file in source_files(each)]
    for folder in filter(None, (config.covariance.folder, config.covariance.proxy)):
        files += [file for name in (MANIFEST, MEAN) if (file := Path(folder, name)).is_file()]
    return list(dict.fromkeys(files))


def fingerprint(source: str | None) -> object:
    """What a source's values depend on: its files' contents, its column and its keys."""
    if source is None:
        return None
    parsed = parse_source(source)
    return [list(map(file_checksum, source_files(parsed))), parsed.column, parsed.options]


def read_galaxies(config: Config) -> Sequence[Galaxies]:
    """One for each tracer."""
    return read_tracers(config.tracers)


def read_tracers(tracers: Sequence[TracerSettings]) -> Sequence[Galaxies]:
    """Bins of the same files are read in one pass."""
    if tracers[0].counts:
        return [read_counts(str(each.counts)) for each in tracers]
    for each in tracers:
        row_rules(parse_source(str(each.catalog)))  # Refuses a source of several bins.
    return read_catalogs(
        [str(each.catalog) for each in tracers], weight=[t.weight for t in tracers]
    )


def stacked_nz(galaxies: Galaxies, coverage: Footprint | Catalog) -> RedshiftDistribution | None:
    """Of the galaxies in the mask, with their weights, if they have redshifts."""
    if isinstance(galaxies, CountMap) or galaxies.redshift is None:
        return None
    if isinstance(coverage, Footprint):
        return take_census(galaxies, coverage).nz
    return stack_redshifts(galaxies)


def with_stacked_nz(
    layout: DataVector, galaxies: Sequence[Galaxies], coverage: Footprint | Catalog
) -> DataVector:
    """Tracers that have no n(z) get their galaxies'."""
    tracers = [
        replace(tracer, nz=tracer.nz or stacked_nz(each, coverage))
        for tracer, each in zip(layout.tracers, galaxies, strict=True)
    ]
    return replace(layout, tracers=tracers)


def read_coverage(config: Config) -> Footprint | Catalog:
    survey = config.survey
    if survey.box:
        return synthetic.box_footprint(**survey.box.model_dump())
    if survey.mask:
        return read_mask(survey.mask)
    if survey.randoms:
        return read_catalog(survey.randoms, weight=survey.randoms_weight)
    raise InputError("The configuration has no mask. Give one in [survey].")


def map_readers(settings: Weights) -> list[Callable[[], SkyMap]]:
    """For the maps, then the logarithms of the log maps."""

    def read(source: str, *, is_log: bool) -> SkyMap:
        return log_map(read_map(source)) if is_log else read_map(source)

    return [
        partial(read, source, is_log=is_log)
        for is_log, sources in ((False, settings.maps), (True, settings.log_maps))
        for source in sources
    ]


def property_maps(settings: Weights, footprint: Footprint) -> Iterator[SkyMap]:
    """Those of the files, then the simulated maps, one at a time."""
    yield from (read() for read in map_readers(settings))
    if settings.simulated_maps:
        yield from synthetic.property_maps(footprint, settings.simulated_maps)


def tracer_name(config: Config, index: int) -> str:
    return config.tracers[index].name or f"bin {index}"


def read_layout(config: Config) -> DataVector:
    """The rows and the tracers of the result to come, with w = 0."""
    tracers = [
        Tracer(
            tracer_name(config, index),
            synthetic.photo_z_bin(*each.photo_z, each.photo_z_error or 0) if each.photo_z else None,
            each.density_per_arcmin2 and each.density_per_arcmin2 * ARCMIN2_PER_SR,
            each.bias,
        )
        for index, each in enumerate(config.tracers)
    ]
    if config.survey.nz:
        tracers = with_nz(tracers, config.survey.nz)
    return empty_vector(tracers, AngularBins.parse(config.measure.bins), config.measure.cross)
