"""Test the weights and the BAO fit on mocks of a survey, as the papers do."""

import argparse

from wtheta.cli.mocks import add_ensemble_arguments, chosen_workers
from wtheta.cli.outcome import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_ensemble_arguments(parser, "the folder for the mocks, tables and figures")


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta.pipeline.validate import run_validation
    from wtheta.report.weights_validation import weights_validation_text

    workers = chosen_workers(arguments)
    result = run_validation(arguments.config, arguments.n, arguments.out, workers=workers)
    parts = [
        weights_validation_text(result.weights) if result.weights else "",
        result.bao.text() if result.bao else "",
        f"The tables and figures are in {arguments.out}.",
    ]
    return Outcome(result.summary(), "\n\n".join(filter(None, parts)))
