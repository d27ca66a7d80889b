"""Simulate a contaminated survey with a known alpha, and analyse it."""

import argparse
from pathlib import Path

from wtheta.cli.outcome import Outcome
from wtheta.cli.run import summarise_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("wtheta-demo"), metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="draw another universe")


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta.pipeline import run_demo

    result = run_demo(arguments.out, seed=arguments.seed)
    verdict, fit = f"The true alpha is {result.alpha_true:.4f}", result.run.bao
    if fit and fit.alpha is not None and fit.sigma is not None:
        verdict += f", {abs(fit.alpha - result.alpha_true) / fit.sigma:.1f} sigma from the fit"
    lines = [
        summarise_run(result.run, arguments.out),
        "",
        f"{verdict}.",
        f"For your own survey, start from {arguments.out / 'survey' / 'config.toml'}.",
    ]
    return Outcome(result.summary(), "\n".join(lines))
