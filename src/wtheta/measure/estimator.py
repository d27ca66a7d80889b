"""The Landy-Szalay estimator, with exact galaxy pairs."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.limits import check_vector_size
from wtheta.measure.coverage import Coverage
from wtheta.measure.landy_szalay import data_vector, landy_szalay, resolved_rr
from wtheta.measure.pairs import WEIGHTS_PER_PASS, PairCounts, count_forests, pair_seconds
from wtheta.measure.patches import Patches
from wtheta.measure.result import Jackknife, Measurement
from wtheta.measure.samples import Sample, coverage_of, from_catalogs, from_count_maps
from wtheta.measure.terms import Patched, ReferenceTerms, choose_route
from wtheta.sphere import pixels as hp
from wtheta.survey import AngularBins, Catalog, CountMap, CovarianceTerm, Footprint
from wtheta.survey.datavector import tracer_pairs
from wtheta.threads import serial_blas, thread_count

logger = logging.getLogger(__name__)

Galaxies = Catalog | CountMap
CrossPatch = Literal["match", "remove"]

_SLOW_SECONDS = 600


def measure(
    galaxies: Galaxies | Sequence[Galaxies],
    mask: Footprint | Catalog,
    bins: AngularBins,
    *,
    cross: bool = False,
    jackknife: int | None = None,
    cross_patch: CrossPatch = "match",
    literal: bool = False,
    min_overlap: float = 0.5,
) -> Measurement:
    """Measure w(theta) for one or more redshift bins, with their weights, on one mask.

    galaxies: catalogs, or count maps. Objects outside the mask or of zero weight are left out.
    mask: the covered fractions, or a random catalog in their place.
    cross: also measure every cross-correlation.
    jackknife: a number of equal-area patches, for a joint covariance.
    cross_patch: "match" weights the pairs that cross patches as Mohammad and Percival do;
        "remove" drops them with either patch, as a literal delete-one does.
    literal: count the pairs with the randoms even where integrating over them is faster.
    min_overlap: the least share of a catalog that must lie inside the mask.
    """
    sets = [galaxies] if isinstance(galaxies, Galaxies) else list(galaxies)
    catalogs = [each for each in sets if isinstance(each, Catalog)]
    maps = [each for each in sets if isinstance(each, CountMap)]
    if not sets or len(sets) not in (len(catalogs), len(maps)):
        raise InputError("Give one or more catalogs, or one or more count maps, but not a mixture.")
    if catalogs:
        return measure_weightings(
            catalogs,
            {"own": [catalog.weights for catalog in catalogs]},
            mask,
            bins,
            cross=cross,
            jackknife=jackknife,
            cross_patch=cross_patch,
            literal=literal,
            min_overlap=min_overlap,
        )["own"]
    if not isinstance(mask, Footprint):
        raise InputError(f"{maps[0].name} is a count map, which needs a mask, not randoms.")
    samples, coverage = from_count_maps(maps, mask, min_overlap)
    pixel_deg = hp.pixel_width_deg(maps[0].nside)
    if bins.edges_deg[0] < 2 * pixel_deg:
        logger.warning(
            "The pixels are %.2g deg wide, and blur w(theta) below twice that.", pixel_deg
        )
    (result,) = _estimate(samples, coverage, bins, cross, jackknife, cross_patch, literal=True)
    return replace(result, vector=replace(result.vector, pixel_deg=pixel_deg))


def measure_weightings(
    catalogs: Sequence[Catalog],
    weightings: Mapping[str, Sequence[Floats | None]],
    mask: Footprint | Catalog,
    bins: AngularBins,
    *,
    cross: bool = False,
    jackknife: int | None = None,
    cross_patch: CrossPatch = "match",
    literal: bool = False,
    min_overlap: float = 0.5,
) -> dict[str, Measurement]:
    """`measure` under several weightings, three to each pass over the pairs.

    Each weighting has one entry for each catalog: its weights, or None for equal weights.
    """
    if not weightings or any(len(each) != len(catalogs) for each in weightings.values()):
        raise InputError(
            f"Give weightings with one entry for each of the {len(catalogs)} catalogs."
        )
    if literal and isinstance(mask, Footprint):
        raise InputError(f"Literal counts need a random catalog, but {mask.name} is a mask.")
    columns, coverage, results = list(weightings.values()), coverage_of(mask), []
    for start in range(0, len(columns), WEIGHTS_PER_PASS):
        by_catalog = list(zip(*columns[start : start + WEIGHTS_PER_PASS], strict=True))
        samples = from_catalogs(catalogs, by_catalog, coverage, min_overlap)
        results += _estimate(samples, coverage, bins, cross, jackknife, cross_patch, literal)
    return dict(zip(weightings, results, strict=True))


@serial_blas()
def _estimate(
    samples: Sequence[Sample],
    coverage: Coverage,
    bins: AngularBins,
    cross: bool,
    jackknife: int | None,
    cross_patch: CrossPatch,
    literal: bool,
) -> list[Measurement]:
    if cross_patch not in ("match", "remove"):
        raise InputError(f"cross_patch is {cross_patch!r}. Give 'match' or 'remove'.")
    check_vector_size(len(samples), len(bins), cross=cross)
    edges = bins.edges_rad
    patches = Patches.whole()
    if literal and coverage.is_mask:
        edges = np.maximum(edges, 1e-9)  # A count map's pixels form no pairs with themselves.
    if jackknife is not None:
        finest = coverage.outline.nside if literal and coverage.is_mask else hp.MAX_NSIDE
        patches = Patches.of(coverage, jackknife, max_nside=finest)
    patched = [Patched(sample, patches) for sample in samples]
    for each in patched:
        if jackknife and min(np.count_nonzero(totals.weights) for totals in each.totals) < 2:
            raise InputError(f"{each.sample.name} lies in a single jackknife patch. Ask for more.")
    pairs = tracer_pairs(len(samples), cross)
    route = choose_route(coverage, patched, patches, edges, literal)
    _announce_if_slow(
        route.seconds()
        + sum(
            pair_seconds(len(samples[a]), len(samples[b]), coverage.area_sr, edges, a == b)
            for a, b in pairs
        )
    )
    reference = route.compute()
    counts = _galaxy_pairs(patched, pairs, edges)
    share = 1.0 if cross_patch == "remove" else len(patches) / (2 + np.sqrt(2) * (len(patches) - 1))
    return [
        _combine(patched, weighting, pairs, counts, reference, coverage, patches, bins, share)
        for weighting in range(len(patched[0].totals))
    ]


def _announce_if_slow(cpu_seconds: float) -> None:
    seconds = cpu_seconds / thread_count()
    if seconds > _SLOW_SECONDS:
        logger.warning(
            "This will take about %s on %d threads. Fewer or smaller angular bins cost less, and "
            "the harmonic estimator (--lmax) costs far less for dense catalogs.",
            f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{seconds / 60:.0f} minutes",
            thread_count(),
        )


def _galaxy_pairs(
    samples: Sequence[Patched], pairs: Sequence[tuple[int, int]], edges_rad: Floats
) -> list[PairCounts]:
    """Trees are rebuilt as needed, since they cost little time and much memory."""
    counts: list[PairCounts] = []
    for a, group in groupby(pairs, key=lambda pair: pair[0]):
        forest = samples[a].forest()
        for _, b in group:
            other = forest if a == b else samples[b].forest()
            label = f"Galaxy pairs {len(counts) + 1}/{len(pairs)}"
            counts.append(count_forests(forest, other, edges_rad, len(samples[a].totals), label))
    return counts


def _combine(
    samples: Sequence[Patched],
    weighting: int,
    pairs: Sequence[tuple[int, int]],
    counts: Sequence[PairCounts],
    reference: ReferenceTerms,
    coverage: Coverage,
    patches: Patches,
    bins: AngularBins,
    crossing_share: float,
) -> Measurement:
    """Arrays here have a first row for the whole survey, then one for each patch left out."""
    totals = [each.totals[weighting] for each in samples]
    numbers = [each.sample.effective_number[weighting] for each in samples]
    with np.errstate(divide="ignore", invalid="ignore"):
        rr = reference.rr.share_of(reference.totals.pairs_with(reference.totals), crossing_share)
        drs = [
            sums[weighting].share_of(each.pairs_with(reference.totals), crossing_share)
            for sums, each in zip(reference.dr, totals, strict=True)
        ]
        dd = np.hstack(
            [
                pair_counts.ordered(weighting, len(patches)).share_of(
                    totals[a].pairs_with(totals[b]), crossing_share
                )
                for (a, b), pair_counts in zip(pairs, counts, strict=True)
            ]
        )
    is_literal = reference.npairs_rr is not None
    rr = np.where(rr > 0, rr, np.nan) if is_literal else resolved_rr(rr, coverage, bins)
    rr = np.tile(rr, len(pairs))
    dr = np.hstack([(drs[a] + drs[b]) / 2 for a, b in pairs])
    w = landy_szalay(dd, dr, rr)
    all_pairs = [numbers[a] * ((numbers[a] - 1) / 2 if a == b else numbers[b]) for a, b in pairs]
    names = [each.sample.name for each in samples]
    vector = data_vector(names, numbers, pairs, bins, w[0], coverage, rr[0, : len(bins)])
    resampled = Jackknife(patches, w[1:]) if len(patches) > 1 else None
    if resampled:
        matrix = np.nan_to_num(resampled.covariance, nan=0, posinf=0, neginf=0)
        term = CovarianceTerm(matrix, len(patches), "the jackknife covariance")
        vector = vector.with_covariance("jackknife", term)
    return Measurement(
        vector,
        bins,
        dd[0],
        dr[0],
        rr[0],
        (rr[0] * np.repeat(all_pairs, len(bins))) ** -0.5,
        [counts_.of_weighting(weighting) for counts_ in counts],
        resampled,
        reference.npairs_dr,
        reference.npairs_rr,
    )
