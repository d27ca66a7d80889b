"""The files of a BAO fit."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from wtheta.bao import BaoFit, DampingFit, Robustness
from wtheta.io.bao import FIT, write_bao_chain, write_bao_fit, write_likelihood, write_profile
from wtheta.io.chains import SUFFIXES
from wtheta.io.folder import OutputFolder
from wtheta.io.rows import write_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PROFILE, LIKELIHOOD, CHAIN = "bao-profile.csv", "bao-likelihood.txt", "bao-chain"
ROBUSTNESS, DAMPING = "bao-robustness.ecsv", "bao-damping.ecsv"
_FIGURES = {name: f"bao-{name}.pdf" for name in ("feature", "profile", "robustness", "damping")}
BAO_OUTPUTS = (
    *(FIT, PROFILE, LIKELIHOOD, ROBUSTNESS, DAMPING, *_FIGURES.values()),
    *(CHAIN + suffix for suffix in SUFFIXES),
)


def bao_folder(path: Path, inputs: Collection[Path]) -> OutputFolder:
    """The folder of ``wtheta bao --out``, refused at once if writing it could destroy a file."""
    return OutputFolder(
        path,
        BAO_OUTPUTS,
        inputs,
        manifest="bao-files.json",
        format_name="wtheta-bao-folder",
        format_version=1,
    )


def write_bao_outputs(
    folder: Path,
    fit: BaoFit,
    robustness: Robustness | None = None,
    damping: DampingFit | None = None,
) -> dict[str, Figure]:
    """Write those of `BAO_OUTPUTS` that there are, and return the figures by their files' names.

    A blind fit has no likelihood and no chain.
    """
    from wtheta.report import bao as report

    write_bao_fit(folder / FIT, fit)
    figures = {"feature": report.feature_figure(fit), "profile": report.profile_figure(fit)}
    if fit.solution:
        write_profile(folder / PROFILE, fit)
        write_likelihood(folder / LIKELIHOOD, fit)
        if fit.solution.chain:
            write_bao_chain(folder / CHAIN, fit)
    if robustness:
        about = "The BAO fit under other choices. shift = ratio / predicted - 1."
        write_rows(folder / ROBUSTNESS, robustness.rows, "wtheta-bao-robustness", about)
        figures["robustness"] = report.robustness_figure(robustness)
    if damping:
        write_damping(folder, damping)
    for name, figure in figures.items():
        figure.savefig(folder / _FIGURES[name])
    return {_FIGURES[name]: figure for name, figure in figures.items()}


def write_damping(folder: Path, damping: DampingFit) -> None:
    from wtheta.report.bao import damping_figure

    about = "The damping scale of each redshift bin at alpha = 1, beside the computed one."
    write_rows(folder / DAMPING, damping.rows(), "wtheta-bao-damping", about)
    damping_figure(damping).savefig(folder / _FIGURES["damping"])
