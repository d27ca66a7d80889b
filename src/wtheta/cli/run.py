"""Run a whole analysis from one TOML file."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from wtheta.cli.mocks import add_worker_arguments, chosen_workers
from wtheta.cli.outcome import Outcome

if TYPE_CHECKING:
    from wtheta.pipeline import RunResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG.toml")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the run folder")
    add_worker_arguments(parser)


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta.pipeline import run_analysis

    result = run_analysis(arguments.config, arguments.out, workers=chosen_workers(arguments))
    return Outcome(result.summary(), summarise_run(result, arguments.out))


def summarise_run(result: RunResult, folder: Path) -> str:
    from wtheta.pipeline.results import REPORT
    from wtheta.report.bao_text import fit_text
    from wtheta.report.text import text_table
    from wtheta.report.weights_tables import COMPARISON_COLUMNS, SAMPLE_COLUMNS, sample_rows

    vector = result.vector
    parts = [
        f"{'De-biased w' if result.correction else 'w'}(theta) of {len(vector.tracers)} redshift "
        f"bin(s) on {vector.area_deg2:,.0f} deg2. "
        f"Covariance: {' + '.join(vector.covariances) if vector.survey_terms else 'none'}."
    ]
    if result.weights:
        parts.append(text_table(sample_rows(vector, result.weights), SAMPLE_COLUMNS))
    if result.comparisons:
        rows = [asdict(each) for each in result.comparisons]
        parts.append("Your weights against these:\n" + text_table(rows, COMPARISON_COLUMNS))
    if result.bao:
        parts.append(fit_text(result.bao))
    return "\n\n".join([*parts, f"The results are in {folder}. Start with {folder / REPORT}."])
