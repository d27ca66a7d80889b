"""The content of Figures 2-6 of Wagoner et al., for the survey of a configuration."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wtheta.arrays import Floats
from wtheta.debias.validation import WeightsValidation
from wtheta.errors import InputError
from wtheta.io.rows import write_rows
from wtheta.io.weights import describe_fit
from wtheta.pipeline.config import Config
from wtheta.pipeline.executors import Workers
from wtheta.pipeline.inputs import read_galaxies
from wtheta.pipeline.simulation import Recipe, read_recipe
from wtheta.pipeline.weighted_mocks import BinPlan, WeightedRecipe
from wtheta.pipeline.weights_stage import fit_bins, measure_weighted
from wtheta.survey import Footprint

FORMAT = "wtheta-weights-validation"


@dataclass(frozen=True, eq=False)
class _Truth:
    """The cut mask, each bin's contamination, and the data's weighted less raw w, if known."""

    mask: Footprint
    plans: Sequence[BinPlan]
    data_change: Floats | None = None


def validate_weights(
    config: Config, n: int, mocks_folder: Path, workers: Workers | None
) -> WeightsValidation:
    """The contamination is that of [mocks], or else the one that is fitted to the galaxies."""
    recipe = read_recipe(config, contaminated=bool(config.mocks.slopes))
    is_fitted = config.tracers[0].has_data and not config.mocks.slopes
    truth = (_fitted if is_fitted else _given)(config, recipe)
    fits = WeightedRecipe.read(config, recipe, truth.mask, truth.plans).run(
        n, mocks_folder, workers
    )
    if np.isnan(fits.sigma).all():
        raise InputError("No angular bin holds pairs of this survey. Give bins at smaller angles.")
    return WeightsValidation(recipe.layout, fits, truth.data_change)


def write_weights_validation(folder: Path, validation: WeightsValidation) -> None:
    from wtheta.report.weights_validation import FIGURES

    write_rows(folder / "curves.ecsv", validation.curves(), FORMAT, "Over one survey's error")
    write_rows(folder / "bins.ecsv", validation.by_tracer(), FORMAT, "Each redshift bin's fits")
    for name, draw in FIGURES.items():
        draw(validation).savefig(folder / f"{name}.pdf")


def _given(config: Config, recipe: Recipe) -> _Truth:
    settings, mask = config.weights, recipe.footprint
    assert settings is not None
    if truth := recipe.contamination:
        mask = mask.select(np.abs(np.add(truth.multiplicative, truth.additive)) <= settings.cut)
    additive = tuple(range(settings.n_maps)) if config.mocks.contamination == "additive" else ()
    slope = np.array(config.mocks.slopes, float)
    return _Truth(
        mask, [BinPlan(slope, additive, settings.options(), settings.nside)] * len(recipe.tracers)
    )


def _fitted(config: Config, recipe: Recipe) -> _Truth:
    assert config.weights is not None
    galaxies = read_galaxies(config)
    fits = fit_bins(config, galaxies, recipe.footprint)
    weighted = [fit.weighted(each) for fit, each in zip(fits, galaxies, strict=True)]
    w = measure_weighted(config, galaxies, weighted, (recipe.footprint, fits[0].footprint))
    plans = [BinPlan.like(describe_fit(fit), fit.options) for fit in fits]
    return _Truth(fits[0].footprint, plans, w["weighted"].w - w["raw"].w)
