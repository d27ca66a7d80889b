"""w(theta) between fields on a footprint's cells, from their harmonics."""

from collections.abc import Sequence

import numpy as np

from wtheta.arrays import Complexes, Floats
from wtheta.sphere.harmonics import PixelTransform, cross_spectrum, summed_products
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.sphere.pixels import pixel_area_sr
from wtheta.sphere.windows import steep_cut
from wtheta.survey import AngularBins, Catalog, CountMap, Footprint
from wtheta.weights.density import overdensity, sample_on

# A bin with a smaller share of its ring in the footprint has no pairs to speak of.
_LEAST_RING_SHARE = 1e-4


class Correlator:
    """The mean product of two fields over each bin's pairs, each field taken about its mean.

    That is what the Landy-Szalay estimator measures, but for a smoothing over about a cell.
    """

    def __init__(self, cells: Footprint, bins: AngularBins, lmax: int) -> None:
        self.cells, self.lmax = cells, lmax
        self._transform = PixelTransform(cells.nside, cells.pixels, lmax)
        self._areas_sr = cells.fraction * np.float64(pixel_area_sr(cells.nside))
        mask, edges = self._transform.adjoint(self._areas_sr), bins.edges_rad
        kernel = bin_averaged_legendre(edges[:-1], edges[1:], lmax) * steep_cut(lmax)
        pairs = kernel @ (cross_spectrum(mask, mask, lmax) * (2 * np.arange(lmax + 1) + 1))
        is_held = pairs > _LEAST_RING_SHARE * cells.area_sr
        self._kernel = kernel / np.where(is_held, pairs, np.inf)[:, None]

    def harmonics(self, fields: Floats) -> Complexes:
        """Of fields of shape (n, cells), less their means, times the coverage."""
        means = np.average(fields, axis=1, weights=self._areas_sr)
        return np.array(
            [
                self._transform.adjoint(((field - mean) * self._areas_sr).astype(np.float32))
                for field, mean in zip(fields, means, strict=True)
            ]
        )

    def overdensities(self, samples: Sequence[Catalog | CountMap], mask: Footprint) -> Floats:
        """Of the galaxies inside `mask`, which the cells are made from."""
        finest = self.cells if self.cells.nside > mask.nside else mask
        fields = [
            overdensity(sample_on(each, finest), self.cells, each.name)[0] for each in samples
        ]
        return np.array(fields)

    def between(self, left: Complexes, right: Complexes) -> Floats:
        """Shape (bins, left, right)."""
        return np.tensordot(self._kernel, summed_products(left, right, self.lmax), 1)

    def paired(self, left: Complexes, right: Complexes) -> Floats:
        """The trace of `between`."""
        spectra = sum(cross_spectrum(a, b, self.lmax) for a, b in zip(left, right, strict=True))
        return self._kernel @ (spectra * (2 * np.arange(self.lmax + 1) + 1))
