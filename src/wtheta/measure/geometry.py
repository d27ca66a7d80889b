"""Summarising a mask or a random catalog for the covariance, by probing it with pairs of pairs.

Two galaxy pairs are correlated when one is near a shifted copy of the other, so the covariance
depends on how often the four corners of a parallelogram are all covered.
"""

from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from wtheta.arrays import Floats, frozen
from wtheta.measure.coverage import Coverage
from wtheta.sphere import pixels as hp
from wtheta.sphere.harmonics import alm_of_points, cross_spectrum
from wtheta.sphere.legendre import cap_areas_sr
from wtheta.sphere.region import Region
from wtheta.survey import AngularBins, Catalog, Footprint
from wtheta.survey.geometry import MaskGeometry

_STEPS_DEG = frozen(np.append(0, 2.0 ** np.arange(15) / 240))
# The first leaves about 0.5% of noise in the covariance, and the second 0.3%.
_PARALLELOGRAMS, _PAIRS = 2**13, 2**15
# An angle at which fewer of the probing pairs are covered says nothing of its parallelograms.
_FEWEST_PAIRS = 50
_RANDOMS_PER_PIXEL = 32
# The mask's spectrum is kept to this l times the root of its extent.
_L_SIZE, _MAX_L = 40, 1000

# Mocks and weightings are measured again and again on one mask.
_known: WeakKeyDictionary[Footprint | Catalog, tuple[bytes, MaskGeometry]] = WeakKeyDictionary()


def mask_geometry(coverage: Coverage, bins: AngularBins, rr: Floats | None = None) -> MaskGeometry:
    """`rr` is each bin's share of all the coverage's pairs. Without it, that is sampled too."""
    key = bins.edges_deg.tobytes() + (b"" if rr is None else rr.tobytes())
    if (known := _known.get(coverage.source)) and known[0] == key:
        return known[1]
    probe, caps = _Probe(coverage), cap_areas_sr(bins.edges_rad)
    if rr is None:
        shares = probe.ring_shares(caps)
    else:
        shares = np.maximum(np.nan_to_num(rr), 0) * coverage.area_sr / np.diff(caps)
    middles = np.radians(bins.midpoints_deg)
    count = int(np.ceil(np.log2(middles[-1] / middles[0]))) + 1  # Survival is smooth in angle.
    angles = np.append(0, np.geomspace(middles[0], middles[-1], count))
    pairs, quadruples = probe.parallelograms(angles, np.radians(_STEPS_DEG))
    seen = pairs * _PARALLELOGRAMS > _FEWEST_PAIRS * pairs[0]
    survival = np.sqrt(quadruples[seen] / pairs[seen, None])
    geometry = MaskGeometry(
        bins.edges_deg,
        shares,
        np.interp(middles, angles, pairs),
        _STEPS_DEG,
        np.column_stack([np.interp(middles, angles[seen], column) for column in survival.T]),
        probe.mean_power(coverage.area_sr / pairs[0]),
    )
    _known[coverage.source] = key, geometry
    return geometry


class _Probe:
    """The coverage as a function of position, and points drawn from it.

    Randoms are counted in pixels, in four separate parts: one for each corner of a parallelogram,
    so that their own noise does not pass for structure.
    """

    def __init__(self, coverage: Coverage) -> None:
        self._rng = np.random.default_rng(0)
        self._nside, self._pixels, weights = coverage.cells
        self._layers = [weights] * 4
        if not coverage.is_mask:
            finest = hp.pixel_area_sr(1) * weights.size / _RANDOMS_PER_PIXEL / coverage.area_sr
            nside = min(hp.nside_at_least(np.sqrt(finest) / 2), self._nside)
            self._pixels, starts = hp.group_by_parent(self._pixels, self._nside, nside)
            parts = 4 if weights.size >= 4 * _RANDOMS_PER_PIXEL else 1
            self._nside, part = nside, self._rng.permutation(weights.size) % parts
            counts = [np.add.reduceat(weights * (part == k % parts), starts) for k in range(4)]
            scale = coverage.area_sr / hp.pixel_area_sr(nside)
            self._layers = [scale * each / each.sum() for each in counts]
        self._cumulative = np.cumsum(self._layers[0], dtype=np.float64)
        # Runs of adjacent pixels are far fewer than pixels, and so quicker to search.
        self._starts, self._stops = Region.of_pixels(self._nside, self._pixels).ranges.T.copy()
        self._to_row = np.cumsum(self._stops - self._starts) - self._stops

    def ring_shares(self, caps_sr: Floats) -> Floats:
        """The mean coverage between each two caps about a covered point."""
        points = self._points(_PAIRS)
        directions, places = self._directions(points), self._rng.random((_PAIRS, 1))
        shares = []
        for low, high in pairwise(caps_sr):
            angles = 2 * np.arcsin(np.sqrt((low + places * (high - low)) / (4 * np.pi)))
            shares.append(self._at(1, _moved(points, directions, angles)).mean())
        return np.array(shares)

    def parallelograms(self, angles: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The mean coverage at each angle from a covered point, and the mean product over the
        other three corners of a parallelogram with the sides (angle, step)."""
        first = self._points(_PARALLELOGRAMS)
        thirds = _moved(first, self._directions(first), steps[:, None, None])
        on_third, along = self._at(2, thirds), self._directions(first)
        pairs, quadruples = [], []
        for angle in angles:
            second = _moved(first, along, angle)
            on_second = self._at(1, second)
            # Half a turn about the middle of one diagonal swaps the ends of the other.
            middles = second + thirds
            turn = 2 * np.einsum("snx,nx->sn", middles, first) / np.sum(middles**2, axis=2)
            on_fourth = self._at(3, turn[..., None] * middles - first)
            pairs.append(on_second.mean())
            quadruples.append((on_second * on_third * on_fourth).mean(axis=1))
        return np.array(pairs), np.array(quadruples)

    def mean_power(self, extent_sr: float) -> Floats:
        """The coverage's C_l over its C_0, as far as matters for a mask that spreads so wide."""
        lmax = min(int(_L_SIZE / np.sqrt(extent_sr)), _MAX_L)
        alm = alm_of_points(self._points(_PAIRS), np.ones(_PAIRS), lmax)
        power = cross_spectrum(alm, alm, lmax)
        return np.minimum(power / power[0], 1)

    def _points(self, count: int) -> Floats:
        """One point from each of `count` equal shares of the coverage."""
        places = (np.arange(count) + self._rng.random(count)) * (self._cumulative[-1] / count)
        rows = np.searchsorted(self._cumulative, places).clip(max=self._pixels.size - 1)
        return hp.random_points(self._nside, self._pixels[rows], self._rng)

    def _directions(self, points: Floats) -> Floats:
        tangents = np.cross(points, self._rng.standard_normal(points.shape))
        return tangents / np.linalg.norm(tangents, axis=1, keepdims=True)

    def _at(self, layer: int, vectors: Floats) -> Floats:
        wanted = hp.pixels_of(self._nside, vectors.reshape(-1, 3))
        run = np.searchsorted(self._starts, wanted, side="right") - 1
        inside = (run >= 0) & (wanted < self._stops[run])
        values = self._layers[layer].take(wanted + self._to_row[run], mode="clip") * inside
        return values.astype(np.float64).reshape(vectors.shape[:-1])


def _moved(points: Floats, directions: Floats, angle: Floats | float) -> Floats:
    return points * np.cos(angle) + directions * np.sin(angle)
