"""The BAO part of a validation: its tables and figures, from mocks that are already measured."""

from dataclasses import dataclass
from pathlib import Path

from wtheta.arrays import Floats
from wtheta.bao.validation import TABLES, MockFits, validate_fit
from wtheta.io.rows import write_rows
from wtheta.pipeline.bao_outputs import write_damping
from wtheta.pipeline.config import Config
from wtheta.report.bao_text import validation_text
from wtheta.survey import DataVector

_ABOUT = (
    "The BAO fit on mocks: {}. Statistics are over the detections. Criterion 1 keeps those whose "
    "own interval is inside the search range, and 2 those whose maximum-likelihood interval is. "
    "coverage is of the predicted alpha. mean_fit is the fit to the mocks' mean."
)


@dataclass(frozen=True, eq=False)
class BaoValidation:
    fits: MockFits

    def summary(self) -> dict[str, object]:
        return self.fits.summary()

    def text(self) -> str:
        return validation_text(self.fits)


def validate_bao(
    config: Config, theory: DataVector, samples: Floats, folder: Path
) -> BaoValidation:
    """Fit the mocks, the rows of `samples`, and write bao-*.ecsv and bao-*.pdf in `folder`."""
    from wtheta.report import bao_validation as report

    assert config.bao is not None
    assert config.cosmology is not None
    options = config.bao.options() | {"nonlinear": config.mocks.nonlinear}
    fits = validate_fit(theory, samples, config.cosmology, **options)
    for number, name in enumerate(TABLES, 1):
        path = folder / f"bao-table{number}.ecsv"
        write_rows(path, fits.table(name), "wtheta-bao-validation", _ABOUT.format(name))
    write_damping(folder, fits.damping)
    report.gaussianity_figure(fits).savefig(folder / "bao-gaussianity.pdf")
    report.templates_figure(fits).savefig(folder / "bao-templates.pdf")
    report.distributions_figure(fits.cases[0].mocks).savefig(folder / "bao-distributions.pdf")
    for case in fits.cases:
        if case.table == TABLES[-1]:
            report.distributions_figure(case.mocks).savefig(folder / "bao-distributions-wide.pdf")
    return BaoValidation(fits)
