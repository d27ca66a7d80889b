"""Pair sums and Landy-Szalay the slow, obvious way."""

import numpy as np

from wtheta.survey import Catalog, Footprint


def separations_deg(a, b):
    """Vincenty's formula, which is accurate at every angle."""
    lon = np.radians(a.lon_deg[:, None] - b.lon_deg)
    p, q = np.radians(a.lat_deg)[:, None], np.radians(b.lat_deg)
    across = np.hypot(
        np.cos(q) * np.sin(lon), np.cos(p) * np.sin(q) - np.sin(p) * np.cos(q) * np.cos(lon)
    )
    along = np.sin(p) * np.sin(q) + np.cos(p) * np.cos(q) * np.cos(lon)
    return np.degrees(np.arctan2(across, along))


def ordered_pairs(a, b, edges_deg, pair_weights=1.0, weighted=True):
    """The sum in each bin and the sum over all ordered pairs. Self pairs are left out if a is b."""
    slots = np.searchsorted(edges_deg, separations_deg(a, b), side="right")
    weights = np.outer(a.weights_or_ones, b.weights_or_ones) if weighted else np.ones(slots.shape)
    weights = weights * pair_weights
    if a is b:
        np.fill_diagonal(weights, 0)
    sums = np.bincount(slots.ravel(), weights.ravel(), len(edges_deg) + 1)
    return sums[1:-1], weights.sum()


def landy_szalay(a, b, randoms, edges_deg, pair_weights=lambda x, y: 1.0):
    def share(x, y):
        sums, total = ordered_pairs(x, y, edges_deg, pair_weights(x, y))
        return sums / total

    rr = share(randoms, randoms)
    return (share(a, b) - share(a, randoms) - share(b, randoms) + rr) / rr


def cap(rng, n, radius_deg, lon_deg=30.0, lat_deg=-20.0, weighted=False):
    """Uniform points within a radius of a centre."""
    z = 1 - rng.uniform(0, 2 * np.sin(np.radians(radius_deg) / 2) ** 2, n)
    turn, tilt = rng.uniform(0, 2 * np.pi, n), np.radians(90 - lat_deg)
    x, y = np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn)
    x, z = x * np.cos(tilt) + z * np.sin(tilt), z * np.cos(tilt) - x * np.sin(tilt)
    lon, lat = np.degrees(np.arctan2(y, x)) + lon_deg, np.degrees(np.arctan2(z, np.hypot(x, y)))
    return Catalog(lon, lat, rng.lognormal(size=n) if weighted else None)


def full_sky(nside=4):
    return Footprint(nside, np.arange(12 * nside**2), np.ones(12 * nside**2))
