"""Cross-spectra of point masses at high multipoles, from FFTs on flat tiles.

A tile is a compact piece of one patch. It is projected, keeping distances from its centre, onto a
grid that also holds everything within a band's reach of it. Pairs of one point in the tile and one
anywhere then follow from the product of two FFTs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import ducc0
import numpy as np
from numba import njit

from wtheta.arrays import Complexes, Floats, Ints
from wtheta.measure.masses import Masses
from wtheta.sphere.region import Region

# The tile itself, then with the rest of its patch nearby, then with all that is nearby.
EXTENTS = ("core", "own", "near")

_BLOCK = 256
# An angle over its sine, in powers of the squared sine, highest first. Good to 1e-6 at 28 deg.
_ARCSINE_SERIES = tuple(
    map(np.float32, (231 / 13312, 63 / 2816, 35 / 1152, 5 / 112, 3 / 40, 1 / 6, 1))
)


@dataclass(frozen=True, eq=False)
class Tile:
    """`shells` holds, by name, what each of `EXTENTS` adds to the one before, if anything."""

    patch: int
    shells: dict[str, Region]
    lmax: int
    axes: Floats  # (2, 3) the grid's x and y, in cells per radian
    window: Floats  # (4,) where the centre of projection lies on the grid, and where points end
    shape: tuple[int, int]
    cell_rad: float

    @property
    def core(self) -> Region:
        return self.shells["core"]

    def transforms(self, masses: Masses, extents: Sequence[str]) -> dict[str, Complexes]:
        """The Fourier modes of the masses within each of these extents, given in order."""
        grid, results = np.zeros(self.shape, np.float32), {}
        first, stop, modes = self.shape[0], 0, None
        for extent in EXTENTS[: EXTENTS.index(extents[-1]) + 1]:
            if shell := self.shells.get(extent):
                runs = shell.runs(masses.nside, masses.pixels)
                rows = _deposit(masses.vectors, masses.weights, runs, self.axes, self.window, grid)
                first, stop, modes = min(first, rows[0]), max(stop, rows[1]), None
            if extent in extents:
                results[extent] = modes = _fft(grid, first, stop) if modes is None else modes
        return results

    def spectrum(self, a: Complexes, b: Complexes, self_pairs: float) -> Floats:
        """The power at each l, less that of self pairs. Times a kernel, it sums the pairs."""
        rows, columns = (_axis_factors(size, self.cell_rad) for size in self.shape)
        power = np.zeros(self.lmax + 3)
        _bin_power(a, b, self_pairs, rows, columns, power)
        return power[1:-1] / (self.shape[0] * self.shape[1] * self.cell_rad**2)


def _fft(grid: Floats, first: int, stop: int) -> Complexes:
    """The real transform of a grid that is zero outside a range of rows."""
    modes = np.empty((len(grid), grid.shape[1] // 2 + 1), np.complex64)
    modes[:first] = modes[stop:] = 0
    if first < stop:
        ducc0.fft.r2c(grid[first:stop], axes=(1,), out=modes[first:stop])
        ducc0.fft.c2c(modes, axes=(0,), out=modes)
    return modes


def flatten_kernel(kernel: Floats) -> Floats:
    """Adapt kernels over l, shape (n, lmax + 1), to a tile's spectrum, to second order in angle.

    P_l(cos theta) is (1 + theta^2 / 12) J_0(k theta) with k^2 = l (l + 1) + 1/3, and theta^2 acts
    on a kernel as minus its Laplacian. Sharing each mode between two l takes another twelfth of its
    second derivative.
    """
    before, middle, after = kernel[:, :-2], kernel[:, 1:-1], kernel[:, 2:]
    k = np.arange(1, kernel.shape[1] - 1) + 0.5
    change = (before - 2 * middle + after) / 6 + (after - before) / (16 * k)
    return kernel - np.pad(change, ((0, 0), (1, 1)))


def _axis_factors(size: int, cell_rad: float) -> Floats:
    """For each mode on an axis: k^2, the cloud's inverse squared window, and its shot noise."""
    phase = np.pi * np.arange(size // 2 + 1) / size
    sine_squared = np.sin(phase) ** 2
    noise = 1 - sine_squared + 2 / 15 * sine_squared**2
    return np.array([(2 * phase / cell_rad) ** 2, np.sinc(phase / np.pi) ** -6, noise])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _deposit(
    vectors: Floats, weights: Floats, runs: Ints, axes: Floats, window: Floats, grid: Floats
) -> tuple[int, int]:
    """Spread each point over 3 x 3 cells (triangular-shaped cloud). Return the rows touched."""
    n_rows, n_columns = grid.shape
    first, last = n_rows, 0
    flat, width = grid.reshape(-1), np.uint64(n_columns)
    x_end, y_end, zero = window[2], window[3], np.float32(0)
    xs, ys = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for run in range(len(runs)):
        for start in range(runs[run, 0], runs[run, 1], _BLOCK):
            stop = min(start + _BLOCK, runs[run, 1])
            _project(vectors[start:stop].reshape(-1), axes, window, xs, ys)
            masses = weights[start:stop]
            for i in range(len(masses)):
                x, y = xs[i], ys[i]
                if not (zero <= x < x_end and zero <= y < y_end):
                    continue
                row, column = int(x), int(y)
                first, last = min(first, row), max(last, row)
                index, mass = np.uint64(row * n_columns + column), np.float32(masses[i])
                u, v, w = _cloud(y - np.floor(y))
                u, v, w = mass * u, mass * v, mass * w
                for share in _cloud(x - np.floor(x)):
                    flat[index] += share * u
                    flat[index + np.uint64(1)] += share * v
                    flat[index + np.uint64(2)] += share * w
                    index += width
    return first, last + 3


@njit(nogil=True, fastmath=True, error_model="numpy")
def _project(xyz: Floats, axes: Floats, window: Floats, xs: Floats, ys: Floats) -> None:
    """Grid coordinates of flattened vectors. In a loop of its own, this vectorises."""
    ax, ay, az, bx, by, bz = axes[0, 0], axes[0, 1], axes[0, 2], axes[1, 0], axes[1, 1], axes[1, 2]
    to_sine = np.float32(1) / (ax * ax + ay * ay + az * az)
    x0, y0 = window[0], window[1]
    c6, c5, c4, c3, c2, c1, c0 = _ARCSINE_SERIES
    for i in range(len(xyz) // 3):
        j = np.uint64(3 * i)
        p, q, r = xyz[j], xyz[j + np.uint64(1)], xyz[j + np.uint64(2)]
        x, y = ax * p + ay * q + az * r, bx * p + by * q + bz * r
        s = (x * x + y * y) * to_sine
        stretch = c0 + s * (c1 + s * (c2 + s * (c3 + s * (c4 + s * (c5 + s * c6)))))
        xs[i], ys[i] = x0 + x * stretch, y0 + y * stretch


@njit(nogil=True, fastmath=True, forceinline=True)
def _cloud(offset: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    half, one = np.float32(0.5), np.float32(1)
    before, after = half * (one - offset) * (one - offset), half * offset * offset
    return before, one - before - after, after


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _bin_power(
    a: Complexes, b: Complexes, self_pairs: float, rows: Floats, columns: Floats, power: Floats
) -> None:
    """Share each mode's cross power between power[l + 1] for the two l nearest to k - 1/2."""
    n_rows, n_columns = a.shape
    values, positions = np.empty(n_columns), np.empty(n_columns)
    for row in range(n_rows // 2):
        mirror = -row % n_rows
        repeats = 2.0 if row else 1.0
        for c in range(n_columns):
            cross = a[row, c].real * b[row, c].real + a[row, c].imag * b[row, c].imag
            cross += a[mirror, c].real * b[mirror, c].real + a[mirror, c].imag * b[mirror, c].imag
            noise = 2 * self_pairs * rows[2, row] * columns[2, c]
            values[c] = (cross - noise) * repeats * rows[1, row] * columns[1, c]
            positions[c] = np.sqrt(rows[0, row] + columns[0, c]) + 0.5
        values[0] /= 2
        for c in range(n_columns):
            if positions[c] >= len(power) - 1:
                break
            below = np.uint64(np.int64(positions[c]))
            upper = values[c] * (positions[c] - np.int64(below))
            power[below] += values[c] - upper
            power[below + np.uint64(1)] += upper
