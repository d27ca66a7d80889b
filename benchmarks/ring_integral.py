"""The limit of infinitely many randoms by direct integration, sharing nothing with wtheta's route.

The area of a mask inside a cap is summed over lines of constant declination, along which the mask
is known exactly. DR is that area summed over galaxies. RR is its integral over the mask, sampled at
one random point in each small pixel.
"""

import healpy
import numpy as np
from numba import njit, prange


def _lines(footprint, nside):
    """For each ring at `nside` that meets the mask: its geometry, and the mask summed along it."""
    colatitude = healpy.pix2ang(footprint.nside, footprint.pixels, nest=True)[0]
    pad = 2 * healpy.max_pixrad(footprint.nside)
    start, size, z, _, shifted = healpy.ringinfo(nside, np.arange(1, 4 * nside))
    theta = np.arccos(z)
    used = np.flatnonzero((theta > colatitude.min() - pad) & (theta < colatitude.max() + pad))
    offsets = np.append(0, np.cumsum(size[used] + 1))
    sums = np.zeros(offsets[-1])
    for offset, ring in zip(offsets, used, strict=False):
        nest = healpy.ring2nest(nside, start[ring] + np.arange(size[ring]))
        nest //= (nside // footprint.nside) ** 2
        index = np.minimum(np.searchsorted(footprint.pixels, nest), len(footprint) - 1)
        values = np.where(footprint.pixels[index] == nest, footprint.fraction[index], 0.0)
        sums[offset + 1 : offset + 1 + size[ring]] = np.cumsum(values, dtype=float)
    return theta[used], size[used], np.where(shifted[used], 0.0, 0.5), offsets, sums


@njit(parallel=True, fastmath=True)
def _pixels_within(theta, phi, edges, line_theta, sizes, shifts, offsets, sums):
    out = np.zeros((theta.size, edges.size))
    line_sine, havs = np.sin(line_theta), np.sin(edges / 2) ** 2
    for i in prange(theta.size):
        sine = np.sin(theta[i])
        first, stop = np.searchsorted(line_theta, theta[i] + np.array([-1.0, 1.0]) * edges[-1])
        for line in range(first, stop):
            apart = np.sin((line_theta[line] - theta[i]) / 2) ** 2
            size, base, scale = sizes[line], offsets[line], 1 / (sine * line_sine[line])
            middle = phi[i] / (2 * np.pi) * size + shifts[line]
            for k in range(edges.size - 1, -1, -1):
                if havs[k] <= apart:
                    break
                half = np.arcsin(np.sqrt(min(1.0, (havs[k] - apart) * scale))) / np.pi * size
                for sign in (1.0, -1.0):
                    position = middle + sign * half
                    turns = np.floor(position / size)
                    position -= turns * size
                    cell = min(int(position), size - 1)
                    before, after = sums[base + cell], sums[base + cell + 1]
                    along = (
                        turns * sums[base + size] + before + (after - before) * (position - cell)
                    )
                    out[i, k] += sign * along
    return out


def _mean_area(nside, lines, theta, phi, weights, edges):
    order = np.argsort(healpy.ang2pix(4096, theta, phi, nest=True))
    total = np.zeros(edges.size)
    for rows in np.array_split(order, 1 + order.size // 100_000):
        total += weights[rows] @ _pixels_within(theta[rows], phi[rows], edges, *lines)
    return total / weights.sum() * healpy.nside2pixarea(nside)


def _stratified(footprint, nside, rng):
    """One random covered point in each pixel at `nside`, and that pixel's covered area."""
    parts = max(1, nside // footprint.nside) ** 2
    own = max(nside, footprint.nside)
    pixels = (footprint.pixels[:, None] * parts + np.arange(parts)).ravel()
    cumulative = np.append(0, np.cumsum(np.repeat(footprint.fraction.astype(float), parts)))
    bounds = np.append(np.unique(pixels // (own // nside) ** 2, return_index=True)[1], pixels.size)
    chosen = np.searchsorted(cumulative, rng.uniform(*cumulative[[bounds[:-1], bounds[1:]]])) - 1
    finer = (2**29 // own) ** 2
    fine = pixels[chosen] * finer + rng.integers(finer, size=chosen.size)
    return *healpy.pix2ang(2**29, fine, nest=True), np.diff(cumulative[bounds])


def mask_terms(catalog, footprint, edges_deg, line_nside, sample_nside, seed=0):
    """Normalised DR and RR in each bin, for lines and samples at the given resolutions."""
    edges, lines = np.radians(edges_deg), _lines(footprint, line_nside)
    galaxies = np.radians(90 - catalog.lat_deg), np.radians(catalog.lon_deg % 360)
    samples = _stratified(footprint, sample_nside, np.random.default_rng(seed))
    dr = _mean_area(line_nside, lines, *galaxies, catalog.weights_or_ones, edges)
    rr = _mean_area(line_nside, lines, *samples, edges)
    return np.diff(dr) / footprint.area_sr, np.diff(rr) / footprint.area_sr
