"""Fitting every redshift bin's weights as a configuration asks, and measuring with them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from wtheta.arrays import Floats
from wtheta.measure import Measurement, measure, measure_weightings
from wtheta.pipeline.config import Config
from wtheta.pipeline.inputs import Galaxies, property_maps
from wtheta.sphere import pixels as hp
from wtheta.survey import AngularBins, Catalog, CountMap, Footprint
from wtheta.survey.counts import check_one_nside
from wtheta.weights import WeightsFit, fit_samples


def fit_bins(config: Config, galaxies: Sequence[Galaxies], mask: Footprint) -> list[WeightsFit]:
    settings = config.weights
    assert settings is not None
    check_one_nside([each for each in galaxies if isinstance(each, CountMap)])
    return fit_samples(
        galaxies,
        mask,
        property_maps(settings, mask),
        min_overlap=config.survey.min_overlap,
        **settings.model_dump(include={"nside", "second_order", "max_missing"}),
        **asdict(settings.options()),
    )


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
    masks: tuple[Footprint, Footprint],
    compared: Sequence[Floats] | None = None,
) -> Mapping[str, Measurement]:
    """w(theta) on the cut mask: "raw", "weighted", and "compared" if other weights are given.

    `masks` are the survey's own and the cut one.
    """
    options, (whole, mask) = measure_options(config), masks
    if counts := [_cut(each, whole, mask) for each in galaxies if isinstance(each, CountMap)]:
        return {
            "raw": measure(counts, mask, **options),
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


def _cut(counts: CountMap, whole: Footprint, mask: Footprint) -> CountMap:
    """A pixel that is partly cut keeps its area's share of its galaxies."""
    before, after = (each.at_nside(counts.nside) for each in (whole, mask))
    share = after.fraction / hp.lookup(before.pixels, before.fraction, after.pixels, 1)
    values = hp.lookup(counts.pixels, counts.values, after.pixels, 0) * share
    return replace(counts, pixels=after.pixels, values=values)
