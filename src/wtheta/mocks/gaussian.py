"""Correlated Gaussian fields at the centres of a footprint's pixels.

High multipoles are correlated over a few degrees only. So if the footprint fits k times around the
polar axis with that much room between the copies, they may as well repeat k times, which takes just
every k-th m. The footprint sees the same covariance at 1 / k of the cost.
"""

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from wtheta.arrays import Complexes, Floats, positive_power
from wtheta.mocks.streams import complex_normal
from wtheta.sphere import pixels as hp
from wtheta.sphere.rings import CoarseRingTransform
from wtheta.sphere.windows import soft_cut
from wtheta.survey import Footprint

# Fields with fewer multipoles are not split, as they cost little.
_SPLIT_FROM_LMAX = 2048
# The low multipoles end here, and the others' correlation ends at this phase of it.
_LOW_LMAX, _REACH = 512, 25
_MOST_COPIES, _OUTLINE_NSIDE = 16, 128


class GaussianFields:
    """Fields with the given spectra, shape (n, n, lmax + 1)."""

    def __init__(self, spectra: Floats, cells: Footprint) -> None:
        lmax = spectra.shape[2] - 1
        self._transform = CoarseRingTransform(cells.nside, cells.pixels, lmax)
        self.copies = 1 if lmax < _SPLIT_FROM_LMAX else _copies(cells, _REACH / _LOW_LMAX)
        self._parts = [(_square_roots(spectra), 1)]
        if self.copies > 1:
            low = spectra[..., : _LOW_LMAX + 1] * soft_cut(_LOW_LMAX, order=2, end=10.0)
            high = spectra - np.pad(low, [(0, 0), (0, 0), (0, lmax - _LOW_LMAX)])
            self._parts = [
                (_square_roots(low), 1),
                (_square_roots(self.copies * high), self.copies),
            ]

    def draw(self, rng: np.random.Generator) -> Floats:
        """One realisation in single precision, shape (n, cells)."""
        count, draws = len(self._parts[0][0]), []
        for roots, step in self._parts:
            size = roots.shape[2]
            stored = int(np.sum(size - np.arange(0, size, step)))
            draws.append((roots, complex_normal(rng, count * stored).reshape(count, -1), step))
        fields = []
        for index in range(count):
            parts = [
                (_mix(r[index], noise, step), r.shape[2] - 1, step) for r, noise, step in draws
            ]
            is_whole = self.copies == 1
            fields.append(
                self._transform.synthesise(parts[0][0])
                if is_whole
                else self._transform.synthesise_parts(parts)
            )
        return np.array(fields, np.float32)


def _copies(cells: Footprint, gap_rad: float) -> int:
    """How many turned copies of the footprint fit around the axis with this gap between them."""
    outline = cells.at_nside(min(cells.nside, _OUTLINE_NSIDE))
    centres = hp.pixel_centres(outline.nside, outline.pixels)
    room = gap_rad + 2 * hp.grid(outline.nside).max_pixrad()
    tree, plane = KDTree(centres), centres[:, 0] + 1j * centres[:, 1]

    def is_clear(turn: float) -> bool:
        turned = plane * np.exp(2j * np.pi * turn)
        points = np.column_stack([turned.real, turned.imag, centres[:, 2]])
        return bool(np.isinf(tree.query(points, distance_upper_bound=room)[0]).all())

    return next(
        count
        for count in range(_MOST_COPIES, 0, -1)
        if all(is_clear(copy / count) for copy in range(1, count // 2 + 1))
    )


def _square_roots(spectra: Floats) -> Floats:
    return np.ascontiguousarray(positive_power(spectra.T, 0.5).T, np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _mix(mixing: Floats, noise: Complexes, step: int) -> Complexes:
    """One field's harmonics, from noise whose real and imaginary parts have unit variance."""
    alm, size = np.zeros(noise.shape[1], np.complex64), mixing.shape[1]
    start = 0
    for m in range(0, size, step):
        stop = start + size - m
        out = alm[start:stop]
        for source in range(len(noise)):
            factors, values = mixing[source, m:], noise[source, start:stop]
            for i in range(size - m):
                out[i] += complex(factors[i] * values[i].real, factors[i] * values[i].imag)
        start = stop
    alm[:size] = alm[:size].real
    alm[size:] *= np.float32(np.sqrt(0.5))
    return alm
