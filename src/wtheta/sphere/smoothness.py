"""Which HEALPix ordering makes the smoother picture of a full-sky array."""

from functools import cache

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.sphere import pixels as hp
from wtheta.sphere.harmonics import PixelTransform, alm_degrees

_NSIDE = 128
_MAX_PIXELS, _SAMPLED = 2**21, 50_000
# Extreme values are clipped, so that a few wild pixels do not hide the rest.
_CLIPPED = 0.002
# No band counts as quieter than this share of the mean power.
_FLOOR = 0.01
# A map must vary within this share of the 48 pixels of nside 2.
_MIN_SPREAD = 0.9


def ordering_evidence(
    nside: int, pixels: Ints, values: Floats, *, nest: bool, absent: float | None
) -> tuple[float, float]:
    """Twice the log-likelihood over white noise of a map as it was read, and in the other ordering.

    `pixels` are sorted NEST pixels, read from a file taken to be NEST if `nest`. Those not listed
    hold `absent`, or else the median. Both are 0 for a map that is constant on much of the sky.

    The model is a Gaussian field with a free variance in each band of l and of m. Bands of m are
    needed since RING stripes, such as the Galactic plane, become compact patches if read as NEST.
    """
    if nside < 8 or not _varies_everywhere(nside, pixels, values):
        return 0.0, 0.0
    if absent is None or pixels.size == 12 * nside**2:
        base = float(np.median(_few(values)))
    else:
        base = absent
    rows = _thinned(np.flatnonzero(values != base))
    pixels, excess = pixels[rows], values[rows].astype(np.float64) - base
    excess = excess.clip(*np.quantile(_few(excess), [_CLIPPED, 1 - _CLIPPED]))
    other = hp.grid(nside).ring2nest(pixels) if nest else hp.grid(nside).nest2ring(pixels)
    coarse = min(nside, _NSIDE)
    fields = [
        np.bincount(hp.parents(each, nside, coarse), excess, 12 * coarse**2).astype(float)
        for each in (pixels, other)
    ]
    return _evidence(fields[0], coarse), _evidence(fields[1], coarse)


def _few(values: Floats) -> Floats:
    return values[:: 1 + values.size // _SAMPLED]


def _thinned(rows: Ints) -> Ints:
    """A random part of very many pixels. It adds the same white noise in both orderings."""
    if rows.size <= _MAX_PIXELS:
        return rows
    gaps = np.random.default_rng(0).geometric(_MAX_PIXELS / rows.size, _MAX_PIXELS)
    chosen = np.cumsum(gaps) - 1
    return rows[chosen[chosen < rows.size]]


def _varies_everywhere(nside: int, pixels: Ints, values: Floats) -> bool:
    _, starts = hp.group_by_parent(pixels, nside, 2)
    varies = np.maximum.reduceat(values, starts) > np.minimum.reduceat(values, starts)
    return bool(varies.sum() >= _MIN_SPREAD * 48)


def _evidence(field: Floats, nside: int) -> float:
    if not (spread := field.std()):
        return 0.0
    transform, band, modes = _bands(nside)
    alm = transform.adjoint((field - field.mean()) / spread)
    power = np.bincount(band, modes * np.abs(alm) ** 2 * hp.pixel_area_sr(nside))
    counts = np.bincount(band, modes)
    # The modes beyond lmax are one more band.
    power = np.r_[power[counts > 0], max(field.size - power.sum(), 0)]
    counts = np.r_[counts[counts > 0], field.size - counts.sum()]
    return float(-counts @ np.log((power / counts + _FLOOR) / (1 + _FLOOR)))


@cache
def _bands(nside: int) -> tuple[PixelTransform, Ints, Floats]:
    """The transform, each coefficient's band, and its number of real modes."""
    lmax = 2 * nside
    degrees = alm_degrees(lmax)
    orders = np.repeat(np.arange(lmax + 1), np.arange(lmax + 1, 0, -1))
    octave = np.frexp(np.arange(lmax + 1))[1]
    band = octave[degrees] * (octave[-1] + 1) + (octave[orders] + 1) // 2
    modes = np.where(orders > 0, 2.0, 1.0) * (degrees > 0)
    return PixelTransform(nside, np.arange(12 * nside**2), lmax), band, modes
