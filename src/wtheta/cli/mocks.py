"""Generate and measure mock surveys, or take your own. A rerun does only what is missing."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from wtheta.cli.data_options import add_theta_unit
from wtheta.cli.outcome import Outcome
from wtheta.errors import InputError

if TYPE_CHECKING:
    from wtheta.pipeline import Workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_ensemble_arguments(parser, "the folder of mocks")
    add = parser.add_argument
    add("--contaminated", action="store_true", help="apply the slopes of [mocks] to the maps")
    add("--keep-catalogs", action="store_true", help="write each realisation's galaxies as FITS")
    own = parser.add_mutually_exclusive_group().add_argument
    own("--from-catalogs", metavar="PLACE", help="measure your catalogs: a folder, or a pattern")
    own("--from-vectors", metavar="PLACE", help="take your measured w(theta), likewise")
    add_theta_unit(add)


def add_ensemble_arguments(parser: argparse.ArgumentParser, out_help: str) -> None:
    add = parser.add_argument
    add("config", type=Path, metavar="CONFIG.toml")
    add("-n", type=int, required=True, metavar="N", help="the number of realisations")
    add("--out", type=Path, required=True, metavar="DIR", help=out_help)
    add_worker_arguments(parser)


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group().add_argument
    where("--workers", type=int, metavar="N", help="the number of local processes for the mocks")
    where("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")


def chosen_workers(arguments: argparse.Namespace) -> Workers | None:
    from wtheta.pipeline import DaskWorkers, LocalWorkers

    if arguments.scheduler:
        return DaskWorkers(arguments.scheduler)
    return None if arguments.workers is None else LocalWorkers(arguments.workers)


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta import pipeline
    from wtheta.io.mockfolder import COVARIANCE, MEAN

    options = {"contaminated": arguments.contaminated, "keep_catalogs": arguments.keep_catalogs}
    if any(options.values()) and (arguments.from_catalogs or arguments.from_vectors):
        raise InputError("--contaminated and --keep-catalogs apply to generated mocks only.")
    workers = chosen_workers(arguments)
    start = (arguments.config, arguments.n, arguments.out)
    if arguments.from_vectors:
        result = pipeline.import_mocks(
            *start, arguments.from_vectors, theta_unit=arguments.theta_unit
        )
    elif arguments.from_catalogs:
        result = pipeline.measure_mocks(*start, arguments.from_catalogs, workers=workers)
    else:
        result = pipeline.run_mocks(*start, workers=workers, **options)
    lines = [
        f"{result.n} mock(s) of {len(result.mean)} points, {result.made} of them new. "
        f"Their mean is in {arguments.out / MEAN}."
    ]
    if result.n > 1:
        lines.append(f"For wtheta bao: --cov {arguments.out / COVARIANCE}")
    return Outcome(result.summary(), "\n".join(lines))
