"""The compiled core of the exact pair counter.

Each leaf of 32 points walks the other tree. Nodes that lie within one bin are added whole. For the
rest, one point is compared with all 32 at once, in float32, at the few bin edges that cross the leaf
as seen from that point. The comparison gives a bit mask, and a table of subset sums turns each byte
of it into a count and three float64 weight sums in one addition. If any pair comes within float32's
rounding of an edge, the two leaves are counted again in float64, so no pair is ever misplaced.

Distances are chords. A pair's slot is the number of edges at or below its distance, so slot 0 is
below the first bin and slot k + 1 is bin k.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from wtheta.arrays import Floats, Ints
from wtheta.measure.simd import (
    COLUMNS,
    LANES,
    fma,
    least_positive,
    load,
    negative_lanes,
    splat,
    store,
)
from wtheta.measure.tree import Forest

# A pair this close below an edge is on it: converting degrees to vectors rounds by about as much.
_ON_EDGE = 2e-15
# Thirteen float32 roundings, relative to the size of the terms, bound a squared distance's error.
_ROUNDING = 8e-7
# The slot table is indexed by a float32's leading bits: 1,024 entries an octave from _NEAREST up.
_NEAREST = np.float32(2.0**-24)
_DROPPED_BITS = 13
_FIRST_ENTRY = int(_NEAREST.view(np.int32)) >> _DROPPED_BITS
_SUBSETS = 256 * COLUMNS

_inlined = njit(nogil=True, forceinline=True, error_model="numpy", _nrt=False)


class Edges(NamedTuple):
    """Squared chords of the bin edges, then infinity; and the slot at each of many distances."""

    squares: Floats
    slots: Ints


def prepare_edges(edges_rad: Floats) -> Edges:
    chords = np.maximum(2 * np.sin(edges_rad / 2) - _ON_EDGE, 0)
    bits = (_FIRST_ENTRY + np.arange(28 * 1024, dtype=np.int32)) << _DROPPED_BITS
    distances = bits.view(np.float32).astype(np.float64)
    distances[0] = 0
    slots = np.searchsorted(chords, distances, side="right").astype(np.uint16)
    return Edges(np.append(chords**2, np.inf), slots)


class Scratch(NamedTuple):
    """One thread's working memory."""

    subsets: Floats  # (4, 256, 4) the summed weights of every subset of 8 lanes
    inside: Floats  # (slots, 4) weights of the compared pairs that lie inside each edge
    beyond: Floats  # (slots, 4) weights of the points whose last compared edge is below each slot
    limits: Floats  # (slots,) float32 squared edges, relative to the two leaves' distance
    radial: Floats  # (32,) float32: the part of a squared distance that depends on one point only
    entries: Ints  # (2, 32) slot-table entries of each point's least and greatest distance
    stack: Ints


def allocate_scratch(edges: Edges) -> Scratch:
    slots = edges.squares.size
    return Scratch(
        _aligned_zeros(LANES // 8 * _SUBSETS),
        _aligned_zeros(slots * COLUMNS),
        _aligned_zeros(slots * COLUMNS),
        np.zeros(slots, np.float32),
        np.zeros(LANES, np.float32),
        np.zeros((2, LANES), np.uint32),
        np.zeros(128, np.int64),
    )


def _aligned_zeros(size: int) -> Floats:
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size]


@njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
def count_leaves(
    a: Forest,
    first_leaf: int,
    stop_leaf: int,
    b: Forest,
    roots: Ints,
    auto: bool,
    edges: Edges,
    scratch: Scratch,
    out: Floats,
) -> None:
    """Add the pairs of a range of a's leaves with each of b's `roots` to out (roots, slots, 4).

    With `auto`, a and b are the same forest, and each pair of distinct points counts once.
    """
    stack = scratch.stack
    for leaf in range(first_leaf, stop_leaf):
        own = a.leaf_nodes[leaf]
        _tabulate_subsets(a, leaf, scratch.subsets)
        for r in range(len(roots)):
            base = r * out.shape[1] * COLUMNS
            stack[0], depth = roots[r], 1
            while depth:
                depth -= 1
                node = stack[depth]
                first, count = b.leaves[node, 0], b.leaves[node, 1]
                if auto and first + count <= leaf:
                    continue
                holds_self = auto and first <= leaf
                low, high = _slot_range(a.balls, own, b.balls, node, edges)
                if low == high and not holds_self:
                    both = load(a.totals, own * COLUMNS) * load(b.totals, node * COLUMNS)
                    _add(out, base + low * COLUMNS, both)
                elif count > 1:
                    stack[depth], stack[depth + 1] = node + 2 * (count // 2), node + 1
                    depth += 2
                elif holds_self or not _add_single(
                    a, own, b, node, low, high, edges, scratch, out, base
                ):
                    _add_double(a, leaf, b, first, holds_self, edges, out, base)


@_inlined
def _add(array: Floats, index: int, vector: object) -> None:
    store(array, index, load(array, index) + vector)


@_inlined
def _entry(distance: float) -> int:
    bits = np.float32(max(np.float32(distance), _NEAREST)).view(np.uint32)
    return np.uint32(np.uint32(bits >> np.uint32(_DROPPED_BITS)) - np.uint32(_FIRST_ENTRY))


@_inlined
def _slot_range(a: Floats, i: int, b: Floats, j: int, edges: Edges) -> tuple[int, int]:
    """Bounds on the slot of any pair between two balls."""
    gap = np.sqrt((a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2 + (a[i, 2] - b[j, 2]) ** 2)
    reach = (a[i, 3] + b[j, 3]) * (1 + _ROUNDING) + gap * _ROUNDING
    low, high = edges.slots[_entry(gap - reach)], edges.slots[_entry(gap + reach) + 1]
    return np.int64(low), np.int64(high)


@_inlined
def _tabulate_subsets(forest: Forest, leaf: int, subsets: Floats) -> None:
    for lane in range(LANES):
        weight = load(forest.weights, (leaf * LANES + lane) * COLUMNS)
        table, known = lane // 8 * _SUBSETS, COLUMNS << lane % 8
        for subset in range(table, table + known, COLUMNS):
            store(subsets, subset + known, load(subsets, subset) + weight)


@_inlined
def _add_double(
    a: Forest, leaf_a: int, b: Forest, leaf_b: int, same: bool, edges: Edges, out: Floats, base: int
) -> None:
    """Count two leaves pair by pair, in float64."""
    p, q = a.points, b.points
    for i in range(leaf_a * LANES, (leaf_a + 1) * LANES):
        weight = load(a.weights, i * COLUMNS)
        for j in range(i + 1 if same else leaf_b * LANES, (leaf_b + 1) * LANES):
            square = (p[i, 0] - q[j, 0]) ** 2 + (p[i, 1] - q[j, 1]) ** 2 + (p[i, 2] - q[j, 2]) ** 2
            slot = np.int64(edges.slots[_entry(np.sqrt(square) * (1 - _ROUNDING))])
            while square >= edges.squares[slot]:
                slot += 1
            _add(out, base + slot * COLUMNS, weight * load(b.weights, j * COLUMNS))


@_inlined
def _add_single(
    a: Forest,
    node_a: int,
    b: Forest,
    node_b: int,
    low: int,
    high: int,
    edges: Edges,
    scratch: Scratch,
    out: Floats,
    base: int,
) -> bool:
    """Count two leaves in float32. If a pair is too near an edge, add nothing and return False.

    For offsets u and v from centres a gap g apart, the squared distance is
    g^2 + (u^2 - 2 g.u) + (v^2 + 2 g.v) - 2 u.v. The large g^2 moves into the limits in float64.
    """
    gx = b.balls[node_b, 0] - a.balls[node_a, 0]
    gy = b.balls[node_b, 1] - a.balls[node_a, 1]
    gz = b.balls[node_b, 2] - a.balls[node_a, 2]
    gap_square, radii = gx * gx + gy * gy + gz * gz, a.balls[node_a, 3] + b.balls[node_b, 3]
    gap = np.sqrt(gap_square)
    error = _ROUNDING * radii * (2 * gap + radii) + 2e-15 * gap_square + 1e-36
    inside, beyond, subsets, limits = (
        scratch.inside,
        scratch.beyond,
        scratch.subsets,
        scratch.limits,
    )
    for k in range(low, high):
        limits[np.uint64(k)] = edges.squares[np.uint64(k)] - gap_square - error

    leaf_a, leaf_b = a.leaves[node_a, 0], b.leaves[node_b, 0]
    store(scratch.radial, 0, _radial(b.offsets, leaf_b, 2 * gx, 2 * gy, 2 * gz))
    # The margin covers the square root of `error`, for a point near the other leaf's centre.
    reach = a.balls[node_a, 3] + 2e-3 * radii + _ROUNDING * gap
    span = min(_widest_span(gap_square, reach, edges, scratch), high - low)

    minus_two = splat(np.float32(-2))
    ux = load(a.offsets, leaf_a * 4 * LANES) * minus_two
    uy = load(a.offsets, (leaf_a * 4 + 1) * LANES) * minus_two
    uz = load(a.offsets, (leaf_a * 4 + 2) * LANES) * minus_two
    radial = _radial(a.offsets, leaf_a, -2 * gx, -2 * gy, -2 * gz)
    closest = splat(np.float32(np.inf))
    v = np.uint64(leaf_b)
    for j in range(LANES):
        square = fma(ux, splat(b.offsets[v, 0, j]), radial)
        square = fma(uy, splat(b.offsets[v, 1, j]), square)
        square = fma(uz, splat(b.offsets[v, 2, j]), square)
        weight = load(b.weights, (leaf_b * LANES + j) * COLUMNS)
        start = min(max(np.int64(edges.slots[scratch.entries[0, j]]), low), high - span)
        own = scratch.radial[j]
        for k in range(start, start + span):
            excess = square - splat(limits[np.uint64(k)] - own)
            closest = least_positive(closest, excess)
            m0, m1, m2, m3 = negative_lanes(excess)
            total = (load(subsets, m0 * COLUMNS) + load(subsets, _SUBSETS + m1 * COLUMNS)) + (
                load(subsets, 2 * _SUBSETS + m2 * COLUMNS)
                + load(subsets, 3 * _SUBSETS + m3 * COLUMNS)
            )
            store(inside, k * COLUMNS, fma(total, weight, load(inside, k * COLUMNS)))
        _add(beyond, (start + span) * COLUMNS, weight)

    m0, m1, m2, m3 = negative_lanes(closest - splat(np.float32(2 * error)))
    certain = m0 | m1 | m2 | m3 == 0
    zero = splat(0.0)
    whole, below = load(a.totals, node_a * COLUMNS), zero
    for index in range(low * COLUMNS, (high + 1) * COLUMNS, COLUMNS):
        within = load(inside, index)
        if certain:
            _add(out, base + index, fma(whole, load(beyond, index), within - below))
        below = within
        store(inside, index, zero)
        store(beyond, index, zero)
    return certain


@_inlined
def _radial(offsets: Floats, leaf: int, x: float, y: float, z: float) -> object:
    """u^2 + (x, y, z).u for each offset u of a leaf."""
    start = leaf * 4 * LANES
    total = fma(load(offsets, start), splat(np.float32(x)), load(offsets, start + 3 * LANES))
    total = fma(load(offsets, start + LANES), splat(np.float32(y)), total)
    return fma(load(offsets, start + 2 * LANES), splat(np.float32(z)), total)


@_inlined
def _widest_span(gap_square: float, reach: float, edges: Edges, scratch: Scratch) -> int:
    """The most edges that cross a leaf as seen from any one point of the other.

    Comparing that many for every point wastes a few, but keeps the inner loop predictable.
    """
    entries = scratch.entries
    for j in range(LANES):
        distance = np.sqrt(abs(np.float32(gap_square) + scratch.radial[j]))
        entries[0, j] = _entry(distance - np.float32(reach))
        entries[1, j] = _entry(distance + np.float32(reach)) + np.uint32(1)
    span = 0
    for j in range(LANES):
        span = max(
            span, np.int64(edges.slots[entries[1, j]]) - np.int64(edges.slots[entries[0, j]])
        )
    return span
