"""Read a configuration's inputs, list every problem, and estimate time and memory."""

import argparse
from pathlib import Path

from wtheta.cli.outcome import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG.toml")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also check this run folder")


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta.pipeline import check_config
    from wtheta.report.check_text import check_text

    summary = check_config(arguments.config, arguments.out).summary()
    return Outcome(summary, check_text(summary))
