"""The DR and RR terms of Landy-Szalay, split by patch: integrated, or counted pair by pair."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wtheta import cache
from wtheta.arrays import Floats, Ints
from wtheta.measure.coverage import Coverage
from wtheta.measure.mask_terms import mask_terms
from wtheta.measure.masses import Masses
from wtheta.measure.pairs import PairCounts, count_forests, pair_seconds
from wtheta.measure.pairsums import PairSums
from wtheta.measure.patches import Patches
from wtheta.measure.resolution import Band, band_seconds, plan_bands
from wtheta.measure.samples import Sample, reference_sample
from wtheta.measure.tree import Forest
from wtheta.sphere.pixels import grid, pixel_centres

logger = logging.getLogger(__name__)

# Randoms that take no longer than this are counted, which leaves nothing to approximate.
_QUICK_SECONDS = 5


@dataclass(frozen=True, eq=False)
class Totals:
    """One set's summed weights and squared weights in each patch, shape (patches,)."""

    weights: Floats
    squares: Floats

    @classmethod
    def by_patch(cls, patch: Ints, weights: Floats, squares: Floats, n_patches: int) -> Totals:
        sums = np.array([np.bincount(patch, each, n_patches) for each in (weights, squares)], float)
        return cls(sums[0], sums[1])

    def pairs_with(self, other: Totals) -> PairSums:
        """All ordered pairs of distinct objects."""
        own = self.squares if other is self else 0.0
        return PairSums.of_all_pairs(self.weights, other.weights, own)


class Patched:
    """A sample divided into patches."""

    def __init__(self, sample: Sample, patches: Patches) -> None:
        self.sample, self.n_patches = sample, len(patches)
        self.patch = patches.of_vectors(sample.vectors)
        self.totals = [
            Totals.by_patch(self.patch, weights, squares, len(patches))
            for weights, squares in zip(sample.weights.T, sample.squares.T, strict=True)
        ]

    def forest(self) -> Forest:
        return self.sample.forest(self.patch, self.n_patches)


@dataclass(frozen=True, eq=False)
class ReferenceTerms:
    """RR, and DR for each sample and weighting, with the totals that normalise them."""

    totals: Totals
    rr: PairSums
    dr: Sequence[Sequence[PairSums]]
    npairs_dr: Ints | None = None
    npairs_rr: Ints | None = None


@dataclass(frozen=True, eq=False)
class Integrated:
    """Reference terms as integrals over the coverage: the limit of infinitely many randoms."""

    coverage: Coverage
    samples: Sequence[Patched]
    patches: Patches
    edges_rad: Floats

    @cached_property
    def _number(self) -> float:
        return max(float(each.sample.effective_number.max()) for each in self.samples)

    @cached_property
    def _edges(self) -> Floats:
        """The edges up to the survey's diameter. The bins beyond hold no pair."""
        outline = self.coverage.outline
        points = [pixel_centres(outline.nside, outline.pixels[:: max(1, len(outline) // 50_000)])]
        points += [
            each.sample.vectors[:: max(1, len(each.sample) // 50_000)] for each in self.samples
        ]
        middle = points[0].mean(axis=0) + 1e-9
        nearest = min(float((each @ middle).min()) for each in points) / np.linalg.norm(middle)
        radius = np.arccos(np.clip(nearest, -1, 1)) + grid(outline.nside).max_pixrad()
        # The margin is for the points that were passed over, and for the bands' smoothing.
        count = max(1, int(np.searchsorted(self.edges_rad, 2.4 * radius)))
        edges = self.edges_rad[: count + 1].copy()
        if count < self.edges_rad.size:
            edges[-1] = min(edges[-1], max(3 * radius, 1.2 * edges[-2]))
        return edges

    @cached_property
    def _plans(self) -> list[tuple[Patches, list[Band]]]:
        """The totals have a plan of their own, so that w does not depend on the patches."""
        divisions = [Patches.whole(), *([self.patches] if len(self.patches) > 1 else [])]
        return [
            (each, plan_bands(self.coverage, self._edges, self._number, len(each)))
            for each in divisions
        ]

    def seconds(self) -> float:
        sets = sum(len(each.totals) for each in self.samples)
        return (
            (sets + 1)
            / 2
            * sum(
                band_seconds(band, self.coverage, self._number, len(patches))
                for patches, bands in self._plans
                for band in bands
            )
        )

    def compute(self) -> ReferenceTerms:
        galaxies = [
            Masses.of_points(each.sample.vectors, weights)
            for each in self.samples
            for weights in each.sample.weights.T
        ]
        beyond = [(0, 0)] * 3 + [(0, self.edges_rad.size - self._edges.size)]
        terms = [
            np.pad(mask_terms(self.coverage, galaxies, self._edges, bands, patches), beyond)
            for patches, bands in self._plans
        ]
        sums = [
            PairSums(whole[0, 0], both, first + second - 2 * both)
            for whole, (first, second, both) in zip(terms[0], terms[-1], strict=True)
        ]
        step = len(galaxies) // len(self.samples)
        dr = [sums[start : start + step] for start in range(1, len(sums), step)]
        return ReferenceTerms(self._totals(), sums[0], dr)

    def _totals(self) -> Totals:
        patches, coverage = self.patches, self.coverage
        if len(patches) == 1 and coverage.is_mask:
            return Totals(np.array([coverage.weight]), np.zeros(1))
        pixels, weights, squares = coverage.cells_at(patches.nside)
        labels = patches.of_pixels(patches.nside, pixels)
        return Totals.by_patch(labels, weights, squares, len(patches))


@dataclass(frozen=True, eq=False)
class Counted:
    """Reference terms as literal pair counts, of randoms or of a count map's pixels."""

    coverage: Coverage
    samples: Sequence[Patched]
    patches: Patches
    edges_rad: Floats

    def seconds(self) -> float:
        n, area = len(self.coverage.source), self.coverage.area_sr
        return pair_seconds(n, n, area, self.edges_rad, auto=True) + sum(
            pair_seconds(n, len(each.sample), area, self.edges_rad, auto=False)
            for each in self.samples
        )

    def compute(self) -> ReferenceTerms:
        n_weightings, n_patches = len(self.samples[0].totals), len(self.patches)
        reference = Patched(reference_sample(self.coverage, n_weightings), self.patches)
        forest = reference.forest()
        rr = self._own_pairs(forest)
        dr = [
            count_forests(forest, each.forest(), self.edges_rad, n_weightings, "DR pairs")
            for each in self.samples
        ]
        return ReferenceTerms(
            reference.totals[0],
            rr.ordered(0, n_patches),
            [[counts.ordered(i, n_patches) for i in range(n_weightings)] for counts in dr],
            np.array([counts.npairs for counts in dr]),
            rr.npairs,
        )

    def _own_pairs(self, forest: Forest) -> PairCounts:
        patches = self.patches
        key = cache.checksum(
            "RR", self.coverage.digest, self.edges_rad, patches.nside, patches.planes
        )
        entry = cache.Entry(key)
        made = (
            count_forests(forest, forest, self.edges_rad, 1, "RR pairs") if entry.is_new else None
        )
        counts = PairCounts(
            entry.keep("patches", made.patches if made else None),
            entry.keep("sums", made.by_patches if made else None),
            is_auto=True,
        )
        entry.save()
        return counts


def choose_route(
    coverage: Coverage,
    samples: Sequence[Patched],
    patches: Patches,
    edges_rad: Floats,
    literal: bool,
) -> Counted | Integrated:
    """A mask is integrated over. So are randoms, unless counting them is quick or is asked for."""
    counted = Counted(coverage, samples, patches, edges_rad)
    integrated = Integrated(coverage, samples, patches, edges_rad)
    if literal or coverage.is_mask:
        return counted if literal else integrated
    # An integral would smear the pairs of a galaxy with its own copy into the first bins.
    overlap = any(coverage.holds(each.sample.vectors) for each in samples)
    if overlap or counted.seconds() < _QUICK_SECONDS or counted.seconds() < integrated.seconds():
        return counted
    logger.info("Integrating over the randoms. --literal counts their pairs instead.")
    return integrated
