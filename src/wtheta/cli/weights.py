"""Fit systematics weights from survey-property maps."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wtheta.cli.outcome import Outcome
from wtheta.errors import InputError
from wtheta.limits import check_fit_nside, check_map_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    galaxies = parser.add_mutually_exclusive_group(required=True)
    galaxies.add_argument("catalog", nargs="?", metavar="CATALOG", help="the galaxies' positions")
    galaxies.add_argument("--counts", metavar="MAP", help="galaxies per pixel, for a catalog")
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--mask", metavar="MAP", help="covered fraction, 0 to 1")
    job.add_argument("--apply", type=Path, metavar="DIR", help="use the weights of an earlier fit")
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
        choices=("auto", "smoothed", "gls", "mcmc", "ols"),
        default="auto",
        help="auto (default) guards against imperfect maps; gls is Wagoner et al.'s fit, and mcmc "
        "the same by emcee; ols is coverage-weighted least squares",
    )
    parser.add_argument("--ridge", action="store_true", help="shrink the slopes by a fitted prior")
    parser.add_argument(
        "--second-order",
        choices=("none", "squares", "all"),
        default="none",
        help="also fit the maps' squares, or all their products",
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

    if arguments.counts and arguments.weight:
        raise InputError("--weight names a column of a catalog. Leave it out with --counts.")
    if arguments.apply:
        return _apply(arguments)
    if not arguments.maps:
        raise InputError("There is no property map to fit. Give at least one --map.")
    check_map_count(len(arguments.maps), arguments.second_order)
    if arguments.nside is not None:
        check_fit_nside(arguments.nside)
    if arguments.out:
        sources = [arguments.counts or arguments.catalog, arguments.mask]
        weights_folder(arguments.out, sources + [source for source, _ in arguments.maps])
    galaxies = (
        read_counts(arguments.counts)
        if arguments.counts
        else read_catalog(arguments.catalog, weight=arguments.weight)
    )
    names = ("method", "nside", "cut", "ridge", "second_order", "min_overlap", "max_missing")
    fit = fit_weights(
        galaxies,
        read_mask(arguments.mask),
        (log_map(read_map(name)) if is_log else read_map(name) for name, is_log in arguments.maps),
        **{name: getattr(arguments, name) for name in names},
    )
    model = write_weights(arguments.out, fit, galaxies) if arguments.out else describe_fit(fit)
    lines = _summary(model)
    if arguments.out:
        lines.append(f"Wrote the weights, the cut mask and the model to {arguments.out}.")
    return Outcome(model, "\n".join(lines))


def _apply(arguments: argparse.Namespace) -> Outcome:
    from wtheta.io.weights import CATALOG, apply_weights

    if arguments.counts or arguments.maps or arguments.ridge or not arguments.out:
        raise InputError("--apply takes a catalog and --out. The maps and the cut are the fit's.")
    weighted = apply_weights(
        arguments.apply,
        arguments.catalog,
        arguments.out,
        weight=arguments.weight,
        min_overlap=arguments.min_overlap,
    )
    kept = int((weighted.weights_or_ones > 0).sum())
    text = f"{kept:,} of {len(weighted):,} rows have a weight in {arguments.out / CATALOG}."
    return Outcome({"rows": len(weighted), "weighted_rows": kept}, text)


def _summary(model: Mapping[str, Any]) -> list[str]:
    from wtheta.report.text import text_table
    from wtheta.report.weights_tables import MAP_COLUMNS, TREND_COLUMNS, map_rows

    columns = MAP_COLUMNS | (TREND_COLUMNS if "trends" in model else {})
    lines = [
        "Fractional change of density per unit of each map:",
        text_table(map_rows(model), columns),
        f"chi2 for no trend: {model['chi2_null']:.1f} for {model['dof']} map(s).",
    ]
    if model["weight_range"] is None:
        return [*lines, f"The cut at {model['cut']:g} leaves no area, so there are no weights."]
    least, greatest = model["weight_range"]
    return [
        *lines,
        f"Weights run from {least:.3f} to {greatest:.3f} on {model['area_deg2']:,.1f} deg2. "
        f"The cut at {model['cut']:g} removed {model['cut_area_deg2']:,.1f} deg2.",
    ]
