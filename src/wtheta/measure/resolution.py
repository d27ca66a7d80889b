"""How finely the mask terms must be resolved at each bin edge, and the cheapest way to get there.

The terms are sums over multipoles. The lowest band comes from transforms on the sphere. Each higher
band comes from FFTs on small flat tiles, for just the edges that need it. Smooth windows hand over
from one band to the next, so that each band's kernel ends a short way beyond its edge.
"""

import logging
from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.measure.coverage import Coverage
from wtheta.sphere import pixels as hp
from wtheta.sphere.legendre import cap_areas_sr
from wtheta.sphere.windows import soft_cut

logger = logging.getLogger(__name__)

# The error that each edge may add to w, in units of the bin's shot noise; and the sum of squares.
_EDGE_TOLERANCE = 0.015
_CHI2_TOLERANCE = 0.007
# Jackknife scatter adds in quadrature, so it can bear errors this many times larger.
_PATCH_SLACK = 10

_LADDER = np.array([base << octave for octave in range(10) for base in (256, 384)])
_MAX_SPHERE_LMAX = 6144
_MAX_TILE_EDGE_RAD = np.radians(12)
# Below this lmax the mask's power is so large that the tiles' slight distortion would show.
_FLAT_FROM_LMAX = 768
_MAX_POINTS = 3e7
# The last band's steep cut is one half at this share of its lmax, and falls over a width this many
# times that multipole.
_HALF_POINT, _FALL = 0.69, 0.18


def handover_window(lmax: int) -> Floats:
    """The low-pass window below a further band. It is flat at l = 0, and short in angle."""
    return soft_cut(lmax, order=2, end=10.0)


@dataclass(frozen=True)
class Band:
    """Multipoles from the window at `lmin` (0 on the sphere) to that at `lmax`.

    It serves the bin edges numbered below `n_edges`, and is the last band for those from
    `n_further` on. `widest_rad` is the widest of them.
    """

    lmin: int
    lmax: int
    n_edges: int
    n_further: int
    widest_rad: float

    @property
    def reach_rad(self) -> float:
        """The distance beyond which the band's kernels vanish."""
        return self.widest_rad + max(22 / self.lmin, 38 / self.lmax)

    @property
    def tile_side_rad(self) -> float:
        """Wide against the reach, yet so narrow that the projection shifts no phase by much."""
        flat = np.sqrt(8 / (self.lmax * self.reach_rad))
        return min(flat, max(6 * self.reach_rad, 1600 / self.lmax), np.radians(10))

    def nside(self, is_mask: bool) -> int:
        """The resolution of the points. It matters least in the last band, the smallest in size."""
        if not is_mask:
            return min(hp.nside_at_least(2 * self.lmax), hp.MAX_NSIDE)
        if not self.lmin:
            return hp.nside_at_least(max(self.lmax / 1.5, min(2 * self.lmax, 512)))
        return hp.nside_at_least(self.lmax / (1.5 if self.n_further else 3))


def plan_bands(coverage: Coverage, edges_rad: Floats, number: float, n_patches: int) -> list[Band]:
    """The bands, lowest first, that make the mask terms' error negligible for `number` galaxies."""
    # Rounding the number up lets similar catalogs share their mask terms.
    number = 2 ** (np.ceil(4 * np.log2(number)) / 4)
    error = _error_in_sigma(coverage, edges_rad, number, n_patches)
    tolerance = min(_EDGE_TOLERANCE, np.sqrt(_CHI2_TOLERANCE / edges_rad.size))
    tolerance *= _PATCH_SLACK if n_patches > 1 else 1
    finest_nside = np.sqrt(_MAX_POINTS * hp.pixel_area_sr(1) / coverage.area_sr)
    finest_nside = hp.nside_at_least(finest_nside / 2)
    if coverage.is_mask:
        finest_nside = max(finest_nside, coverage.cells[0])
    limit = np.where(edges_rad > _MAX_TILE_EDGE_RAD, _MAX_SPHERE_LMAX, 3 * finest_nside)
    rung = np.minimum((error > tolerance).sum(axis=1), np.searchsorted(_LADDER, limit, "right") - 1)
    if coverage.is_mask and 3 * coverage.cells[0] in _LADDER:
        # Past this rung the mask's pixels must be split in four, which a near miss is not worth.
        own = int(np.searchsorted(_LADDER, 3 * coverage.cells[0]))
        rung = np.where(error[:, own] < 1.5 * tolerance, np.minimum(rung, own), rung)
    worst = error[np.arange(rung.size), rung].max()
    if worst > 10 * tolerance:
        logger.warning(
            "The mask terms are at their finest resolution, and may be off by %.1g of the shot "
            "noise in the worst bin. Wider bins, or literal counts with randoms, avoid this.",
            worst,
        )
    needed = _LADDER[np.maximum.accumulate(rung[::-1])[::-1]]
    least = min(_FLAT_FROM_LMAX, needed[0]) if n_patches == 1 else 0
    least = needed[edges_rad > _MAX_TILE_EDGE_RAD].max(initial=least)
    return _cheapest(needed, least, edges_rad, coverage, number, n_patches)


def _error_in_sigma(coverage: Coverage, edges_rad: Floats, number: float, n_patches: int) -> Floats:
    """The error left at each edge by each lmax of the ladder, over the narrower bin's shot noise.

    Galaxies fall at random on the mask's unresolved structure, which adds noise. And that
    structure's correlation with itself is extrapolated, which leaves about a sixth of it as a bias.
    """
    area = coverage.area_sr
    density = number / area
    caps = cap_areas_sr(edges_rad)[:, None]
    rings = np.diff(caps, axis=0)
    ring = np.minimum(np.vstack([rings[:1], rings]), np.vstack([rings, rings[-1:]]))

    # Structure that first shows at an nside lies at multipoles of 0.95 to 1.9 times it.
    steps = 2 ** (np.arange(8) / 8)
    ell = 0.95 * np.outer(2.0 ** np.arange(coverage.roughness.size), steps).ravel()
    power = np.outer(coverage.roughness, 1 / steps / (1 / steps).sum()).ravel()
    if n_patches > 1:  # The patches' borders are edges too.
        power = power + 4 / np.pi * np.sqrt(n_patches / area) / ell * np.log(steps[1])
    cut = _HALF_POINT * _LADDER
    lost = power[:, None] * (ell[:, None] * steps[1] > cut)

    theta = edges_rad[:, None]
    cap_squared = np.minimum(caps**2, 4 * np.pi * np.sin(theta) / ell**3)
    noise_squared = 2 * density / ring * (cap_squared @ lost)
    phase = np.maximum(cut * theta, 1e-9)
    ringing = np.minimum(1, 1.6 * phase**-2.5) * np.exp(-((_FALL * phase) ** 2) / 2)
    bias = lost.sum(axis=0) * ringing * caps / ring / 6
    return np.sqrt(noise_squared + bias**2 * number * density * ring / 2 / n_patches)


def _cheapest(
    needed: Ints, least: float, edges_rad: Floats, coverage: Coverage, number: float, n_patches: int
) -> list[Band]:
    """The run of bands of least estimated cost that takes each edge to the lmax that it needs.

    The band on the sphere reaches at least to `least`.
    """
    routes: dict[int, tuple[float, list[Band]]] = {}
    for lmax in map(int, _LADDER[: np.searchsorted(_LADDER, needed[0], "right")]):
        further = int((needed > lmax).sum())
        options = []
        if least <= lmax <= _MAX_SPHERE_LMAX:
            options.append([Band(0, lmax, needed.size, further, float(edges_rad[-1]))])
        for lmin, (_, below) in routes.items():
            n_edges = below[-1].n_further
            options.append(
                [*below, Band(lmin, lmax, n_edges, further, float(edges_rad[n_edges - 1]))]
            )
        costs = [
            sum(band_seconds(band, coverage, number, n_patches) for band in bands)
            for bands in options
        ]
        if options:
            routes[lmax] = min(costs), options[int(np.argmin(costs))]
    return routes[int(needed[0])][1]


def band_seconds(band: Band, coverage: Coverage, number: float, n_patches: int) -> float:
    """A rough CPU time for one band and one catalog."""
    area = coverage.area_sr
    pixels = area / hp.pixel_area_sr(band.nside(coverage.is_mask))
    points = number + (pixels if coverage.is_mask else len(coverage.source))
    if not band.lmin:
        transforms = 2 * (n_patches + (n_patches > 1))
        return transforms * (3e-11 * band.lmax**3 + 6e-8 * band.lmax**2) + 1.5e-7 * points
    side = min(band.tile_side_rad, np.sqrt(area / n_patches))
    overlap = (1 + 2 * band.reach_rad / side) ** 2
    cells = overlap * area * (band.lmax / np.pi) ** 2
    return 2e-8 * cells + 1e-8 * points * (1 + min(overlap, area / side**2)) + 2e-3 * area / side**2
