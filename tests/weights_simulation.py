"""Lognormal-Poisson surveys with contaminating maps, made with healpy alone."""

from dataclasses import dataclass
from functools import cached_property

import healpy
import numpy as np

from wtheta.survey import Catalog, CountMap, Footprint, SkyMap

METHODS = ("auto", "gls", "ols")


def gaussian_field(spectrum, nside, rng):
    """A full-sky NEST map."""
    ell, m = healpy.Alm.getlm(len(spectrum) - 1)
    alm = rng.normal(size=ell.size) + 1j * rng.normal(size=ell.size) * (m > 0)
    alm *= np.sqrt(spectrum[ell] / np.where(m > 0, 2, 1))
    return healpy.reorder(healpy.alm2map(alm, nside), r2n=True)


def standardised(values):
    return (values - values.mean(-1, keepdims=True)) / values.std(-1, keepdims=True)


@dataclass
class Survey:
    """An ellipse with holes and partial pixels. Maps are at `nside`, as are the galaxies.

    `clustering` is C_l near l = 100: about 4e-5 for redMaGiC at z = 0.2, and 5e-6 at 0.8.
    """

    nside: int = 64
    area_deg2: float = 1400
    per_deg2: float = 48
    clustering: float = 4e-5
    n_maps: int = 6
    map_index: float = -2.5
    seed: int = 0
    turnover_ell: float = 30

    @cached_property
    def footprint(self):
        rng = np.random.default_rng([self.seed, 1])
        lon, lat = healpy.pix2ang(self.nside, np.arange(12 * self.nside**2), True, lonlat=True)
        distance = np.hypot(((lon + 160) % 360 - 180) * np.cos(np.radians(lat)) / 2.5, lat + 40)
        count = round(self.area_deg2 / healpy.nside2pixarea(self.nside, degrees=True) / 0.87)
        pixels = np.sort(np.argsort(distance)[:count])
        kind = rng.random(count)
        fraction = np.where(kind < 0.2, rng.uniform(0.1, 1, count), 1) * (kind < 0.96)
        return Footprint(self.nside, pixels, fraction)

    @cached_property
    def values(self):
        """Correlated maps of unit variance, shape (n_maps, n_pixels)."""
        rng = np.random.default_rng([self.seed, 2])
        ell = np.arange(3 * self.nside)
        slopes = self.map_index + rng.uniform(-0.4, 0.4, self.n_maps)
        fields = [gaussian_field((ell + 5.0) ** slope, self.nside, rng) for slope in slopes]
        mixing = np.eye(self.n_maps) + rng.normal(size=(self.n_maps,) * 2) * 0.5 / self.n_maps**0.5
        return standardised(mixing @ standardised(np.array(fields)[:, self.footprint.pixels]))

    def maps(self, values=None):
        return [
            SkyMap(self.nside, self.footprint.pixels, row, name=f"map{index}")
            for index, row in enumerate(self.values if values is None else values)
        ]

    def slopes(self, rms=0.05):
        """Slopes of equal size that give the contamination this rms."""
        slopes = np.random.default_rng([self.seed, 3]).choice([-1.0, 1.0], self.n_maps)
        return slopes * rms / (slopes @ self.values).std()

    def overdensity(self, rng):
        """Lognormal, with a spectrum that turns over as a projected one does."""
        ell = np.arange(3 * self.nside)
        spectrum = self.clustering * 6.9 * (30 / np.hypot(ell, self.turnover_ell)) ** 1.54
        spectrum *= np.exp(-(ell**2) * healpy.nside2pixarea(self.nside) / 12) * (ell > 0)
        variance = np.sum((2 * ell + 1) * spectrum) / (4 * np.pi)
        field = gaussian_field(spectrum, self.nside, rng)[self.footprint.pixels]
        return np.expm1(field - variance / 2)

    @property
    def expected(self):
        area = healpy.nside2pixarea(self.nside, degrees=True)
        return self.per_deg2 * area * self.footprint.fraction

    def counts(self, rng, slopes, overdensity=None):
        overdensity = self.overdensity(rng) if overdensity is None else overdensity
        mean = self.expected * (1 + overdensity) * np.maximum(1 + slopes @ self.values, 0)
        return CountMap(self.nside, self.footprint.pixels, rng.poisson(mean))


def catalog_of(counts, rng):
    """Points at random within the pixels of a count map, in random order."""
    pixels = rng.permutation(np.repeat(counts.pixels, counts.values.astype(int)))
    fine = pixels * 4**10 + rng.integers(4**10, size=pixels.size)
    return Catalog(*healpy.pix2ang(counts.nside * 2**10, fine, nest=True, lonlat=True))


def chi2_per_coefficient(slope, covariance, truth):
    return (slope - truth) @ np.linalg.solve(covariance, slope - truth) / len(truth)


def pixel_correlation(footprint, fields, edges_deg):
    """w(theta) of each field, as a coverage-weighted sum over pixel pairs, shape (n, n_bins)."""
    from scipy.sparse import coo_array
    from scipy.spatial import KDTree

    centres = np.transpose(healpy.pix2vec(footprint.nside, footprint.pixels, nest=True))
    chords = 2 * np.sin(np.radians(edges_deg) / 2)
    i, j = KDTree(centres).query_pairs(chords[-1], output_type="ndarray").T
    ring = np.digitize(np.linalg.norm(centres[i] - centres[j], axis=1), chords)
    weights = footprint.fraction[i] * footprint.fraction[j]
    fields = np.transpose(fields)
    result = []
    for rows in (ring == index for index in range(1, len(chords))):
        pairs = coo_array((weights[rows], (i[rows], j[rows])), shape=(len(centres),) * 2).tocsr()
        result.append(np.sum(fields * (pairs @ fields), axis=0) / weights[rows].sum())
    return np.transpose(result)
