"""Reading what a configuration names, and refusing what cannot work before any long step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wtheta.bao import check_fit
from wtheta.errors import InputError
from wtheta.io.catalogs import read_catalog
from wtheta.io.maps import read_counts, read_map, read_mask
from wtheta.io.nz import read_nz
from wtheta.io.source import parse_source, reading
from wtheta.io.vectors_text import read_covariance
from wtheta.measure.landy_szalay import tracer_pairs
from wtheta.pipeline.config import Config, Weights
from wtheta.survey import (
    AngularBins,
    Catalog,
    CountMap,
    CovarianceTerm,
    DataVector,
    Footprint,
    SkyMap,
    Tracer,
)
from wtheta.weights import log_map


@dataclass(frozen=True, eq=False)
class Inputs:
    """`layout` has the rows, names, n(z) and given covariance of the result to come, with w = 0."""

    galaxies: Sequence[Catalog | CountMap]
    coverage: Footprint | Catalog
    layout: DataVector


def sources(config: Config) -> list[str]:
    """Every file that a run reads."""
    survey, weights = config.survey, config.weights
    named = [survey.mask, survey.randoms, survey.nz, config.covariance.file]
    named += [tracer.catalog or tracer.counts for tracer in config.tracers]
    return [
        each for each in [*named, *(weights.maps + weights.log_maps if weights else [])] if each
    ]


def read_inputs(config: Config) -> Inputs:
    for path in (parse_source(source).path for source in sources(config)):
        with reading(path):
            path.stat()
    layout = _layout(config)
    if config.bao and config.cosmology:
        planned = layout
        if config.covariance_kind == "jackknife":
            stand_in = CovarianceTerm(
                np.eye(len(layout)), config.measure.jackknife, "The jackknife"
            )
            planned = layout.with_covariance("jackknife", stand_in)
        options = config.bao.options()
        ranges = {key: options[key] for key in ("theta_range_deg", "bias_range_deg", "tomo_bins")}
        check_fit(planned, config.cosmology, **ranges)
    galaxies = [
        read_counts(each.counts)
        if each.counts
        else read_catalog(str(each.catalog), weight=each.weight)
        for each in config.tracers
    ]
    survey = config.survey
    if survey.mask:
        return Inputs(galaxies, read_mask(survey.mask), layout)
    return Inputs(galaxies, read_catalog(str(survey.randoms), weight=survey.randoms_weight), layout)


def property_maps(settings: Weights) -> Iterator[SkyMap]:
    """The maps, then the logarithms of the log maps, read one at a time."""
    yield from map(read_map, settings.maps)
    yield from (log_map(read_map(source)) for source in settings.log_maps)


def _layout(config: Config) -> DataVector:
    tracers = [
        Tracer(each.name or f"bin {index}", bias=each.bias)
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
    bins, pairs = (
        AngularBins.parse(config.measure.bins),
        tracer_pairs(len(tracers), config.measure.cross),
    )
    layout = DataVector.from_blocks(tracers, pairs, bins, np.zeros((len(pairs), len(bins))))
    if config.covariance.file:
        term = read_covariance(config.covariance.file, config.covariance.mocks)
        return layout.with_covariance("file", term)
    return layout
