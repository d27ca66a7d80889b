"""The compiled core of the exact pair counter.

Each leaf of 32 points walks the other tree. Nodes that lie within one bin are added whole. For the
rest, one point is compared with all 32 at once, in single precision, at the few bin edges that
cross the leaf as seen from that point. A comparison that comes within rounding of the edge is done
again in float64, so no pair is ever misplaced. The result is a bit mask. Its bits are counted or,
with weights, a table of subset sums turns each byte into a count and three float64 sums at once.

Distances are chords. A pair's slot is the number of edges at or below its distance, so slot 0 is
below the first bin and slot k + 1 is bin k.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from wtheta.arrays import Floats, Ints
from wtheta.measure.simd import (
    CLOSE,
    COLUMNS,
    LANE_OF_BIT,
    LANES,
    compare_bits,
    count_bits,
    fma,
    load,
    splat,
    store,
    unlikely,
)
from wtheta.measure.tree import Forest

# A pair this close below an edge is on it: converting degrees to vectors rounds by about as much.
_ON_EDGE = 2e-15
# The slot table is indexed by a float32's leading bits: 1,024 entries an octave from _NEAREST up.
_NEAREST = np.float32(2.0**-24)
_DROPPED_BITS = 13
_FIRST_ENTRY = int(_NEAREST.view(np.int32)) >> _DROPPED_BITS
_MARGIN = 1e-6
# Within 2^22 of this number, float32 values are whole, and their bit patterns count with them.
# Squared distances are scaled to that range, where all the roundings together move them by under 6.
_MIDDLE = np.float32(1.5 * 2**23)
_MIDDLE_BITS = int(_MIDDLE.view(np.int32))
_RANGE = 4e6
_SUBSETS = 256 * COLUMNS
_LANES_BY_BIT = np.array(LANE_OF_BIT)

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
    """One thread's working memory.

    A compared point adds to `inside` at each edge that it was compared at, and to `beyond` at the
    slot after those. The unweighted kernel keeps both in `tallies`.
    """

    subsets: Floats  # (4, 256, 4) the summed weights of every subset of 8 lanes
    inside: Floats  # (slots, 4)
    beyond: Floats  # (slots, 4)
    tallies: Ints  # (slots, 2)
    limits: Ints  # (slots,) the squared edges, as bit patterns on the two leaves' scale
    radial: Floats  # (32,) the part of a squared distance that depends on one point only
    entries: Ints  # (2, 32) slot-table entries of each point's least and greatest distance
    starts: Ints  # (32,) the first edge to compare each point at
    stack: Ints


def allocate_scratch(edges: Edges) -> Scratch:
    slots = edges.squares.size
    return Scratch(
        _aligned_zeros(LANES // 8 * _SUBSETS),
        _aligned_zeros(slots * COLUMNS),
        _aligned_zeros(slots * COLUMNS),
        np.zeros(2 * slots, np.int64),
        np.zeros(slots, np.int32),
        np.zeros(LANES, np.float32),
        np.zeros((2, LANES), np.uint32),
        np.zeros(LANES, np.int32),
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
    weighted: bool,
    edges: Edges,
    scratch: Scratch,
    out: Floats,
) -> None:
    """Add the pairs of a range of a's leaves with each of b's `roots` to out (roots, slots, 4).

    With `auto`, a and b are the same forest, and each pair of distinct points counts once. Without
    `weighted`, every weight must be 1.
    """
    stack = scratch.stack
    for leaf in range(first_leaf, stop_leaf):
        own = a.leaf_nodes[leaf]
        whole = load(a.totals, own * COLUMNS)
        present = _prepare_leaf(a, leaf, weighted, scratch.subsets)
        for r in range(len(roots)):
            base = r * out.shape[1] * COLUMNS
            stack[0], depth, pending = roots[r], 1, False
            while depth:
                depth -= 1
                node = stack[depth]
                first, count = b.leaves[node, 0], b.leaves[node, 1]
                if auto and first + count <= leaf:
                    continue
                holds_self = auto and first <= leaf
                low, high = _slot_range(a.balls, own, b.balls, node, edges)
                if low == high and not holds_self:
                    _add(out, base + low * COLUMNS, whole * load(b.totals, node * COLUMNS))
                elif count > 1:
                    stack[depth], stack[depth + 1] = node + 2 * (count // 2), node + 1
                    depth += 2
                else:
                    _compare_leaves(a, own, present, b, node, low, high, weighted, edges, scratch)
                    pending = not holds_self
                    if holds_self:  # This is the first leaf reached, so nothing else is pending.
                        _flush(whole, 0.5, scratch, out, base)
                        _remove_self_pairs(a, leaf, out, base + edges.slots[0] * COLUMNS)
            if pending:
                _flush(whole, 1.0, scratch, out, base)


@_inlined
def _add(array: Floats, index: int, vector: Any) -> None:
    store(array, index, load(array, index) + vector)


@_inlined
def _entry(distance: float) -> np.uint32:
    bits = np.float32(max(np.float32(distance), _NEAREST)).view(np.uint32)
    return np.uint32(np.uint32(bits >> np.uint32(_DROPPED_BITS)) - np.uint32(_FIRST_ENTRY))


@_inlined
def _slot_range(a: Floats, i: int, b: Floats, j: int, edges: Edges) -> tuple[np.int64, np.int64]:
    """Bounds on the slot of any pair between two balls."""
    gap = np.sqrt((a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2 + (a[i, 2] - b[j, 2]) ** 2)
    reach = (a[i, 3] + b[j, 3]) * (1 + _MARGIN) + gap * _MARGIN
    low, high = edges.slots[_entry(gap - reach)], edges.slots[_entry(gap + reach) + 1]
    return np.int64(low), np.int64(high)


@_inlined
def _prepare_leaf(forest: Forest, leaf: int, weighted: bool, subsets: Floats) -> int:
    """Tabulate the subset sums if needed, and return the mask of the points that are real."""
    present = 0
    for bit in range(LANES):
        row = leaf * LANES + _LANES_BY_BIT[bit]
        present |= int(forest.weights[row, 0] > 0) << bit
        if weighted:
            weight = load(forest.weights, row * COLUMNS)
            table, known = bit // 8 * _SUBSETS, COLUMNS << bit % 8
            for subset in range(table, table + known, COLUMNS):
                store(subsets, subset + known, load(subsets, subset) + weight)
    return present


@_inlined
def _remove_self_pairs(forest: Forest, leaf: int, out: Floats, index: int) -> None:
    for row in range(leaf * LANES, (leaf + 1) * LANES):
        weight = load(forest.weights, row * COLUMNS)
        _add(out, index, weight * weight * splat(-0.5))


@_inlined
def _flush(whole: Any, factor: float, scratch: Scratch, out: Floats, base: int) -> None:
    """Move one leaf's running sums into the slots of `out`."""
    zero = below = splat(0.0)
    for slot in range(len(scratch.limits)):
        index = slot * COLUMNS
        inside = load(scratch.inside, index) + splat(np.float64(scratch.tallies[2 * slot]))
        beyond = load(scratch.beyond, index) + splat(np.float64(scratch.tallies[2 * slot + 1]))
        _add(out, base + index, fma(whole, beyond, inside - below) * splat(factor))
        below = inside
        store(scratch.inside, index, zero)
        store(scratch.beyond, index, zero)
        scratch.tallies[2 * slot] = scratch.tallies[2 * slot + 1] = 0


@_inlined
def _compare_leaves(
    a: Forest,
    node_a: int,
    present: int,
    b: Forest,
    node_b: int,
    low: int,
    high: int,
    weighted: bool,
    edges: Edges,
    scratch: Scratch,
) -> None:
    """Add two leaves' pairs, whose slots are from `low` to `high`, to the running sums.

    For offsets u and v from centres a gap g apart, the squared distance is
    g^2 + (u^2 - 2 g.u) + (v^2 + 2 g.v) - 2 u.v. The large g^2 moves into the limits in float64.
    """
    gx = b.balls[node_b, 0] - a.balls[node_a, 0]
    gy = b.balls[node_b, 1] - a.balls[node_a, 1]
    gz = b.balls[node_b, 2] - a.balls[node_a, 2]
    gap_square, radii = gx * gx + gy * gy + gz * gz, a.balls[node_a, 3] + b.balls[node_b, 3]
    gap = np.sqrt(gap_square)
    # The last two terms keep float64's own rounding, and float32's least numbers, below one unit.
    scale = _RANGE / (radii * (2 * gap + radii) + 1e-8 * gap_square + 1e-30)
    for k in range(np.uint64(low), np.uint64(high)):
        limit = min(max((edges.squares[k] - gap_square) * scale, -2 * _RANGE), 2 * _RANGE)
        scratch.limits[k] = np.int64(limit) + (_MIDDLE_BITS - CLOSE // 2)

    leaf_a, leaf_b = a.leaves[node_a, 0], b.leaves[node_b, 0]
    store(scratch.radial, 0, _radial(b.offsets, leaf_b, scale, 2 * gx, 2 * gy, 2 * gz))
    # The margin covers the square root of the rounding, for a point near the other leaf's centre.
    reach = a.balls[node_a, 3] + 2e-3 * radii + _MARGIN * gap
    span = _choose_edges(gap_square, scale, reach, low, high, edges, scratch)

    cross = splat(np.float32(-2 * scale))
    lanes = (
        load(a.offsets, leaf_a * 4 * LANES) * cross,
        load(a.offsets, (leaf_a * 4 + 1) * LANES) * cross,
        load(a.offsets, (leaf_a * 4 + 2) * LANES) * cross,
        _radial(a.offsets, leaf_a, scale, -2 * gx, -2 * gy, -2 * gz) + splat(_MIDDLE),
    )
    # Each call is inlined with its flag fixed, which gives two loops with no test inside.
    if weighted:
        _compare_points(a, leaf_a, present, lanes, b, leaf_b, span, True, edges, scratch)
    else:
        _compare_points(a, leaf_a, present, lanes, b, leaf_b, span, False, edges, scratch)


@_inlined
def _compare_points(
    a: Forest,
    leaf_a: int,
    present: int,
    lanes: Any,
    b: Forest,
    leaf_b: int,
    span: int,
    weighted: bool,
    edges: Edges,
    scratch: Scratch,
) -> None:
    ux, uy, uz, radial = lanes
    v, tallies, inside = np.uint64(leaf_b), scratch.tallies, scratch.inside
    is_padded = b.totals[b.leaf_nodes[leaf_b], 0] < LANES
    for j in range(LANES):
        row = leaf_b * LANES + j
        if not weighted and is_padded and b.weights[row, 0] == 0:
            continue
        square = fma(ux, splat(b.offsets[v, 0, j]), radial + splat(scratch.radial[j]))
        square = fma(uy, splat(b.offsets[v, 1, j]), square)
        square = fma(uz, splat(b.offsets[v, 2, j]), square)
        weight, start = load(b.weights, row * COLUMNS), np.int64(scratch.starts[j])
        for k in range(start, start + span):
            mask, is_close = compare_bits(square, scratch.limits[np.uint64(k)])
            if unlikely(is_close):
                mask = _exact_mask(a.points, leaf_a, b.points, row, edges.squares[k])
            if weighted:
                total = _subset_sum(scratch.subsets, mask)
                store(inside, k * COLUMNS, fma(total, weight, load(inside, k * COLUMNS)))
            else:
                tallies[np.uint64(2 * k)] += count_bits(mask & present)
        if weighted:
            _add(scratch.beyond, (start + span) * COLUMNS, weight)
        else:
            tallies[np.uint64(2 * (start + span) + 1)] += 1


@_inlined
def _subset_sum(subsets: Floats, mask: int) -> Any:
    first = load(subsets, (mask & 255) * COLUMNS)
    second = load(subsets, _SUBSETS + (mask >> 8 & 255) * COLUMNS)
    third = load(subsets, 2 * _SUBSETS + (mask >> 16 & 255) * COLUMNS)
    return first + second + (third + load(subsets, 3 * _SUBSETS + (mask >> 24) * COLUMNS))


@_inlined
def _exact_mask(p: Floats, leaf: int, q: Floats, j: int, limit: float) -> int:
    mask = 0
    for bit in range(LANES):
        i = leaf * LANES + _LANES_BY_BIT[bit]
        square = (p[i, 0] - q[j, 0]) ** 2 + (p[i, 1] - q[j, 1]) ** 2 + (p[i, 2] - q[j, 2]) ** 2
        mask |= int(square < limit) << bit
    return mask


@_inlined
def _radial(offsets: Floats, leaf: int, scale: float, x: float, y: float, z: float) -> Any:
    """scale (u^2 + (x, y, z).u) for each offset u of a leaf."""
    start = leaf * 4 * LANES
    total = load(offsets, start + 3 * LANES) * splat(np.float32(scale))
    total = fma(load(offsets, start), splat(np.float32(scale * x)), total)
    total = fma(load(offsets, start + LANES), splat(np.float32(scale * y)), total)
    return fma(load(offsets, start + 2 * LANES), splat(np.float32(scale * z)), total)


@_inlined
def _choose_edges(
    gap_square: float,
    scale: float,
    reach: float,
    low: int,
    high: int,
    edges: Edges,
    scratch: Scratch,
) -> int:
    """Set each point's first edge, and return how many edges to compare each point at.

    That is the most that any of them needs, which wastes a few but keeps the loop predictable.
    """
    entries, starts = scratch.entries, scratch.starts
    if high - low <= 1:
        starts[:] = low
        return high - low
    for j in range(LANES):
        distance = np.sqrt(abs(np.float32(gap_square) + scratch.radial[j] * np.float32(1 / scale)))
        entries[0, j] = _entry(distance - np.float32(reach))
        entries[1, j] = _entry(distance + np.float32(reach)) + np.uint32(1)
    span = 0
    for j in range(LANES):
        starts[j] = edges.slots[entries[0, j]]
        span = max(span, edges.slots[entries[1, j]] - starts[j])
    span = min(span, high - low)
    for j in range(LANES):
        starts[j] = min(max(starts[j], np.int32(low)), np.int32(high - span))
    return span
