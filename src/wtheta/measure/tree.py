"""Ball trees of points on the unit sphere, laid out for the pair counter."""

from typing import NamedTuple

import numpy as np
from numba import njit

from wtheta.arrays import Floats, Ints
from wtheta.measure.simd import COLUMNS, LANES
from wtheta.threads import map_threads

# Subtrees of up to this many leaves are built as separate tasks.
_TASK_LEAVES = 1024


class Forest(NamedTuple):
    """One tree for each patch. Leaves hold 32 points, padded with weightless copies of a point.

    Nodes are in depth-first order: a node with n leaves spans 2 n - 1 entries, and its first child,
    which has n // 2 of the leaves, comes right after it.
    """

    roots: Ints  # (patches,) each patch's root node, or -1 if it is empty
    leaves: Ints  # (nodes, 2) the first leaf and the number of leaves
    balls: Floats  # (nodes, 4) the centre and the radius
    totals: Floats  # (nodes, 4) the summed weights
    leaf_nodes: Ints  # (leaves,)
    points: Floats  # (leaves * 32, 3)
    weights: Floats  # (leaves * 32, 4)
    offsets: Floats  # (leaves, 4, 32) float32: x, y, z from the leaf's centre, and their square


def build_forest(vectors: Floats, weights: Floats, patch: Ints, n_patches: int) -> Forest:
    """Index unit vectors (n, 3) that carry up to four weights each (n, columns)."""
    sizes = np.bincount(patch, minlength=n_patches)
    patch_leaves = -(-sizes // LANES)
    patch_nodes = np.maximum(2 * patch_leaves - 1, 0)
    n_leaves, n_nodes = patch_leaves.sum(), patch_nodes.sum()
    forest = Forest(
        roots=np.where(sizes > 0, np.cumsum(patch_nodes) - patch_nodes, -1),
        leaves=np.empty((n_nodes, 2), np.int64),
        balls=np.empty((n_nodes, 4)),
        totals=np.empty((n_nodes, COLUMNS)),
        leaf_nodes=np.empty(n_leaves, np.int64),
        points=np.empty((n_leaves * LANES, 3)),
        weights=np.zeros((n_leaves * LANES, COLUMNS)),
        offsets=np.empty((n_leaves, 4, LANES), np.float32),
    )
    first_leaves = np.cumsum(patch_leaves) - patch_leaves
    rows = np.empty(n_leaves * LANES, np.int64)
    # Inputs are passed read-only so that numba compiles one version, not one for each flag.
    vectors, weights, patch = (_read_only(array) for array in (vectors, weights, patch))
    _gather(forest, rows, vectors, patch, first_leaves * LANES, sizes)

    def grow(node: int) -> list[int]:
        if forest.leaves[node, 1] <= _TASK_LEAVES:
            _grow_subtree(forest, rows, weights, node)
            return []
        return list(_split(forest, rows, node))

    used = sizes > 0
    pending = list(forest.roots[used])
    forest.leaves[pending] = np.column_stack([first_leaves, patch_leaves])[used]
    while pending:
        pending = [child for children in map_threads(grow, pending) for child in children]
    _sum_weights(forest)
    return forest


def _read_only(array: np.ndarray) -> np.ndarray:
    view = np.ascontiguousarray(array, np.float64 if array.dtype.kind == "f" else np.int64).view()
    view.flags.writeable = False
    return view


@njit(cache=True, nogil=True)
def _gather(
    forest: Forest, rows: Ints, vectors: Floats, patch: Ints, starts: Ints, sizes: Ints
) -> None:
    """Copy the points in patch by patch. `rows` records each one's origin, -1 for padding."""
    points = forest.points
    for row in range(len(vectors)):
        slot = starts[patch[row]]
        starts[patch[row]] += 1
        rows[slot] = row
        for axis in range(3):
            points[slot, axis] = vectors[row, axis]
    for p in range(len(sizes)):
        for slot in range(starts[p], starts[p] + -sizes[p] % LANES):
            rows[slot] = -1
            for axis in range(3):
                points[slot, axis] = points[slot - 1, axis]


@njit(cache=True, nogil=True)
def _grow_subtree(forest: Forest, rows: Ints, weights: Floats, root: int) -> None:
    for node in range(root, root + 2 * forest.leaves[root, 1] - 1):
        if forest.leaves[node, 1] > 1:
            _split(forest, rows, node)
        else:
            _fill_leaf(forest, rows, weights, node)


@njit(cache=True, nogil=True)
def _split(forest: Forest, rows: Ints, node: int) -> tuple[int, int]:
    """Halve a node across its longest axis, and return its children."""
    first, count = forest.leaves[node, 0], forest.leaves[node, 1]
    half = count // 2
    axis = _enclose(forest, node)
    _partition(forest.points, rows, axis, first * LANES, (first + half) * LANES, count * LANES)
    left, right = node + 1, node + 2 * half
    forest.leaves[left, 0], forest.leaves[left, 1] = first, half
    forest.leaves[right, 0], forest.leaves[right, 1] = first + half, count - half
    return left, right


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _enclose(forest: Forest, node: int) -> int:
    """Set a node's ball about the middle of its bounding box, and return the box's longest axis."""
    points, start = forest.points, forest.leaves[node, 0] * LANES
    stop = start + forest.leaves[node, 1] * LANES
    x0 = y0 = z0 = 2.0
    x1 = y1 = z1 = -2.0
    for i in range(start, stop):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        x0, y0, z0, x1, y1, z1 = (
            min(x0, x),
            min(y0, y),
            min(z0, z),
            max(x1, x),
            max(y1, y),
            max(z1, z),
        )
    x, y, z = (x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2
    ball = forest.balls[node]
    ball[0], ball[1], ball[2] = x, y, z
    ball[3] = _farthest(points, start, stop, x, y, z)[0]
    longest = max(x1 - x0, y1 - y0, z1 - z0)
    return 0 if x1 - x0 == longest else 1 if y1 - y0 == longest else 2


@njit(cache=True, nogil=True)
def _farthest(
    points: Floats, start: int, stop: int, x: float, y: float, z: float
) -> tuple[float, int]:
    """The distance from (x, y, z) to the farthest of a range of points, and that point."""
    largest, index = 0.0, start
    for i in range(start, stop):
        square = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
        index = i if square > largest else index
        largest = max(largest, square)
    return np.sqrt(largest), index


@njit(cache=True, nogil=True)
def _partition(points: Floats, rows: Ints, axis: int, start: int, middle: int, size: int) -> None:
    """Quickselect: move the points lowest along an axis in front of `middle`."""
    stop = start + size
    while stop - start > 1:
        a, b, c = points[start, axis], points[(start + stop) // 2, axis], points[stop - 1, axis]
        pivot = max(min(a, b), min(max(a, b), c))
        below = _move_below(points, rows, axis, start, stop, pivot)
        if below == start:  # The pivot is the least value: take all of its copies at once.
            below = _move_below(points, rows, axis, start, stop, np.nextafter(pivot, 2.0))
            if below >= middle:
                return
        if below == middle:
            return
        start, stop = (below, stop) if below < middle else (start, below)


@njit(cache=True, nogil=True)
def _move_below(
    points: Floats, rows: Ints, axis: int, start: int, stop: int, pivot: float
) -> np.int64:
    # Swapping every point, wanted or not, is faster than a branch that cannot be predicted.
    below = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        moves = points[i, np.uint64(axis)] < pivot
        rows[i], rows[below] = rows[below], rows[i]
        for k in range(3):
            points[i, k], points[below, k] = points[below, k], points[i, k]
        below += np.uint64(moves)
    return np.int64(below)


@njit(cache=True, nogil=True)
def _fill_leaf(forest: Forest, rows: Ints, weights: Floats, node: int) -> None:
    leaf, points, ball = forest.leaves[node, 0], forest.points, forest.balls[node]
    start = leaf * LANES
    forest.leaf_nodes[leaf] = node
    _enclose(forest, node)
    # A leaf's pairs cost in proportion to its radius, so walk toward the smallest enclosing ball.
    x, y, z = ball[0], ball[1], ball[2]
    for step in range(8):
        radius, far = _farthest(points, start, start + LANES, x, y, z)
        if radius < ball[3]:
            ball[0], ball[1], ball[2], ball[3] = x, y, z, radius
        share = 1 / (10 + 3 * step)
        x += share * (points[far, 0] - x)
        y += share * (points[far, 1] - y)
        z += share * (points[far, 2] - z)
    for lane in range(LANES):
        i = start + lane
        square = 0.0
        for axis in range(3):
            offset = points[i, axis] - ball[axis]
            forest.offsets[leaf, axis, lane] = offset
            square += offset**2
        forest.offsets[leaf, 3, lane] = square
        if rows[i] >= 0:
            for column in range(weights.shape[1]):
                forest.weights[i, column] = weights[rows[i], column]


@njit(cache=True, nogil=True)
def _sum_weights(forest: Forest) -> None:
    for node in range(len(forest.leaves) - 1, -1, -1):
        first, count = forest.leaves[node, 0], forest.leaves[node, 1]
        for column in range(COLUMNS):
            if count > 1:
                right = node + 2 * (count // 2)
                total = forest.totals[node + 1, column] + forest.totals[right, column]
            else:
                total = 0.0
                for i in range(first * LANES, (first + 1) * LANES):
                    total += forest.weights[i, column]
            forest.totals[node, column] = total
