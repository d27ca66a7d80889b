"""Run a whole analysis from one TOML file."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from wtheta.cli.bao import summarise_fit
from wtheta.cli.outcome import Outcome

if TYPE_CHECKING:
    from wtheta.pipeline import RunResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG.toml")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the run folder")


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta.pipeline import run_analysis

    result = run_analysis(arguments.config, arguments.out)
    return Outcome(result.summary(), summarise_run(result, arguments.out))


def summarise_run(result: "RunResult", folder: Path) -> str:
    from wtheta.pipeline.run import FIGURE

    vector = result.vector
    lines = [
        f"w(theta) of {len(vector.tracers)} redshift bin(s) on {vector.area_deg2:,.0f} deg2, from "
        f"{result.measurement.npairs.sum():.2g} pairs. Covariance: "
        f"{' + '.join(vector.covariances) or 'none'}."
    ]
    for tracer, fit in zip(vector.tracers, result.weights, strict=False):
        lines.append(
            f"  {tracer.name}: trends with the maps have chi2 {fit.chi2_null:.1f} for "
            f"{fit.coefficients.size}; the weights vary by {fit.weights.values.std():.1%}"
        )
    lines.append(f"The results are in {folder}. Start with {folder / FIGURE}.")
    if result.bao:
        lines += ["", summarise_fit(result.bao)]
    return "\n".join(lines)
