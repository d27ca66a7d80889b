"""Compute a covariance of w(theta) from theory, mocks or both, or compare several."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wtheta.cli.bao_options import Add, add_fit_options, fit_options, list_of
from wtheta.cli.data_options import add_data_options, read_data
from wtheta.cli.outcome import Outcome
from wtheta.errors import InputError

if TYPE_CHECKING:
    from wtheta.survey import DataVector

_KINDS = (
    "gaussian (the default: on the mask, where that is known), fsky, mocks, proxy, corrected (the "
    "proxy plus the change in theory), or an eigenmode expansion: proxy-modes, theory-modes, "
    "composite-modes"
)
_TEXT_SUFFIXES = (".txt", ".dat")


def add_arguments(parser: ArgumentParser) -> None:
    add: Add = parser.add_mutually_exclusive_group().add_argument
    add("--kind", default="gaussian", metavar="KIND", help=_KINDS)
    add("--compare", nargs="+", metavar="KIND|FILE", help="several kinds, or FILE[,mocks=N]")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE|DIR",
        help="the data with their covariance, or a bare matrix if FILE ends in .txt; for --compare "
        "a folder of tables and figures",
    )
    add_data_options(parser.add_argument_group("the data").add_argument)
    _add_sources(parser.add_argument_group("what the covariance is made from").add_argument)
    add = add_fit_options(parser.add_argument_group("the BAO fit of --compare").add_argument)
    add("--estimator", choices=["marginal"], help="add the posterior to the other two estimators")
    add("--no-fit", action="store_true", help="compare the matrices alone")


def _add_sources(add: Add) -> None:
    add("--cosmology", metavar="planck|mice|FILE.toml", help="of the theory")
    add("--bias", type=list_of(float), metavar="B,B,...", help="default: the data's own, or fitted")
    add("--mocks", type=Path, metavar="DIR", help="mocks of this sample, from wtheta mocks")
    add("-n", type=int, metavar="N", help="use the first N of them; --compare tests on the others")
    add("--proxy", type=Path, metavar="DIR", help="mocks of a similar sample")
    add("--theory-modes", type=int, metavar="N", help="of composite-modes (default: an eighth)")


def run(arguments: Namespace) -> Outcome:
    from wtheta.io.cosmology import read_cosmology

    fit = fit_options(arguments)
    if not arguments.compare:
        _check_options(arguments, fit)
    sources: dict[str, Any] = {
        "cosmology": arguments.cosmology and read_cosmology(arguments.cosmology),
        "mocks": arguments.mocks,
        "n_mocks": arguments.n,
        "proxy": arguments.proxy,
        "theory_modes": arguments.theory_modes,
        **{key: fit[key] for key in ("damping", "bias_range_deg") if key in fit},
    }
    vector = _with_biases(read_data(arguments), arguments.bias)
    if arguments.compare:
        return _compare(arguments, vector, sources, None if "no_fit" in arguments else fit)
    return _compute(arguments, vector, sources)


def _check_options(arguments: Namespace, fit: dict[str, Any]) -> None:
    """An option that this kind does not use shows that another kind was meant."""
    from wtheta.io.covariance import TEXT_FORMAT
    from wtheta.io.overwrite import check_replaceable
    from wtheta.io.vectors import FORMAT
    from wtheta.pipeline.covariance_settings import NEEDS

    kind, out = arguments.kind, arguments.out
    for option, is_used in (
        ("mocks", "mocks" in NEEDS.get(kind, ["mocks"])),
        ("proxy", "proxy" in NEEDS.get(kind, ["proxy"])),
        ("theory_modes", kind == "composite-modes"),
    ):
        if getattr(arguments, option) is not None and not is_used:
            raise InputError(
                f"The covariance {kind!r} does not use --{option.replace('_', '-')}. Choose one "
                "that does with --kind."
            )
    if fit.keys() - {"damping", "bias_range_deg"} or "no_fit" in arguments:
        raise InputError("The options of the BAO fit serve --compare. Leave them out.")
    if out and out.resolve() in [path.resolve() for path in arguments.data]:
        raise InputError(f"{out} holds the data. Give another name for the output.")
    if out:
        check_replaceable(out, TEXT_FORMAT if out.suffix in _TEXT_SUFFIXES else FORMAT)


def _with_biases(vector: DataVector, biases: list[float] | None) -> DataVector:
    import numpy as np

    from wtheta.bao.bias import with_biases

    if biases and len(biases) != len(vector.tracers):
        raise InputError(
            f"There are {len(biases)} biases for {len(vector.tracers)} redshift bins. Give one for "
            "each (--bias)."
        )
    return with_biases(vector, np.array(biases)) if biases else vector


def _compute(arguments: Namespace, vector: DataVector, sources: dict[str, Any]) -> Outcome:
    from wtheta.io.blind import stays_blind
    from wtheta.io.covariance import write_covariance_text
    from wtheta.io.vectors import write_data_vector
    from wtheta.pipeline.covariance_kinds import compute_covariance
    from wtheta.report.covariance_text import covariance_fields, covariance_text

    vector, out = compute_covariance(vector, arguments.kind, **sources), arguments.out
    if out and out.suffix in _TEXT_SUFFIXES:
        if len(vector.covariances) > 1:
            raise InputError(
                f"{out} would hold one matrix, and the data also have the weights' covariance. "
                "Give a name that ends in .json."
            )
        write_covariance_text(out, vector.covariances[arguments.kind])
    elif out:
        write_data_vector(out, vector, extra={"blind": stays_blind(arguments.data)})
    hint = f"For wtheta bao: --cov {out}" if out else "Give --out FILE to keep it."
    return Outcome(covariance_fields(vector), f"{covariance_text(vector)}\n\n{hint}")


def _compare(
    arguments: Namespace, vector: DataVector, sources: dict[str, Any], fit: dict[str, Any] | None
) -> Outcome:
    from wtheta.pipeline.covariance_comparison import compare_covariances
    from wtheta.report.covariance_text import comparison_text

    study = compare_covariances(vector, arguments.compare, fit=fit, out=arguments.out, **sources)
    summary = study.summary()
    return Outcome(summary, comparison_text(summary))
