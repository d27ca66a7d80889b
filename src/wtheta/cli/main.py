"""The entry point, with the options and the error handling that every command shares.

A command is a module of this package with a one-line docstring, `add_arguments(parser)` and
`run(arguments) -> Outcome`. It imports the library inside `run`, so that ``--help`` is instant and
``--threads`` is set before any numerical library starts its pool. Bad input is an `InputError`, or
else the messages in the outcome's field "problems".
"""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import cast

from wtheta.cli.terminal import notices_and_progress
from wtheta.errors import InputError
from wtheta.threads import set_threads, thread_count

COMMANDS = (
    *("demo", "init", "check", "run", "weights", "measure", "covariance", "bao"),
    *("mocks", "validate", "forecast", "convert", "update", "impact"),
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status: 0, or 2 for bad input."""
    arguments = _parser().parse_args(argv)
    try:
        set_threads(getattr(arguments, "threads", thread_count()))
        with redirect_stdout(sys.stderr), notices_and_progress():
            outcome = arguments.command(arguments)
    except InputError as error:
        return _refuse([str(error)])
    except KeyboardInterrupt:
        print("wtheta: interrupted", file=sys.stderr)
        return 130
    from wtheta.io.jsontext import to_json

    try:
        print(to_json(outcome.fields) if "json" in arguments else outcome.summary, flush=True)
    except BrokenPipeError:  # The reader has left, as `head` does. Keep the exit quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    problems = cast(Sequence[str], outcome.fields.get("problems", ()))
    return _refuse(problems) if problems else 0


def _refuse(messages: Sequence[str]) -> int:
    for message in messages:
        print(f"wtheta: error: {message}", file=sys.stderr)
    return 2


def script() -> int:
    """`main` for a process that ends with it."""
    # Importing the libraries makes a million lasting objects. Searching them for cycles, at the
    # usual pace and again at exit, would be a tenth of a short command's time.
    gc.set_threshold(200_000, 20, 20)
    # OpenBLAS's idle threads spin for 2^n cycles, by default long enough to crowd out our own.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    try:
        return main()
    finally:
        gc.freeze()


def _parser() -> argparse.ArgumentParser:
    # Without defaults, these options work both before and after the command's name.
    shared = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    shared.add_argument("--json", action="store_true", help="print one JSON object")
    shared.add_argument(
        "--threads", type=int, metavar="N", help="cap the threads (default: all usable CPUs)"
    )
    parser = argparse.ArgumentParser(
        prog="wtheta",
        description="From a galaxy catalog to systematics weights, w(theta) and a BAO distance.",
        parents=[shared],
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"wtheta.cli.{name}")
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            parents=[shared],
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(command=module.run)
    return parser
