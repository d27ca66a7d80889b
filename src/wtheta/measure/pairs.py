"""Exact pair counts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wtheta import progress
from wtheta.arrays import Floats, Ints
from wtheta.measure.pair_kernel import allocate_scratch, count_leaves, prepare_edges
from wtheta.measure.pairsums import PairSums
from wtheta.measure.simd import COLUMNS, LANES
from wtheta.measure.tree import Forest, build_forest
from wtheta.survey import AngularBins, Catalog
from wtheta.threads import map_threads

# Tasks depend on the points alone, so sums are the same to the last bit for any number of threads.
_TASK_LEAVES = 128
WEIGHTS_PER_PASS = COLUMNS - 1


@dataclass(frozen=True, eq=False)
class PairCounts:
    """Pairs in each angular bin, for each pair of patches that has any. Each pair counts once.

    patches: shape (m, 2). In an auto-correlation the first patch is never above the second.
    by_patches: shape (m, bins, 1 + weightings): the number of pairs, then their summed weights.
    """

    patches: Ints
    by_patches: Floats
    is_auto: bool

    @property
    def npairs(self) -> Ints:
        """The number of pairs in each bin."""
        return np.rint(self.by_patches[..., 0].sum(axis=0)).astype(np.int64)

    @property
    def weighted(self) -> Floats:
        """The sum of the products of the (first) weights in each bin."""
        return self.by_patches[..., 1].sum(axis=0)

    def of_weighting(self, weighting: int) -> PairCounts:
        """The counts with one weighting only."""
        return PairCounts(self.patches, self.by_patches[..., [0, 1 + weighting]], self.is_auto)

    def ordered(self, weighting: int, n_patches: int) -> PairSums:
        """The weighted sums over ordered pairs, which for an auto-correlation count each twice."""
        sums = self.by_patches[..., 1 + weighting] * (2 if self.is_auto else 1)
        within, crossing = np.zeros((2, n_patches, sums.shape[1]))
        same = self.patches[:, 0] == self.patches[:, 1]
        within[self.patches[same, 0]] = sums[same]
        for ends in self.patches[~same].T:
            np.add.at(crossing, ends, sums[~same])
        return PairSums(sums.sum(axis=0), within, crossing)


def count_pairs(catalog: Catalog, bins: AngularBins, other: Catalog | None = None) -> PairCounts:
    """Count the pairs in one catalog, or between two, exactly as a float64 double loop would."""
    forests = [
        build_forest(
            each.vectors(catalog.frame),
            np.column_stack([np.ones(len(each)), each.weights_or_ones]),
            np.zeros(len(each), np.int64),
            n_patches=1,
        )
        for each in ([catalog] if other is None else [catalog, other])
    ]
    return count_forests(forests[0], forests[-1], bins.edges_rad, n_weightings=1)


def count_forests(
    a: Forest, b: Forest, edges_rad: Floats, n_weightings: int, label: str = "Pairs"
) -> PairCounts:
    """Count two forests' pairs, or one's own if `a is b`. Their first weight counts the objects."""
    edges, auto = prepare_edges(edges_rad), a is b
    weighted = not all(_is_unweighted(forest, n_weightings) for forest in ([a] if auto else [a, b]))
    farthest = np.sqrt(edges.squares[-2]) + 1e-9
    occupied = np.flatnonzero(b.roots >= 0)
    balls = b.balls[b.roots[occupied]]

    def tasks() -> Iterator[tuple[int, int, int, Ints]]:
        for patch in map(int, np.flatnonzero(a.roots >= 0)):
            ball, (first, count) = a.balls[a.roots[patch]], a.leaves[a.roots[patch]]
            gaps = np.linalg.norm(balls[:, :3] - ball[:3], axis=1) - balls[:, 3] - ball[3]
            near = occupied[(gaps <= farthest) & (occupied >= (patch if auto else 0))]
            for start in range(first, first + count, _TASK_LEAVES):
                yield patch, start, int(min(start + _TASK_LEAVES, first + count)), near

    def run(task: tuple[int, int, int, Ints]) -> Floats:
        _, start, stop, near = task
        out = np.zeros((near.size, edges.squares.size, COLUMNS))
        count_leaves(
            a, start, stop, b, b.roots[near], auto, weighted, edges, allocate_scratch(edges), out
        )
        return out[:, 1:-1, : 1 + n_weightings]

    sums: dict[int, Floats] = {}
    neighbours: dict[int, Ints] = {}
    work = list(tasks())
    with progress.task(label, len(work)) as advance:
        for (patch, *_, near), out in zip(work, map_threads(run, work), strict=True):
            sums[patch], neighbours[patch] = sums.get(patch, 0) + out, near
            advance(1)
    patches = np.vstack([np.column_stack([np.full(n.size, p), n]) for p, n in neighbours.items()])
    by_patches = np.concatenate(list(sums.values()))
    # A bin's weight is a difference of running sums, which leaves rounding where it has no pair.
    by_patches[by_patches[..., 0] == 0] = 0
    used = by_patches[..., 0].any(axis=1)
    return PairCounts(patches[used], by_patches[used], auto)


def _is_unweighted(forest: Forest, n_weightings: int) -> bool:
    counts = forest.weights[:, 0]
    columns = range(1, 1 + n_weightings)
    return counts.max() == 1 and all(np.array_equal(forest.weights[:, c], counts) for c in columns)


def pair_seconds(n_a: int, n_b: int, area_sr: float, edges_rad: Floats, auto: bool) -> float:
    """A rough CPU time for `count_forests`: that of points against leaves that edges cross."""
    leaf_diameter = 1.4 * np.sqrt(LANES * area_sr / n_a)
    share_crossed = np.minimum(2 * np.pi * np.sin(edges_rad) * leaf_diameter / area_sr, 0.25).sum()
    trees = 4e-7 * (n_a + (0 if auto else n_b))
    return trees + 6e-9 * n_a / LANES * n_b * share_crossed / (2 if auto else 1)
