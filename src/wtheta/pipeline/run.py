"""From galaxies to weights, w(theta), its covariance and alpha, in one run folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wtheta import progress
from wtheta.bao import check_robustness, fit_bao
from wtheta.debias import Correction, compare_weights
from wtheta.io.correction import read_correction
from wtheta.io.vectors import read_data_vector
from wtheta.io.weights import read_model
from wtheta.pipeline.config import Config, as_config
from wtheta.pipeline.covariance import with_covariance
from wtheta.pipeline.executors import Workers
from wtheta.pipeline.folder import RunFolder
from wtheta.pipeline.inputs import input_files
from wtheta.pipeline.preflight import Inputs, check_unblinding
from wtheta.pipeline.results import RESULT_OUTPUTS, RunResult, write_results
from wtheta.pipeline.stages import (
    CALIBRATED,
    CLOSED_FORM,
    MEASURED,
    STAGE_OUTPUTS,
    Stages,
    bin_folder,
)
from wtheta.survey import DataVector
from wtheta.survey.angles import parse_angle_deg

OUTPUTS = (*STAGE_OUTPUTS, *RESULT_OUTPUTS)


def run_analysis(
    config: Config | str | Path, out: str | Path, *, workers: Workers | None = None
) -> RunResult:
    """Run every step that a configuration asks for, and write the results to the folder `out`.

    A long stage that the folder holds already, from the same settings and inputs, is not repeated.
    `workers` make the mocks that calibrate the weights, if any are asked for.
    """
    config = as_config(config)
    folder = RunFolder(Path(out), OUTPUTS, lambda: input_files(config))
    with folder.running() as drafts:
        check_unblinding(config, folder)
        inputs = Inputs(config)
        for check in inputs.checks():
            check()
        settings = config.model_dump(mode="json")
        provenance = {"versions": folder.versions, "settings": settings, "inputs": folder.inputs}
        steps = Stages(inputs, folder, workers)
        result = replace(_analyse(inputs, steps), reused=folder.reused)
        with progress.task("Writing the results"):
            write_results(drafts, result, steps, provenance)
        folder.finish(drafts, provenance | result.summary())
    return result


def _analyse(inputs: Inputs, steps: Stages) -> RunResult:
    config, layout = inputs.config, inputs.layout
    measured = {
        name: _labelled(read_data_vector(steps.measurement / file), layout)
        for name, file in MEASURED.items()
        if (steps.measurement / file).exists()
    }
    correction = _correction(config, steps, measured["weighted"]) if config.weights else None
    with progress.task("The covariance"):
        if correction:
            result = _debiased(config, steps, measured, correction)
        else:
            result = RunResult(config, with_covariance(config, measured["raw"]))
    if not (config.bao and config.cosmology):
        return result
    with progress.task("The BAO fit"):
        arguments, options = (result.vector, config.cosmology), config.bao.options()
        robustness = check_robustness(*arguments, **options) if config.bao.robustness else None
        fit = robustness.fit if robustness else fit_bao(*arguments, **options)
    return replace(result, bao=fit, robustness=robustness)


def _correction(config: Config, steps: Stages, weighted: DataVector) -> Correction:
    closed_form = read_correction(steps.weights / CLOSED_FORM)
    if not (config.weights and config.weights.mocks):
        return closed_form
    return read_correction(steps.calibration(closed_form.debias(weighted)) / CALIBRATED)


def _debiased(
    config: Config, steps: Stages, measured: Mapping[str, DataVector], correction: Correction
) -> RunResult:
    weighted = measured["weighted"]
    # The survey's own covariance may need the biases, which are fitted to the de-biased w.
    own = with_covariance(config, replace(weighted, w=correction.debias(weighted).w))
    vector = correction.debias(replace(own, w=weighted.w))
    comparisons = [
        compare_weights(
            vector, measured["compared"].w, i, above_deg=parse_angle_deg(t.compare_above)
        )
        for i, t in enumerate(config.tracers)
        if t.compare_weight
    ]
    models = [read_model(bin_folder(steps.weights, i)) for i in range(len(config.tracers))]
    return RunResult(config, vector, measured, correction, models, comparisons)


def _labelled(measured: DataVector, layout: DataVector) -> DataVector:
    """With the configuration's names and biases, and its n(z) if it has any."""
    tracers = [
        replace(found, name=planned.name, bias=planned.bias, nz=planned.nz or found.nz)
        for planned, found in zip(layout.tracers, measured.tracers, strict=True)
    ]
    return replace(measured, tracers=tracers)
