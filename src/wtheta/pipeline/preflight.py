"""A run's inputs, each read when first needed, and what can be refused before any long step."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from wtheta import progress
from wtheta.arrays import Floats
from wtheta.bao import check_fit
from wtheta.covariance.gaussian import highest_multipole
from wtheta.errors import InputError
from wtheta.mocks import MockSurvey
from wtheta.pipeline.config import Config
from wtheta.pipeline.covariance import with_given_covariance
from wtheta.pipeline.covariance_settings import NEEDS
from wtheta.pipeline.folder import RunFolder
from wtheta.pipeline.inputs import (
    Galaxies,
    fingerprint,
    read_coverage,
    read_galaxies,
    read_layout,
    with_stacked_nz,
)
from wtheta.pipeline.simulation import Recipe, read_recipe
from wtheta.sphere.pixels import pixel_width_deg
from wtheta.survey import Catalog, CountMap, CovarianceTerm, DataVector, Footprint
from wtheta.survey.overlap import confirm_overlap, match_frames

logger = logging.getLogger(__name__)


def check_unblinding(config: Config, folder: RunFolder) -> None:
    """A folder that was blind stays so, until a configuration says otherwise in so many words."""
    if folder.record.get("blind") and not (config.bao and "blind" in config.bao.model_fields_set):
        raise InputError(
            f"{folder.path} holds a blind run. Write blind = true under [bao] to stay blind, or "
            "blind = false to unblind."
        )


class Inputs:
    """Tracers without data get those of the configuration's first mock."""

    def __init__(self, config: Config) -> None:
        self.config, self.is_simulated = config, not config.tracers[0].has_data
        if self.is_simulated:
            logger.warning(
                "The tracers name no catalog, so the galaxies are SIMULATED: they are mock 0."
            )

    @cached_property
    def recipe(self) -> Recipe:
        """Of a simulated survey."""
        return read_recipe(self.config, contaminated=bool(self.config.mocks.slopes))

    @cached_property
    def _mocks(self) -> MockSurvey:
        return self.recipe.build()

    @cached_property
    def galaxies(self) -> Sequence[Galaxies]:
        with progress.task("Reading the galaxies"):
            return self._mocks.catalogs(0) if self.is_simulated else read_galaxies(self.config)

    @cached_property
    def coverage(self) -> Footprint | Catalog:
        return self.recipe.footprint if self.is_simulated else read_coverage(self.config)

    @property
    def resolved_power(self) -> Floats | None:
        return self._mocks.theory.resolved_power if self.is_simulated else None

    @cached_property
    def galaxies_and_mask(self) -> object:
        """All that they depend on: the files' contents and the settings."""
        config, survey = self.config, self.config.survey
        return [
            self.recipe.settings()
            if self.is_simulated
            else [[fingerprint(t.catalog or t.counts), t.weight] for t in config.tracers],
            fingerprint(survey.mask or survey.randoms),
            survey.model_dump(include={"box", "randoms_weight", "min_overlap"}),
        ]

    @cached_property
    def layout(self) -> DataVector:
        """The rows, names, n(z) and given covariance of the result to come, with w = 0."""
        config = self.config
        layout = read_layout(config)
        if config.tracers[0].counts and isinstance(counts := self.galaxies[0], CountMap):
            layout = replace(layout, pixel_deg=pixel_width_deg(counts.nside))
        return with_given_covariance(config, layout)

    def checks(self) -> list[Callable[[], None]]:
        """Each refuses what a step after the measurement would."""
        return [self._check_multipoles, self._check_fit]

    def _check_multipoles(self) -> None:
        if "cosmology" in NEEDS.get(kind := self.config.covariance_kind, ()):
            highest_multipole(self.layout, is_masked=kind not in ("fsky", "corrected"))

    def _check_fit(self) -> None:
        config, planned = self.config, self.layout
        if not (config.bao and config.cosmology):
            return
        if any(tracer.nz is None for tracer in planned.tracers):
            planned = self._with_stacked_nz(planned)
        if config.covariance_kind == "jackknife":
            term = CovarianceTerm(np.eye(len(planned)), config.measure.jackknife, "The jackknife")
            planned = planned.with_covariance("jackknife", term)
        check_fit(planned, config.cosmology, **config.bao.options())

    def _with_stacked_nz(self, planned: DataVector) -> DataVector:
        try:
            return with_stacked_nz(planned, self.galaxies, self.coverage)
        except InputError:  # If a catalog misses the mask, that is the cause to name.
            for each in self.galaxies:
                if isinstance(each, Catalog) and isinstance(self.coverage, Footprint):
                    least = self.config.survey.min_overlap
                    confirm_overlap(*match_frames(each, self.coverage), min_overlap=least)
            raise
