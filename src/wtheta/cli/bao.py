"""Fit the BAO scale to w(theta)."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wtheta.cli.outcome import Outcome
from wtheta.errors import InputError

if TYPE_CHECKING:
    from wtheta.bao import BaoFit


def add_arguments(parser: ArgumentParser) -> None:
    _add_inputs(parser.add_argument_group("inputs").add_argument)
    _add_settings(parser.add_argument_group("the fit").add_argument)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write the fit, its model and chi2(alpha) as JSON"
    )


def _add_inputs(add: Callable[..., object]) -> None:
    add(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="result files, or one two-column text file (theta, w) per redshift bin, in order",
    )
    add("--nz", type=Path, metavar="FILE", help="z or its edges, then one n(z) per redshift bin")
    add(
        "--theta-unit",
        choices=["deg", "arcmin", "rad"],
        help="of text data (default: deg, if the angles look it)",
    )
    add("--cov", type=Path, metavar="FILE", help="the covariance of all points, before any cuts")
    add("--cov-mocks", type=int, metavar="N", help="the number of mocks behind --cov")
    add(
        "--gaussian-cov",
        action="store_true",
        help="use the Gaussian covariance even if the result file has its own",
    )
    add("--area", type=float, metavar="DEG2", help="survey area, for the Gaussian covariance")
    add(
        "--density",
        type=_list_of(float),
        metavar="N,N,...",
        help="each bin's galaxies per square arcminute, for the Gaussian covariance",
    )


def _add_settings(add: Callable[..., object]) -> None:
    add("--cosmology", required=True, metavar="planck|mice|FILE.toml", help="of the template")
    add("--theta-range", default="0.5deg:5deg", metavar="MIN:MAX", help="default: %(default)s")
    add("--bias-range", default="0.5deg:2.5deg", metavar="MIN:MAX", help="default: %(default)s")
    add("--tomo-bins", type=_list_of(int), metavar="0,2,3", help="redshift bins (default: all)")
    add(
        "--damping",
        type=_number_or("auto", "auto"),
        default="auto",
        metavar="auto|MPC_H",
        help="computed from the cosmology (default), or S in exp(-k^2 S^2)",
    )
    add(
        "--amplitude-prior",
        type=_number_or("none", None),
        default=0.4,
        metavar="WIDTH|none",
        help="on each bin's amplitude, about 1 (default: %(default)s)",
    )
    add("--estimator", choices=["mle", "profile"], default="mle", help="default: %(default)s")
    add("--no-wiggles", action="store_true", help="fit a template without BAO, to compare chi2")


def run(arguments: Namespace) -> Outcome:
    from wtheta.bao import fit_bao
    from wtheta.io.bao import FORMAT, write_bao_fit
    from wtheta.io.cosmology import read_cosmology
    from wtheta.io.overwrite import check_replaceable
    from wtheta.io.vectors_load import load_data_vector
    from wtheta.survey.angles import parse_range_deg

    if arguments.cov and arguments.gaussian_cov:
        raise InputError("--cov and --gaussian-cov each set the covariance. Give one of them.")
    if arguments.out:
        check_replaceable(arguments.out, FORMAT)
    settings: dict[str, Any] = {
        "theta_range_deg": parse_range_deg(arguments.theta_range),
        "bias_range_deg": parse_range_deg(arguments.bias_range),
        "tomo_bins": arguments.tomo_bins,
        "damping": arguments.damping,
        "amplitude_prior": arguments.amplitude_prior,
        "estimator": arguments.estimator,
        "wiggles": not arguments.no_wiggles,
    }
    cosmology = read_cosmology(arguments.cosmology)
    vector = load_data_vector(
        arguments.data,
        nz=arguments.nz,
        covariance=arguments.cov,
        n_mocks=arguments.cov_mocks,
        theta_unit=arguments.theta_unit,
        area_deg2=arguments.area,
        densities_per_arcmin2=arguments.density,
    )
    if arguments.gaussian_cov:
        vector = replace(vector, covariances={})
    fit = fit_bao(vector, cosmology, **settings)
    if arguments.out:
        write_bao_fit(arguments.out, fit, settings=settings | {"cosmology": asdict(cosmology)})
    return Outcome(fit.as_dict(), summarise_fit(fit))


def summarise_fit(fit: "BaoFit") -> str:
    if fit.detected:
        lines = [
            f"alpha    {fit.alpha:.4f} +- {fit.sigma:.4f}",
            f"D_M/r_d  {fit.dm_over_rd:.2f} +- {fit.dm_over_rd_sigma:.2f} at z = {fit.z_eff:.3f}",
        ]
    else:
        low, high = fit.alpha_grid[[0, -1]]
        lines = [f"No detection: the interval of alpha does not close within {low:g}-{high:g}."]
    lines.append(f"chi2     {fit.chi2:.1f} for {fit.dof} degrees of freedom, p = {fit.p_value:.2g}")
    if fit.hartlap != 1:
        lines.append(
            f"For the covariance's sampling noise, chi2 is scaled by {fit.hartlap:.3f} "
            f"and the error by {fit.error_factor:.3f}."
        )
    lines += ["", "mean z   bias  redshift bin"]
    for tracer, z in zip(fit.vector.tracers, fit.z_mean, strict=True):
        lines.append(f"{z:6.4f}  {tracer.bias:5.2f}  {tracer.name}")
    return "\n".join(lines)


def _list_of(kind: type) -> Callable[[str], list[Any]]:
    def parse(text: str) -> list[Any]:
        try:
            return [kind(item) for item in text.split(",")]
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is not a list of numbers, such as 1,2") from None

    return parse


def _number_or(word: str, meaning: object) -> Callable[[str], object]:
    def parse(text: str) -> object:
        try:
            return meaning if text.lower() == word else float(text)
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is neither {word} nor a number") from None

    return parse
