"""Write a commented configuration, with every section and key."""

import argparse
import shlex
from pathlib import Path

from wtheta.cli.outcome import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        nargs="?",
        default=Path("config.toml"),
        metavar="FILE",
        help="default: %(default)s",
    )


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta.pipeline import write_template

    write_template(name := str(arguments.file))
    text = f"Wrote {name}. Fill in your files, then run: wtheta check {shlex.quote(name)}"
    return Outcome({"file": name}, text)
