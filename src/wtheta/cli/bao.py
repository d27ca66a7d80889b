"""Fit the BAO scale to w(theta)."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from wtheta.cli.bao_options import Add, add_fit_options, fit_options, interval, list_of
from wtheta.cli.data_options import add_data_options, read_data
from wtheta.cli.outcome import Outcome
from wtheta.errors import InputError

if TYPE_CHECKING:
    from wtheta.bao import Variant
    from wtheta.survey import DataVector


def add_arguments(parser: ArgumentParser) -> None:
    _add_inputs(parser.add_argument_group("inputs").add_argument)
    _add_settings(parser.add_argument_group("the fit").add_argument)
    _add_checks(parser.add_argument_group("checks").add_argument)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--blind", action="store_true", help="show only errors and differences, never alpha")
    add("--unblind", action="store_true", help="show alpha, though the data or --out are blind")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the fit, its likelihood, chain and figures"
    )


def _add_inputs(add: Add) -> None:
    add_data_options(add)
    add("--cov", type=Path, metavar="FILE", help="the covariance of all points, before any cuts")
    add("--cov-mocks", type=int, metavar="N", help="the number of mocks behind --cov")
    add(
        "--gaussian-cov",
        action="store_true",
        help="use the Gaussian covariance even if the result file has its own",
    )


def _add_settings(add: Add) -> None:
    add("--cosmology", required=True, metavar="planck|mice|FILE.toml", help="of the template")
    add = add_fit_options(add)
    add("--tomo-bins", type=list_of(int), metavar="0,2,3", help="redshift bins (default: all)")
    add("--cross", choices=["all", "adjacent", "none"], help="cross-correlations (default: all)")
    add("--estimator", choices=["mle", "profile", "mcmc", "marginal"], help="default: mle")
    add("--alpha-prior", type=interval, metavar="MIN:MAX", help="of a posterior (default: 0.6:1.4)")
    add("--seed", type=int, metavar="N", help="of the chain (default: 0)")
    add("--z-eff", type=float, metavar="Z", help="quote D_M/r_d here (default: the fit's own)")
    add("--mean-of", type=int, metavar="N", help="the data are the mean of N surveys")
    add("--no-wiggles", dest="wiggles", action="store_false", help="fit a template without BAO")


def _add_checks(add: Add) -> None:
    add("--robustness", action="store_true", help="refit with other bins, cuts and templates")
    for option, kind, metavar, what in (
        ("--vary-cosmology", str, "planck|mice|FILE.toml", "this template cosmology"),
        ("--vary-nz-shift", str, "3%|DZ[,DZ...]", "n(z) shifted by a share of its mean, or in z"),
        ("--vary-nz-stretch", float, "FACTOR", "n(z) so many times as wide"),
    ):
        add(option, type=kind, action="append", metavar=metavar, help=f"also fit with {what}")
    add("--fit-damping", action="store_true", help="fit the damping to a mean of mocks (--mean-of)")


def run(arguments: Namespace) -> Outcome:
    from wtheta.bao import check_robustness, fit_bao, fit_damping
    from wtheta.io.cosmology import read_cosmology
    from wtheta.report.bao_text import damping_text, fit_text, robustness_text

    if arguments.out:
        from wtheta.pipeline.bao_outputs import bao_folder, write_bao_outputs

        inputs = [*arguments.data, *filter(None, [arguments.nz, arguments.cov])]
        folder = bao_folder(arguments.out, inputs)
    options = fit_options(arguments)
    cosmology, vector = read_cosmology(arguments.cosmology), _read_vector(arguments)
    options["blind"] = _is_blind(arguments)
    variants, robustness = _variants(arguments, vector), None
    damping = fit_damping(vector, cosmology, **options) if arguments.fit_damping else None
    if arguments.robustness or variants:
        robustness = check_robustness(
            vector, cosmology, variants=variants, standard=arguments.robustness, **options
        )
    fit = robustness.fit if robustness else fit_bao(vector, cosmology, **options)
    fields, texts = fit.as_dict(), [fit_text(fit)]
    if robustness:
        fields["robustness"] = robustness.rows
        texts.append(robustness_text(robustness))
    if damping:
        fields["damping"] = damping.rows()
        texts.append(damping_text(damping))
    if arguments.out:
        with folder.drafts() as drafts:
            write_bao_outputs(drafts, fit, robustness, damping)
            folder.publish(drafts, {"blind": fit.blind})
    return Outcome(fields, "\n\n".join(texts))


def _is_blind(arguments: Namespace) -> bool:
    """An analysis that was once blind stays so, until --unblind."""
    from wtheta.io.bao import FIT
    from wtheta.io.blind import stays_blind

    if arguments.blind or arguments.unblind:
        return bool(arguments.blind)
    return stays_blind([*arguments.data, *([arguments.out / FIT] if arguments.out else [])])


def _read_vector(arguments: Namespace) -> DataVector:
    if arguments.cov and arguments.gaussian_cov:
        raise InputError("--cov and --gaussian-cov each set the covariance. Give one of them.")
    vector = read_data(arguments, covariance=arguments.cov, n_mocks=arguments.cov_mocks)
    if arguments.gaussian_cov:
        return vector.with_survey_terms({})
    if arguments.mask and vector.survey_terms:
        raise InputError(
            "--mask serves the Gaussian covariance, and these data have another. Leave it out, "
            "or use --gaussian-cov."
        )
    return vector


def _variants(arguments: Namespace, vector: DataVector) -> list[Variant]:
    from wtheta.bao.variants import cosmology_variant, parse_shift, stretch_variant
    from wtheta.io.cosmology import read_cosmology

    return [
        *(cosmology_variant(read_cosmology(name), name) for name in arguments.vary_cosmology or ()),
        *(parse_shift(vector, text) for text in arguments.vary_nz_shift or ()),
        *map(stretch_variant, arguments.vary_nz_stretch or ()),
    ]
