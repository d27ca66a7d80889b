"""What a run gives, and the files of it that are written anew each time."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from wtheta.bao import BaoFit, Robustness
from wtheta.debias import Comparison, Correction
from wtheta.io.exchange import save_data_vector
from wtheta.pipeline.bao_outputs import BAO_OUTPUTS, write_bao_outputs
from wtheta.pipeline.config import Config
from wtheta.pipeline.stages import Stages
from wtheta.survey import DataVector

VECTOR, SACC, FIGURE = "wtheta.json", "wtheta.sacc", "summary.png"
RESULT_OUTPUTS = (VECTOR, SACC, FIGURE, *BAO_OUTPUTS)
_DIAGNOSTICS = ("trends", "files", "format", "format_version", "wtheta_version")


@dataclass(frozen=True, eq=False)
class RunResult:
    """`vector` is the final w(theta), de-biased if there are weights, with its covariance.

    measured: with weights, the "raw" and "weighted" w(theta), and the "compared" one if asked for.
    weights: each bin's model, as `wtheta.io.weights.read_model` gives it.
    reused: the stages that the folder held already.
    """

    config: Config
    vector: DataVector
    measured: Mapping[str, DataVector] = field(default_factory=dict)
    correction: Correction | None = None
    weights: Sequence[Mapping[str, Any]] = ()
    comparisons: Sequence[Comparison] = ()
    bao: BaoFit | None = None
    robustness: Robustness | None = None
    reused: Sequence[str] = ()

    def summary(self) -> dict[str, object]:
        return (self.bao.as_dict() if self.bao else {}) | {
            "tracers": [tracer.name for tracer in self.vector.tracers],
            "area_deg2": self.vector.area_deg2,
            "covariance": list(self.vector.covariances),
            "weights": [_brief(model) for model in self.weights],
            "calibration_factor": self.correction and self.correction.calibration,
            "comparisons": [asdict(each) for each in self.comparisons],
            "reused": list(self.reused),
        }


def _brief(model: Mapping[str, Any]) -> dict[str, object]:
    cuts = {key: model[key] | {"nz": None} for key in ("before_cut", "after_cut")}
    return {key: value for key, value in model.items() if key not in _DIAGNOSTICS} | cuts


def write_results(
    folder: Path, result: RunResult, stages: Stages, provenance: Mapping[str, object]
) -> None:
    from wtheta.report.summary import summary_figure

    extra = {**provenance, "blind": bool(result.bao and result.bao.blind)}
    save_data_vector(folder / VECTOR, result.vector, extra=extra)
    if all(tracer.nz for tracer in result.vector.tracers):
        save_data_vector(folder / SACC, result.vector, extra=extra)
    if result.bao:
        write_bao_outputs(folder, result.bao, result.robustness)
    figure = summary_figure(result.vector, result.measured.get("raw"), result.bao)
    figure.savefig(folder / FIGURE, dpi=150)
