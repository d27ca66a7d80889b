"""Forecast the error on alpha, and how the binning changes it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wtheta.cli.bao_options import Add, add_fit_options, fit_options, list_of
from wtheta.cli.outcome import Outcome
from wtheta.errors import InputError

_SAMPLE = ("nz", "photo_z", "photo_z_error", "density", "bias")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "config",
        nargs="?",
        type=Path,
        metavar="CONFIG.toml",
        help="in place of the sample's options",
    )
    _add_sample(parser.add_argument_group("the sample").add_argument)
    add = parser.add_argument_group("the survey and the fit").add_argument
    add("--area", type=float, metavar="DEG2")
    add("--cosmology", metavar="planck|mice|FILE.toml")
    add(
        "--bins", metavar="SPEC", help="of angle (default: 30 across a range that suits the sample)"
    )
    add_fit_options(add)("--cross", choices=["all", "adjacent", "none"], help="default: none")
    parser.add_argument("--no-scans", action="store_true", help="forecast this design alone")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the table and a figure")


def _add_sample(add: Add) -> None:
    add(
        "--nz",
        type=Path,
        metavar="FILE",
        help="the true n(z): of the whole sample with --photo-z (default: flat), else of each bin",
    )
    for option, metavar, meaning in (
        ("--photo-z", "Z,Z,...", "the edges of the photo-z bins"),
        ("--photo-z-error", "S[,S...]", "Gaussian, times (1 + z): for all bins, or for each"),
        ("--density", "N[,N...]", "galaxies per square arcminute: in all, or in each bin"),
        ("--bias", "B[,B...]", "for all bins, or for each"),
    ):
        add(option, type=list_of(float), metavar=metavar, help=meaning)


def run(arguments: Namespace) -> Outcome:
    from wtheta.bao.forecast import forecast_bao
    from wtheta.io.cosmology import read_cosmology
    from wtheta.pipeline import forecast as steps
    from wtheta.report.bao_text import forecast_text
    from wtheta.survey import AngularBins

    _check_sources(arguments)
    folder = arguments.out and steps.forecast_folder(arguments.out)
    cosmology = arguments.cosmology and read_cosmology(arguments.cosmology)
    options = fit_options(arguments)
    options |= {"scans": not arguments.no_scans, "area_deg2": arguments.area}
    if arguments.bins:
        options["bins"] = AngularBins.parse(arguments.bins)
    if arguments.config:
        forecast = steps.forecast_config(arguments.config, cosmology=cosmology, **options)
    else:
        sample = steps.describe_sample(
            arguments.density,
            arguments.bias,
            nz=arguments.nz,
            photo_z_edges=arguments.photo_z,
            photo_z_errors=arguments.photo_z_error,
        )
        forecast = forecast_bao(sample, cosmology, **options)
    if folder:
        steps.write_forecast(folder, forecast)
    return Outcome(forecast.as_dict(), forecast_text(forecast))


def _check_sources(arguments: Namespace) -> None:
    given = {key for key, value in vars(arguments).items() if value is not None}
    if arguments.config and (twice := [key for key in _SAMPLE if key in given]):
        raise InputError(f"{arguments.config} describes the sample. Leave out {_named(twice)}.")
    missing = [key for key in ("density", "bias", "area", "cosmology") if key not in given]
    if missing and not arguments.config:
        raise InputError(f"A forecast needs {_named(missing)}. Give that, or a configuration.")


def _named(keys: list[str]) -> str:
    return ", ".join(f"--{key.replace('_', '-')}" for key in keys)
