"""From galaxies to weights, w(theta), its covariance and alpha, in one run folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wtheta import progress
from wtheta.bao import BaoFit, fit_bao
from wtheta.io.bao import write_bao_fit
from wtheta.io.maps import write_mask
from wtheta.io.source import parse_source
from wtheta.io.vectors import write_data_vector
from wtheta.io.weights import describe_fit, write_weights
from wtheta.measure import Measurement, measure, measure_weightings
from wtheta.pipeline.config import Config, Weights, as_config
from wtheta.pipeline.covariance import with_covariance
from wtheta.pipeline.folder import RunFolder
from wtheta.pipeline.inputs import property_maps, sources
from wtheta.pipeline.preflight import Inputs, read_inputs
from wtheta.survey import AngularBins, Catalog, CountMap, DataVector, Footprint
from wtheta.weights import WeightsFit, fit_samples, shared_footprint

VECTOR, RAW_VECTOR, BAO_FIT, FIGURE = "wtheta.json", "wtheta-raw.json", "bao.json", "summary.png"
WEIGHTS, MASK = "weights", "mask.fits"
OUTPUTS = (VECTOR, RAW_VECTOR, BAO_FIT, FIGURE, WEIGHTS, MASK)


@dataclass(frozen=True, eq=False)
class RunResult:
    """`vector` is the final w(theta) with its covariance. `raw` is w(theta) without our weights."""

    vector: DataVector
    measurement: Measurement
    raw: DataVector | None
    weights: Sequence[WeightsFit]
    bao: BaoFit | None

    def summary(self) -> dict[str, object]:
        return (self.bao.as_dict() if self.bao else {}) | {
            "tracers": [tracer.name for tracer in self.vector.tracers],
            "area_deg2": self.vector.area_deg2,
            "covariance": list(self.vector.covariances),
            "weights": [describe_fit(fit) for fit in self.weights],
        }


def run_analysis(config: Config | str | Path, out: str | Path) -> RunResult:
    """Run every step that a configuration asks for, and write the results to the folder `out`."""
    config = as_config(config)
    folder = RunFolder(Path(out), OUTPUTS, [parse_source(each).path for each in sources(config)])
    with folder.drafts() as drafts:
        result = _analyse(config, drafts)
        folder.publish(drafts, {"settings": config.model_dump(mode="json"), **result.summary()})
    return result


def _analyse(config: Config, folder: Path) -> RunResult:
    with progress.task("Reading the inputs"):
        inputs = read_inputs(config)
    fits, raw = [], None
    if config.weights and isinstance(inputs.coverage, Footprint):
        fits = _fit_weights(config, config.weights, inputs.galaxies, inputs.coverage)
        mask = _shared_mask(fits, inputs.galaxies[0])
        write_mask(folder / MASK, mask)
        raw_measurement, measurement = _measure_with(fits, mask, config, inputs)
        raw = _labelled(raw_measurement.vector, inputs.layout)
    else:
        measurement = measure(inputs.galaxies, inputs.coverage, **_measure_options(config))
    with progress.task("Covariance and BAO fit"):
        vector = with_covariance(
            config, _labelled(measurement.vector, inputs.layout), inputs.layout
        )
        fit = None
        if config.bao and config.cosmology:
            fit = fit_bao(vector, config.cosmology, **config.bao.options())
    result = RunResult(vector, measurement, raw, fits, fit)
    with progress.task("Writing the results"):
        _write(result, config, inputs, folder)
    return result


def _fit_weights(
    config: Config, settings: Weights, galaxies: Sequence[Catalog | CountMap], mask: Footprint
) -> list[WeightsFit]:
    options = settings.model_dump(include={"method", "nside", "cut", "max_missing"})
    maps = property_maps(settings, mask)
    return fit_samples(galaxies, mask, maps, min_overlap=config.survey.min_overlap, **options)


def _measure_options(config: Config) -> dict[str, Any]:
    return {
        "bins": AngularBins.parse(config.measure.bins),
        "cross": config.measure.cross,
        "jackknife": config.measure.jackknife,
        "min_overlap": config.survey.min_overlap,
    }


def _measure_with(
    fits: Sequence[WeightsFit], mask: Footprint, config: Config, inputs: Inputs
) -> tuple[Measurement, Measurement]:
    """w(theta) without and with the fitted weights."""
    options = _measure_options(config)
    catalogs, own, fitted, raw_counts, counts = [], [], [], [], []
    for fit, galaxies in zip(fits, inputs.galaxies, strict=True):
        if isinstance(galaxies, CountMap):
            raw_counts.append(galaxies)
            counts.append(fit.weighted_counts(galaxies))
            continue
        weighted = fit.weighted_catalog(galaxies)
        inside = mask.locate(weighted)[1]
        catalogs.append(weighted.select(inside))
        own.append(galaxies.weights_or_ones[inside])
        fitted.append(catalogs[-1].weights)
    if counts:
        return measure(raw_counts, mask, **options), measure(counts, mask, **options)
    results = measure_weightings(catalogs, {"raw": own, "weighted": fitted}, mask, **options)
    return results["raw"], results["weighted"]


def _shared_mask(fits: Sequence[WeightsFit], galaxies: Catalog | CountMap) -> Footprint:
    """The area that every fit keeps. A count pixel that lost any is dropped, galaxies and all."""
    kept = shared_footprint(fits)
    if isinstance(galaxies, Catalog):
        return kept
    after, before = (
        each.at_nside(galaxies.nside) for each in (kept, fits[0].prepared.stack.footprint)
    )
    had = before.fraction[before.pixels.searchsorted(after.pixels)]
    return after.select(after.fraction > had * (1 - 1e-6))


def _labelled(measured: DataVector, layout: DataVector) -> DataVector:
    tracers = [
        replace(planned, density_per_sr=found.density_per_sr)
        for planned, found in zip(layout.tracers, measured.tracers, strict=True)
    ]
    return replace(measured, tracers=tracers)


def _write(result: RunResult, config: Config, inputs: Inputs, folder: Path) -> None:
    from wtheta.report.summary import summary_figure

    write_data_vector(folder / VECTOR, result.vector, extra=result.measurement.summary())
    if result.raw:
        write_data_vector(folder / RAW_VECTOR, result.raw)
    for index, (fit, galaxies) in enumerate(zip(result.weights, inputs.galaxies, strict=False)):
        write_weights(folder / WEIGHTS / f"bin{index}", fit, galaxies)
    if result.bao and config.bao:
        write_bao_fit(folder / BAO_FIT, result.bao, settings=config.bao.options())
    summary_figure(result.vector, result.raw, result.bao).savefig(folder / FIGURE, dpi=150)
