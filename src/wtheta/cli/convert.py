"""Write a data vector as SACC, CosmoSIS two-point FITS, ECSV or wtheta's JSON."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wtheta.cli.data_options import add_theta_unit
from wtheta.cli.outcome import Outcome


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="one file, or one per redshift bin")
    add(
        "--out",
        required=True,
        type=Path,
        metavar="FILE",
        help=".sacc, .hdf5 (SACC), .fits (two-point, unless the name has 'sacc'), .ecsv or .json",
    )
    add(
        "--format",
        choices=["json", "sacc", "sacc-hdf5", "twopoint", "ecsv"],
        help="default: by the name of --out",
    )
    add("--w-only", action="store_true", help="leave out a 3x2pt file's lensing")
    add("--nz", type=Path, metavar="FILE", help="z or its edges, then one n(z) per redshift bin")
    add("--cov", type=Path, metavar="FILE", help="the covariance of all points of w(theta)")
    add("--cov-mocks", type=int, metavar="N", help="the number of mocks behind --cov")
    add_theta_unit(add)


def run(arguments: Namespace) -> Outcome:
    from wtheta.io.convert import convert
    from wtheta.io.exchange import format_for

    points = convert(
        arguments.data,
        arguments.out,
        format=arguments.format,
        w_only=arguments.w_only,
        theta_unit=arguments.theta_unit,
        nz=arguments.nz,
        covariance=arguments.cov,
        n_mocks=arguments.cov_mocks,
    )
    format, has_covariance = (
        format_for(arguments.out, arguments.format),
        points.covariance is not None,
    )
    fields = {
        "out": str(arguments.out),
        "format": format,
        "points": points.contents,
        "tracers": [tracer.name for tracer in points.tracers],
        "covariance": has_covariance,
    }
    covariance = "their" if has_covariance else "no"
    summary = (
        f"Wrote {arguments.out} ({format}): {points.describe()}, with {covariance} covariance."
    )
    return Outcome(fields, summary)
