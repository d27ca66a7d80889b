"""Fitting every redshift bin's weights as a configuration asks, and measuring with them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from wtheta.arrays import Floats
from wtheta.measure import Measurement, measure, measure_weightings
from wtheta.pipeline.config import Config
from wtheta.pipeline.inputs import Galaxies, property_maps
from wtheta.survey import AngularBins, Catalog, CountMap, Footprint
from wtheta.weights import WeightsFit, fit_samples, on_shared_area


def fit_bins(config: Config, galaxies: Sequence[Galaxies], mask: Footprint) -> list[WeightsFit]:
    """A pixel of a count map that lost any area is dropped whole, galaxies and all."""
    settings = config.weights
    assert settings is not None
    fits = fit_samples(
        galaxies,
        mask,
        property_maps(settings, mask),
        min_overlap=config.survey.min_overlap,
        **settings.model_dump(include={"nside", "second_order", "max_missing"}),
        **asdict(settings.options()),
    )
    nsides = [each.nside for each in galaxies if isinstance(each, CountMap)]
    return on_shared_area(fits, whole_nside=min(nsides)) if nsides else fits


def measure_options(config: Config) -> dict[str, Any]:
    return {
        "bins": AngularBins.parse(config.measure.bins),
        "cross": config.measure.cross,
        "jackknife": config.measure.jackknife,
        "min_overlap": config.survey.min_overlap,
    }


def measure_weighted(
    config: Config,
    galaxies: Sequence[Galaxies],
    weighted: Sequence[Galaxies],
    mask: Footprint,
    compared: Sequence[Floats] | None = None,
) -> Mapping[str, Measurement]:
    """w(theta) on the cut mask: "raw", "weighted", and "compared" if other weights are given."""
    options = measure_options(config)
    if isinstance(galaxies[0], CountMap):
        return {
            "raw": measure(galaxies, mask, **options),
            "weighted": measure(weighted, mask, **options),
        }
    before, after = (
        [each for each in side if isinstance(each, Catalog)] for side in (galaxies, weighted)
    )
    inside = [mask.locate(each)[1] for each in after]
    columns = {
        "raw": [c.weights_or_ones for c in before],
        "weighted": [c.weights_or_ones for c in after],
    }
    if compared is not None:
        columns["compared"] = list(compared)
    return measure_weightings(
        [each.select(rows) for each, rows in zip(after, inside, strict=True)],
        {
            name: [c[rows] for c, rows in zip(each, inside, strict=True)]
            for name, each in columns.items()
        },
        mask,
        **options,
    )
