"""What a run gives, and the files of it that are written anew each time."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wtheta.bao import BaoFit, Robustness
from wtheta.debias import Comparison, Correction
from wtheta.io.exchange import save_data_vector
from wtheta.io.formats import open_table
from wtheta.io.healpix import read_healpix
from wtheta.io.maps import read_mask
from wtheta.io.source import Source
from wtheta.io.weights import WEIGHTS
from wtheta.pipeline.bao_outputs import BAO_OUTPUTS, write_bao_outputs
from wtheta.pipeline.config import Config
from wtheta.pipeline.stages import DENSITY, MASK, Stages, bin_folder
from wtheta.survey import DataVector, SkyMap

if TYPE_CHECKING:
    from wtheta.report.content import ReportContent

VECTOR, SACC = "wtheta.json", "wtheta.sacc"
REPORT, FIGURES = "report.html", "report-figures"
RESULT_OUTPUTS = (VECTOR, SACC, REPORT, FIGURES, *BAO_OUTPUTS)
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
    from wtheta.report.page import standard_style, write_report

    extra = {**provenance, "blind": bool(result.bao and result.bao.blind)}
    save_data_vector(folder / VECTOR, result.vector, extra=extra)
    if all(tracer.nz for tracer in result.vector.tracers):
        save_data_vector(folder / SACC, result.vector, extra=extra)
    content = _report_content(result, stages, provenance)
    with standard_style():
        saved = write_bao_outputs(folder, result.bao, result.robustness) if result.bao else {}
        write_report(folder / REPORT, folder / FIGURES, content, saved)


def _report_content(
    result: RunResult, stages: Stages, provenance: Mapping[str, object]
) -> ReportContent:
    from wtheta.report.content import ReportContent

    names = list(enumerate(tracer.name for tracer in result.vector.tracers))
    density = {name: _own_map(stages.measurement / DENSITY / f"bin{i}.fits") for i, name in names}
    kept, weight_maps = None, {}
    if result.weights:
        kept = read_mask(stages.weights / MASK)
        weight_maps = {name: _own_map(bin_folder(stages.weights, i) / WEIGHTS) for i, name in names}
    coverage = stages.inputs.coverage
    if not coverage.frame:  # The galaxies may have revealed it.
        coverage = replace(coverage, frame=next(iter(density.values())).frame)
    shared = ("vector", "measured", "weights", "comparisons", "bao", "robustness")
    return ReportContent(
        **{key: getattr(result, key) for key in shared},
        coverage=coverage,
        kept=kept,
        density_maps=density,
        weight_maps=weight_maps,
        provenance=provenance,
    )


def _own_map(path: Path) -> SkyMap:
    """Without the checks of a user's map, which are slow and refuse a full sky of no frame."""
    with open_table(path) as table:
        return SkyMap(*read_healpix(table, Source(path), is_mask=False)[0])
