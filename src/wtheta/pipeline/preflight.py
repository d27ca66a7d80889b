"""Gathering a run's inputs, and refusing what cannot work before any long step."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wtheta.bao import check_fit
from wtheta.io.source import parse_source, reading
from wtheta.io.vectors_text import read_covariance
from wtheta.pipeline.config import Config
from wtheta.pipeline.inputs import read_coverage, read_galaxies, read_layout, sources
from wtheta.pipeline.simulation import read_recipe
from wtheta.sphere.pixels import pixel_width_deg
from wtheta.survey import Catalog, CountMap, CovarianceTerm, DataVector, Footprint

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Inputs:
    """`layout` has the rows, names, n(z) and given covariance of the result to come, with w = 0."""

    galaxies: Sequence[Catalog | CountMap]
    coverage: Footprint | Catalog
    layout: DataVector


def read_inputs(config: Config) -> Inputs:
    """Tracers without data get those of the configuration's first mock."""
    for path in (parse_source(source).path for source in sources(config)):
        with reading(path):
            path.stat()
    layout = read_layout(config)
    if config.covariance.file:
        term = read_covariance(config.covariance.file, config.covariance.mocks)
        layout = layout.with_covariance("file", term)
    galaxies = [read_galaxies(each) for each in config.tracers if each.has_data]
    if galaxies and isinstance(galaxies[0], CountMap):
        layout = replace(layout, pixel_deg=pixel_width_deg(galaxies[0].nside))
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
    if galaxies:
        return Inputs(galaxies, read_coverage(config), layout)
    mocks = read_recipe(config, contaminated=bool(config.mocks.slopes)).build()
    logger.warning("The tracers name no catalog, so the galaxies are SIMULATED: they are mock 0.")
    return Inputs(mocks.catalogs(0), mocks.footprint, layout)
