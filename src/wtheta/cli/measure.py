"""Measure w(theta) with exact galaxy pair counts."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wtheta.cli.outcome import Outcome
from wtheta.errors import InputError
from wtheta.limits import check_patch_count, check_vector_size

if TYPE_CHECKING:
    from wtheta.io.source import Source
    from wtheta.measure import Measurement
    from wtheta.survey import AngularBins, Catalog, DataVector, Footprint

logger = logging.getLogger(__name__)

_UNWEIGHTED = "none"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("catalogs", nargs="*", metavar="CATALOG", help="the galaxies of each redshift bin")
    add("--counts", action="append", metavar="MAP", help="a count map in place of each catalog")
    coverage = parser.add_mutually_exclusive_group(required=True)
    coverage.add_argument("--mask", metavar="MAP", help="covered fractions, 0 to 1, or a polygon")
    coverage.add_argument("--randoms", metavar="CATALOG", help="random points, in place of a mask")
    add("--bins", required=True, metavar="SPEC", help="such as lin:0.45deg:5.1deg:31, or log:...")
    add(
        "--weight",
        action="append",
        metavar="COLUMN",
        help="the galaxies' weights, or none; repeat to measure several in one pass",
    )
    add(
        "--randoms-weight",
        metavar="COLUMN",
        help="the randoms' weights, or none (default: the --weight column, if they have it)",
    )
    add("--cross", action="store_true", help="also measure all cross-correlations")
    add("--jackknife", type=int, metavar="N", help="estimate the covariance from N patches")
    add(
        "--cross-patch",
        choices=("match", "remove"),
        default="match",
        help="pairs that cross patches: weighted as by Mohammad and Percival (default), or removed",
    )
    add("--literal", action="store_true", help="count DR and RR pair by pair, with --randoms")
    add("--lmax", type=int, metavar="L", help="use the harmonic estimator, up to this multipole")
    add(
        "--min-overlap",
        type=float,
        default=0.5,
        metavar="X",
        help="the share of a catalog that must be inside the mask (default: 0.5)",
    )
    add("--out", type=Path, metavar="FILE", help="write .json, .sacc, .ecsv or two-point .fits")


def run(arguments: argparse.Namespace) -> Outcome:
    from wtheta.io.exchange import check_writable, save_data_vector
    from wtheta.survey import AngularBins

    _check_combination(arguments)
    bins = AngularBins.parse(arguments.bins)
    check_vector_size(
        len(arguments.counts or _sources(arguments)), len(bins), cross=arguments.cross
    )
    if arguments.jackknife is not None:
        check_patch_count(arguments.jackknife)
    columns = list(dict.fromkeys(arguments.weight or [_UNWEIGHTED]))
    paths = _output_paths(arguments.out, len(columns))
    for path in paths:
        check_writable(path)
    if arguments.lmax is None:
        results = [(each.vector, each.summary()) for each in _exact(arguments, bins, columns)]
    else:
        coverage = _read_coverage(arguments)
        results = [(_harmonic(arguments, coverage, bins, column), {}) for column in columns]

    reports, lines = {}, []
    for column, (vector, extra) in zip(columns, results, strict=True):
        reports[column] = {
            "theta_edges_deg": bins.edges_deg,
            "tracer_pairs": vector.tracer_pairs,
            "w": vector.w,
            "npairs": None,
        } | extra
        lines += [f"Weights: {column}"] * (len(columns) > 1) + _table(vector, extra)
    for path, column, (vector, extra) in zip(paths, columns, results, strict=False):
        save_data_vector(path, vector, extra={"weight": column} | extra)
        lines.append(f"Wrote {path}.")
    several = {"weightings": reports} if len(columns) > 1 else {}
    return Outcome(reports[columns[0]] | several, "\n".join(lines))


def _check_combination(arguments: argparse.Namespace) -> None:
    if bool(arguments.catalogs) == bool(arguments.counts):
        raise InputError("Give either catalogs or --counts maps.")
    clashes = {
        "counts": ("weight", "randoms", "lmax", "literal"),
        "lmax": ("jackknife", "literal"),
        "mask": ("randoms_weight", "literal"),
    }
    given = {
        key for key, value in vars(arguments).items() if value is not None and value is not False
    }
    for option, others in clashes.items():
        for other in others:
            if {option, other} <= given:
                raise InputError(
                    f"--{other.replace('_', '-')} does not go with --{option}. Leave one out."
                )


def _output_paths(out: Path | None, count: int) -> list[Path]:
    if out is None:
        return []
    return [out] if count == 1 else [out.with_stem(f"{out.stem}-{i}") for i in range(count)]


def _sources(arguments: argparse.Namespace) -> list[Source]:
    """One for each redshift bin."""
    from wtheta.io.binning import split_bins
    from wtheta.io.source import parse_source

    return [each for source in arguments.catalogs for each in split_bins(parse_source(source))]


def _column(name: str) -> str | None:
    return None if name.lower() == _UNWEIGHTED else name


def _read_coverage(arguments: argparse.Namespace) -> Footprint | Catalog:
    from wtheta.io.catalogs import column_names, read_catalog
    from wtheta.io.maps import read_mask

    if arguments.mask:
        return read_mask(arguments.mask)
    column = arguments.randoms_weight
    if column is None and arguments.weight:
        held = {name.lower() for name in column_names(arguments.randoms)}
        if shared := [name for name in arguments.weight if name.lower() in held]:
            if len(arguments.weight) > 1:
                raise InputError(
                    f"{arguments.randoms} has a column {shared[0]} too. With several weights, name "
                    "the randoms' with --randoms-weight COLUMN, or --randoms-weight none."
                )
            column = shared[0]
            logger.info("The randoms are weighted by their own column %s.", column)
    return read_catalog(arguments.randoms, weight=_column(column or _UNWEIGHTED))


def _exact(
    arguments: argparse.Namespace, bins: AngularBins, columns: list[str]
) -> list[Measurement]:
    from wtheta.io.catalogs import read_catalogs
    from wtheta.io.maps import read_counts
    from wtheta.measure import measure, measure_weightings

    names = ("cross", "jackknife", "cross_patch", "literal", "min_overlap")
    options = {name: getattr(arguments, name) for name in names}
    if arguments.counts:
        maps = [read_counts(source) for source in arguments.counts]
        return [measure(maps, _read_coverage(arguments), bins, **options)]
    weightings = {}
    for column in columns:
        catalogs = read_catalogs(arguments.catalogs, weight=_column(column))
        weightings[column] = [catalog.weights for catalog in catalogs]
    results = measure_weightings(catalogs, weightings, _read_coverage(arguments), bins, **options)
    return list(results.values())


def _harmonic(
    arguments: argparse.Namespace, coverage: Footprint | Catalog, bins: AngularBins, column: str
) -> DataVector:
    from wtheta.io.catalogs import iter_catalog
    from wtheta.measure import measure_harmonic

    return measure_harmonic(
        [iter_catalog(source, weight=_column(column)) for source in _sources(arguments)],
        coverage,
        bins,
        arguments.lmax,
        cross=arguments.cross,
        min_overlap=arguments.min_overlap,
    )


def _table(vector: DataVector, extra: dict[str, Any]) -> list[str]:
    formats = {"theta_deg": ".5g", "w": ".4e", "sigma": ".2e", "npairs": ","}
    values = {"theta_deg": vector.theta_deg, "w": vector.w} | extra
    shown = [name for name in formats if name in values]
    lines = []
    for a, b in vector.tracer_pairs:
        lines.append(vector.pair_name(a, b))
        lines.append("".join(f"{name:>16}" for name in shown))
        lines += [
            "".join(f"{values[name][row]:>16{formats[name]}}" for name in shown)
            for row in vector.rows(a, b)
        ]
    return lines
