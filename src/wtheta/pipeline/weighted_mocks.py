"""The weighted mocks that a configuration describes, to calibrate or to validate the weights."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from wtheta import progress
from wtheta.arrays import Floats
from wtheta.cache import checksum
from wtheta.debias import MockFits
from wtheta.debias.closed_form import Debiaser
from wtheta.debias.mocks import MockBin, WeightedMocks
from wtheta.errors import InputError
from wtheta.io.mockfolder import MockFolder, read_mocks
from wtheta.pipeline.config import Config
from wtheta.pipeline.ensemble import fill_folder
from wtheta.pipeline.executors import LocalThreads, Workers
from wtheta.pipeline.inputs import property_maps
from wtheta.pipeline.simulation import Recipe
from wtheta.survey import Footprint
from wtheta.threads import thread_count
from wtheta.weights import FitOptions
from wtheta.weights.fit import nside_for_count
from wtheta.weights.prepared import degrade
from wtheta.weights.stack import MapStack, stack_maps
from wtheta.weights.transforms import with_products


@dataclass(frozen=True, eq=False)
class BinPlan:
    """One bin's true slopes and additive maps, and how it is fitted. `nside` may be left open."""

    slope: Floats
    additive: Sequence[int]
    options: FitOptions
    nside: int | None

    @classmethod
    def like(cls, model: Mapping[str, Any], options: FitOptions) -> Self:
        """With the slopes and the resolution of a described fit to the data."""
        slope = np.nan_to_num(np.array(model["slope"], float))
        return cls(slope, options.subtract, options, model["nside"])


@dataclass(frozen=True, eq=False)
class WeightedRecipe:
    """`recipe` has the cut mask, and `stack` the maps on it."""

    recipe: Recipe
    stack: MapStack
    plans: Sequence[BinPlan]

    @classmethod
    def read(
        cls, config: Config, recipe: Recipe, mask: Footprint, plans: Sequence[BinPlan]
    ) -> Self:
        """`recipe` has the survey's own footprint, and `mask` is what the cut leaves of it."""
        assert config.weights is not None
        maps, mask = property_maps(config.weights, recipe.footprint), replace(mask, region=None)
        with progress.task("Reading the maps"):
            stack = stack_maps(mask, maps, max_missing=config.weights.max_missing)
        options = recipe.options | {"route": "points"}
        return cls(
            replace(recipe, footprint=mask, contamination=None, options=options),
            with_products(stack, config.weights.second_order),
            plans,
        )

    def settings(self) -> dict[str, object]:
        return self.recipe.settings() | {
            "maps": checksum(*(layer.values for layer in self.stack.layers)),
            "fits": [
                asdict(plan) | {"slope": [f"{s:.6g}" for s in plan.slope]} for plan in self.plans
            ],
        }

    def run(self, n: int, folder: Path, workers: Workers | None) -> MockFits:
        """Realisations 0 to n - 1, of which those that the folder lacks are made.

        By default threads make them, which share the maps. A process would hold its own copy.
        """
        workers = workers or LocalThreads(thread_count())
        fill_folder(MockFolder(folder, self.settings()), self._job, [None] * n, workers)
        return MockFits.unpacked(read_mocks(folder, n), len(self.recipe.layout))

    def _job(self) -> WeightedMocks:
        recipe, stack = self.recipe, self.stack
        with progress.task("Preparing the weighted mocks"):
            nsides = [
                plan.nside or nside_for_count(count, recipe.footprint, stack.finest_map_nside)
                for plan, count in zip(self.plans, recipe.counts, strict=True)
            ]
            drop_wild = self.plans[0].options.method == "auto"
            prepared = {each: degrade(stack, each, drop_wild=drop_wild) for each in set(nsides)}
            if not any(each.used for each in prepared.values()):
                raise InputError("No property map varies on the mask, so there are no weights.")
            kept = np.logical_and.reduce([each.usable for each in prepared.values()])
            mask = stack.footprint if kept.all() else stack.footprint.select(kept)
            survey = replace(recipe, footprint=mask).build()
            finest = max(each.coarse.nside for each in prepared.values())
            debiaser = Debiaser(
                stack,
                kept,
                mask,
                recipe.bins,
                fit_nside=finest,
                cross=survey.cross,
                theory=(recipe.cosmology, recipe.tracers),
            )
        bins = [
            MockBin(prepared[nside], plan.options, _padded(plan.slope, stack), plan.additive)
            for plan, nside in zip(self.plans, nsides, strict=True)
        ]
        return WeightedMocks(survey, bins, debiaser)


def _padded(slope: Floats, stack: MapStack) -> Floats:
    """Second-order terms that have no slope given are absent from the truth."""
    return np.pad(slope, (0, len(stack.layers) - slope.size))
