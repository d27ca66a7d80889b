"""The covariance of Landy-Szalay on a mask, for a Gaussian field that is Poisson sampled.

It has the form of Chan et al., Eq. 9, with three changes.

- Each bin has a spectrum of its own. With R its share of covered pairs and v(r) their survival
  under a shift r, that is the transform of w(r) v(r), plus the shot noise, over the root of R.
- The mode that measures the sample's mean density is projected out (the integral constraint).
- Pure shot noise grows by 1 + w, as the number of pairs does.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import fft
from scipy.interpolate import PchipInterpolator

from wtheta.arrays import Floats
from wtheta.covariance.layout import (
    assemble,
    distinct_bins_rad,
    mode_weights,
    shot_noise,
    white_sum,
)
from wtheta.errors import InputError
from wtheta.sphere.legendre import LegendreGrid, bin_averaged_legendre
from wtheta.sphere.windows import spread_window
from wtheta.survey import DataVector
from wtheta.survey.geometry import MaskGeometry

# Spectra are sampled at this step in ln(l + 1/2), and this many steps beyond each end for FFTLog.
_STEP, _PADDING = 0.025, 320
# A bin with no pairs has no w. It gets the finite, huge variance of this share.
_LEAST_SHARE = 1e-6
# The mask's spectrum fades by this exponent towards its end, so that R(theta) does not ring.
_TAPER = 4.5


def masked_matrix(vector: DataVector, spectra: Floats) -> Floats:
    """The covariance for given spectra without shot noise, shape (n, n, l), zero beyond."""
    geometry, bins, noise = vector.geometry, distinct_bins_rad(vector), shot_noise(vector)
    if geometry is None:
        raise InputError("The data do not carry their mask. Give it (--mask).")
    lmax = spectra.shape[2] - 1 if vector.window is None else vector.window.size - 1
    spectra = spectra[..., : lmax + 1]
    window = None if vector.window is None else vector.window.tobytes()
    sums = _mode_sums(geometry, bins.tobytes(), lmax, window)

    rings = geometry.ring_weights(np.degrees(bins))
    on_noise = on_signal = np.maximum(rings @ geometry.pair_shares, _LEAST_SHARE) ** -0.5
    if vector.pixel_deg is not None:
        spectra = spectra * spread_window(np.radians(vector.pixel_deg) ** 2 / 6, lmax) ** 2
        on_signal = np.maximum(rings @ geometry.smooth_shares, _LEAST_SHARE) ** -0.5
    field = _Correlations.of(spectra)
    seen = field.spectra_under(geometry.steps_deg, on_signal[:, None] * (rings @ geometry.survival))
    seen = seen[:, :, : len(sums.by_node)] + noise[..., None, None] * on_noise
    crowding = np.sqrt(1 + np.maximum(field.at(bins.mean(axis=1)), 0))
    own = np.array([1 / (tracer.density_per_sr or 0) for tracer in vector.tracers])
    thinning = np.outer(on_noise, on_noise)

    def table(i: int, j: int, m: int, n: int) -> Floats:
        total = sums.of(seen[i, m], seen[j, n]) + sums.of(seen[i, n], seen[j, m])
        total += (noise[i, m] * noise[j, n] + noise[i, n] * noise[j, m]) * thinning * sums.tail
        if (i, j) == (m, n):
            excess = np.outer(crowding[i, j], crowding[i, j]) - 1
            total += (1 + (i == j)) * own[i] * own[j] * thinning * excess * sums.white
        return total

    return assemble(vector, table)


def node_count(lmax: int) -> int:
    """How many samples of a spectrum reach lmax."""
    return int(np.log(2 * lmax + 1) / _STEP) + 2


@dataclass(frozen=True, eq=False)
class _ModeSums:
    """Sums over l of (2l + 1) P_l P'_l / (4 pi)^2, for each two bins.

    by_node: the part that goes with each sample of a spectrum, less the mean density's share.
    white: the whole sum.
    tail: its part beyond lmax.
    """

    by_node: Floats
    white: Floats
    tail: Floats

    def of(self, first: Floats, second: Floats) -> Floats:
        """The sum for the product of two spectra, each of shape (nodes, bins)."""
        total = np.einsum("nab,na,nb->ab", self.by_node, first, second)
        return (total + total.T) / 2


@lru_cache(maxsize=2)
def _mode_sums(geometry: MaskGeometry, bins: bytes, lmax: int, window: bytes | None) -> _ModeSums:
    """They depend on no spectrum, so an iteration on the biases makes them once."""
    bins_rad = np.frombuffer(bins).reshape(-1, 2)
    legendre = bin_averaged_legendre(bins_rad[:, 0], bins_rad[:, 1], lmax)
    legendre *= np.sqrt(mode_weights(lmax)) * (1 if window is None else np.frombuffer(window))
    summed = legendre @ legendre.T
    mean = _mean_density_kernel(geometry.mean_power)[: lmax + 1]
    legendre[:, : mean.size] -= np.outer(legendre[:, : mean.size] @ mean, mean)

    by_node = np.zeros((node_count(lmax), len(bins_rad), len(bins_rad)))
    place = np.log(2 * np.arange(lmax + 1) + 1) / _STEP
    nodes, starts = np.unique(place.astype(int), return_index=True)
    for node, start, stop in zip(nodes, starts, [*starts[1:], lmax + 1], strict=True):
        part, above = legendre[:, start:stop], place[start:stop] - node
        by_node[node] += (part * (1 - above)) @ part.T
        by_node[node + 1] += (part * above) @ part.T
    white = white_sum(bins_rad) if window is None else summed
    return _ModeSums(by_node, white, white - summed)


def _mean_density_kernel(mean_power: Floats) -> Floats:
    """The unit vector over l that gives the squared mean density, as P_l gives a bin.

    That square is the sum of the pairs at every angle. A bin enters through the root of its R, so
    this is the spectrum of the root of R(theta).
    """
    size = mean_power.size
    grid, taper = LegendreGrid(2 * size), np.exp(-_TAPER * (np.arange(size) / size) ** 2)
    root = np.sqrt(np.maximum(grid.correlation(mean_power * taper), 0))
    kernel = grid.spectrum(root)[:size] * np.sqrt(mode_weights(size - 1))
    return kernel / np.linalg.norm(kernel)


@dataclass(frozen=True, eq=False)
class _Correlations:
    """2 pi r w(r) for each pair of tracers, by Hankel transforms in k = l + 1/2.

    The sky is taken as flat only for what the mask changes: a transform there and back is exact.
    """

    k: Floats
    r: Floats
    values: Floats
    offset: float

    @classmethod
    def of(cls, spectra: Floats) -> Self:
        known = np.arange(spectra.shape[2]) + 0.5
        size = fft.next_fast_len(node_count(known.size - 1) + 2 * _PADDING, real=True)
        k = np.exp(_STEP * (np.arange(size) - _PADDING)) / 2
        sampled = np.apply_along_axis(lambda each: np.interp(k, known, each), 2, spectra)
        offset = fft.fhtoffset(_STEP, mu=0)
        # The spectra fade beyond their end, so that they are periodic in ln k.
        values = fft.fht(sampled * k / np.maximum(k / known[-1], 1) ** 2, _STEP, 0, offset)
        return cls(k, np.exp(offset) / k[::-1], values, offset)

    def at(self, angles: Floats) -> Floats:
        """w, shape (n, n, angles)."""
        w = self.values / (2 * np.pi * self.r)
        return np.apply_along_axis(lambda each: np.interp(angles, self.r, each), 2, w)

    def spectra_under(self, steps_deg: Floats, factors: Floats) -> Floats:
        """The spectra of w times each row of `factors`, shape (n, n, nodes, rows)."""
        steps = np.radians(steps_deg)
        on_grid = PchipInterpolator(steps, factors, axis=1)(np.minimum(self.r, steps[-1]))
        spectra = fft.fht(self.values[:, :, None] * on_grid, _STEP, 0, self.offset) / self.k
        return np.swapaxes(spectra[..., _PADDING:], 2, 3)
