"""Fit systematics weights from survey-property maps."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from wtheta.cli.outcome import Outcome
from wtheta.errors import InputError

if TYPE_CHECKING:
    from wtheta.weights import WeightsFit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    galaxies = parser.add_mutually_exclusive_group(required=True)
    galaxies.add_argument("catalog", nargs="?", metavar="CATALOG", help="the galaxies' positions")
    galaxies.add_argument("--counts", metavar="MAP", help="galaxies per pixel, for a catalog")
    parser.add_argument("--mask", required=True, metavar="MAP", help="covered fraction, 0 to 1")
    for option, is_log, text in (
        ("--map", False, "a survey property; repeat for each"),
        ("--log-map", True, "the same, fitted by its natural logarithm"),
    ):
        parser.add_argument(
            option,
            dest="maps",
            action="append",
            type=lambda source, is_log=is_log: (source, is_log),  # type: ignore[misc]
            metavar="MAP",
            help=text,
        )
    parser.add_argument(
        "--method",
        choices=("auto", "gls", "ols"),
        default="auto",
        help="auto (default) guards against imperfect maps; gls is Wagoner et al.'s fit; "
        "ols is coverage-weighted least squares",
    )
    parser.add_argument(
        "--nside", type=int, metavar="N", help="resolution of the fit (default: from the density)"
    )
    parser.add_argument("--weight", metavar="COLUMN", help="the catalog's own weights, to build on")
    for option, default, text in (
        ("--cut", 0.2, "remove area where the fitted systematics exceed this in absolute value"),
        ("--min-overlap", 0.5, "the share of the catalog that must be inside the mask"),
        ("--max-missing", 0.2, "the share of the mask that may lack values"),
    ):
        parser.add_argument(
            option, type=float, default=default, metavar="X", help=f"{text} (default: {default})"
        )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the weights, the cut mask and the model"
    )


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta.io.catalogs import read_catalog
    from wtheta.io.maps import read_counts, read_map, read_mask
    from wtheta.io.weights import describe_fit, weights_folder, write_weights
    from wtheta.weights import fit_weights, log_map

    if not arguments.maps:
        raise InputError("There is no property map to fit. Give at least one --map.")
    if arguments.counts and arguments.weight:
        raise InputError("--weight names a column of a catalog. Leave it out with --counts.")
    if arguments.out:
        sources = [arguments.counts or arguments.catalog, arguments.mask]
        weights_folder(arguments.out, sources + [source for source, _ in arguments.maps])
    galaxies = (
        read_counts(arguments.counts)
        if arguments.counts
        else read_catalog(arguments.catalog, weight=arguments.weight)
    )
    fit = fit_weights(
        galaxies,
        read_mask(arguments.mask),
        (log_map(read_map(name)) if is_log else read_map(name) for name, is_log in arguments.maps),
        method=arguments.method,
        nside=arguments.nside,
        cut=arguments.cut,
        min_overlap=arguments.min_overlap,
        max_missing=arguments.max_missing,
    )
    lines = _summary(fit)
    if arguments.out:
        write_weights(arguments.out, fit, galaxies)
        lines.append(f"Wrote the weights, the cut mask and the model to {arguments.out}.")
    return Outcome(describe_fit(fit), "\n".join(lines))


def _summary(fit: "WeightsFit") -> list[str]:
    names, errors = fit.prepared.names, fit.slope_covariance.diagonal() ** 0.5
    width = max(map(len, names))
    lines = ["Fractional change of density per unit of each map:"]
    for index, (name, slope, error) in enumerate(zip(names, fit.slope, errors, strict=True)):
        found = f"{slope:+.4g} +- {error:.2g}  ({abs(slope) / error:.1f} sigma)"
        lines.append(f"  {name:{width}}  {fit.prepared.dropped.get(index, found)}")
    lines.append(f"chi2 for no trend: {fit.chi2_null:.1f} for {fit.coefficients.size} map(s).")
    if not fit.has_weights:
        return [*lines, f"The cut at {fit.cut:g} leaves no area, so there are no weights."]
    weights = fit.weights.values
    return [
        *lines,
        f"Weights run from {weights.min():.3f} to {weights.max():.3f} on "
        f"{fit.footprint.area_deg2:,.1f} deg2. The cut at {fit.cut:g} removed "
        f"{fit.cut_area_deg2:,.1f} deg2.",
    ]
