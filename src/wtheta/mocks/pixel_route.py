"""w(theta) of a mock from its counts in cells, distributed as exact pair counts would be.

A harmonic estimate of the counts holds the clustering and the shot noise at low multipoles, with
all that the mask and the lognormal field do to them. Exact counts would add the multipoles above,
and the galaxies' scatter within their cells. That remainder is nearly all shot noise, local in
angle and Gaussian, so it is drawn from its covariance and added, along with its known mean.
"""

from dataclasses import replace

import numpy as np

from wtheta.arrays import Floats, Ints, positive_power
from wtheta.covariance import gaussian_matrix
from wtheta.mocks.lognormal import LognormalFields
from wtheta.sphere.harmonics import cross_spectrum
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.sphere.pixels import pixel_width_deg
from wtheta.sphere.rings import CoarseRingTransform
from wtheta.sphere.windows import steep_cut
from wtheta.survey import AngularBins, DataVector

# The bins must start this many cells out, and this share of each ring must be in the footprint.
_LEAST_CELLS, _LEAST_RING_SHARE = 6, 0.02


class PixelRoute:
    """Measures the rows of `layout`, whose tracers have their densities."""

    def __init__(self, fields: LognormalFields, layout: DataVector, bins: AngularBins) -> None:
        cells, lmax = fields.cells, 3 * fields.cells.nside // 2
        self._pairs, self._lmax = layout.tracer_pairs, lmax
        self._transform = CoarseRingTransform(cells.nside, cells.pixels, lmax)
        self._shares = cells.fraction / cells.fraction.sum(dtype=np.float64)

        edges, modes = bins.edges_rad, 2 * np.arange(lmax + 1) + 1
        window = steep_cut(lmax) * fields.pixel_window[: lmax + 1] ** 2
        self._kernel = bin_averaged_legendre(edges[:-1], edges[1:], lmax) * modes * window
        mask = self._transform.adjoint(self._shares)
        self._rr = self._kernel @ cross_spectrum(mask, mask, lmax)
        self.ring_shares = self._rr * cells.area_sr

        at_centres, whole = fields.spectra_at_centres, fields.expected_w(self._pairs, bins)
        held = np.concatenate([self._kernel @ at_centres[pair][: lmax + 1] for pair in self._pairs])
        self._mean = whole - held / (4 * np.pi)
        # Partial coverage thins the galaxies, which weakens their clustering against shot noise.
        thinning = np.sum(cells.fraction**3) / np.sum(cells.fraction**2)
        remainder = gaussian_matrix(layout, thinning * fields.spectra) - gaussian_matrix(
            replace(layout, window=window), thinning * at_centres
        )
        shares = np.tile(np.maximum(self.ring_shares, _LEAST_RING_SHARE), len(self._pairs))
        self._noise = np.sqrt((1 + whole) / shares)[:, None] * positive_power(remainder, 0.5)

    @staticmethod
    def resolves(nside: int, bins: AngularBins) -> bool:
        """Whether the bins start far enough beyond the cells' size."""
        return bool(bins.edges_deg[0] >= _LEAST_CELLS * pixel_width_deg(nside))

    @property
    def is_valid(self) -> bool:
        """Whether every bin has enough pairs in the footprint."""
        return bool(self.ring_shares.min() >= _LEAST_RING_SHARE)

    def measure(self, counts: Ints, rng: np.random.Generator) -> Floats:
        """w(theta) for counts of shape (tracers, cells)."""
        totals = counts.sum(axis=1)
        alms = [
            self._transform.adjoint((each / total - self._shares).astype(np.float32))
            for each, total in zip(counts, totals, strict=True)
        ]
        blocks = []
        for a, b in self._pairs:
            # Without self pairs, and normalised by N (N - 1), to first order in 1 / N.
            own = 1 / (totals[a] - 1) if a == b else 0
            spectrum = cross_spectrum(alms[a], alms[b], self._lmax) - own / (4 * np.pi)
            blocks.append(self._kernel @ spectrum / self._rr + own)
        return np.concatenate(blocks) + self._mean + self._noise @ rng.normal(size=self._mean.size)
