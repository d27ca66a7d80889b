"""The DR and RR terms of Landy-Szalay as integrals over the coverage, with no pair counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from wtheta import cache, progress
from wtheta.arrays import Complexes, Floats
from wtheta.measure.coverage import Coverage
from wtheta.measure.masses import Masses
from wtheta.measure.patches import Patches
from wtheta.measure.resolution import Band, handover_window
from wtheta.measure.tiles import EXTENTS, Tile, flatten_kernel
from wtheta.measure.tiling import Layout, cell_nside, make_tiles
from wtheta.sphere import pixels as hp
from wtheta.sphere.harmonics import alm_of_points, cross_spectrum
from wtheta.sphere.legendre import cap_integrals
from wtheta.sphere.region import Region
from wtheta.sphere.windows import steep_cut
from wtheta.threads import map_threads

_SKY = Region(1, np.array([0, 12]))


@dataclass(frozen=True, eq=False)
class _Sphere:
    """One patch in the lowest band. It acts as a tile does, with harmonics for Fourier modes."""

    patch: int
    core: Region
    lmax: int
    whole: dict[Masses, Complexes] = field(repr=False)

    def transforms(self, masses: Masses, extents: Sequence[str]) -> dict[str, Complexes]:
        core = near = self.whole[masses]
        if self.core is not _SKY:
            rows = masses.rows(self.core)
            core = alm_of_points(masses.vectors[rows], masses.weights[rows], self.lmax, threads=1)
        return {"core": core, "own": core, "near": near}

    def spectrum(self, a: Complexes, b: Complexes, self_pairs: float) -> Floats:
        modes = 2 * np.arange(self.lmax + 1) + 1
        return modes * (cross_spectrum(a, b, self.lmax) - self_pairs / (4 * np.pi))


def mask_terms(
    coverage: Coverage,
    galaxies: Sequence[Masses],
    edges_rad: Floats,
    bands: Sequence[Band],
    patches: Patches,
) -> Floats:
    """Ordered pairs of the coverage with itself, then with each set of galaxies.

    The shape is (1 + sets, 3, patches, bins). The three kinds are the pairs whose first end lies in
    the patch, those whose second end does, and those with both ends in it. The coverage's own
    transforms and pairs are kept on disk for the next catalog.
    """
    nside = max([patches.nside, *(cell_nside(band) for band in bands[1:])])
    cells = coverage.outline.at_nside(nside).pixels
    if not coverage.is_mask:  # Galaxies may stray beyond the randoms.
        for masses in galaxies:
            cells = np.union1d(cells, hp.group_by_parent(masses.pixels, masses.nside, nside)[0])
    key = cache.checksum(coverage.digest, edges_rad, bands, cells, patches.nside, patches.planes)
    entry = cache.Entry(key)
    layout = Layout(nside, cells, patches.of_pixels(nside, cells))

    sums = np.zeros((1 + len(galaxies), 3, len(patches), edges_rad.size))
    tails = np.zeros(sums.shape[1:])
    with progress.task("Mask terms", len(bands)) as advance:
        for band in reversed(bands):  # Coarse points are made from fine ones.
            job = _BandJob(band, edges_rad, coverage, galaxies, nside, len(patches) > 1, entry)
            parts = job.parts(layout)
            for patch, part_sums in map_threads(job.sums, enumerate(parts)):
                sums[:, :, patch, : band.n_edges] += part_sums[..., :-1]
                amplitude = part_sums[0, :, -1:]
                tails[:, patch, band.n_further : band.n_edges] += amplitude * job.tail
                advance(1 / len(parts))
    entry.save()
    # Galaxies avoid the mask's holes, so their unresolved pairs with it follow its own.
    shares = [1.0, *(float(masses.weights.sum()) / coverage.weight for masses in galaxies)]
    return np.diff(sums + np.multiply.outer(shares, tails))


def _kernels(band: Band, edges_rad: Floats) -> tuple[Floats, Floats]:
    """What turns a spectrum into the pairs inside each edge, and what extrapolates beyond it.

    Sharp borders make the density of pairs fall in proportion to the chord. The kernel's last row
    measures that fall at the cut. The second result is what a unit fall adds, from all multipoles
    beyond the cut, at each edge for which this band is the last.
    """
    edges, last = edges_rad[: band.n_edges], slice(band.n_further, None)
    caps = cap_integrals(edges, band.lmax)
    final = steep_cut(band.lmax)
    windows = np.tile(handover_window(band.lmax), (edges.size, 1))
    windows[last] = final
    if band.lmin:
        windows[:, : band.lmin + 1] -= handover_window(band.lmin)
    kernel = flatten_kernel(caps * windows) if band.lmin else caps * windows

    ell = np.arange(band.lmax + 1)
    minus_chord = 4 / ((2 * ell - 1) * (2 * ell + 3.0))  # Its Legendre coefficients.
    chords = 2 * np.sin(edges[last] / 2)
    tail = -2 * np.pi / 3 * chords**3 - caps[last] @ (final * minus_chord)
    at_cut = final * (1 - final)
    return np.vstack([kernel, at_cut / (minus_chord @ at_cut)]), tail


class _BandJob:
    """One band's share of the sums, part by part. `split` says whether there are patches."""

    def __init__(
        self,
        band: Band,
        edges_rad: Floats,
        coverage: Coverage,
        galaxies: Sequence[Masses],
        nside: int,
        split: bool,
        entry: cache.Entry,
    ) -> None:
        self.band, self.split, self.entry = band, split, entry
        points_nside = max(nside, band.nside(is_mask=False))
        self.galaxies = [masses.condensed(points_nside) for masses in galaxies]
        self.mask = None
        if entry.is_new:
            self.mask = coverage.masses(max(nside, band.nside(coverage.is_mask)))
        window = self.mask.window(band.lmax) if self.mask else None
        self.window = entry.keep(f"{band.lmax}", window)
        self.kernel, self.tail = _kernels(band, edges_rad)

    def parts(self, layout: Layout) -> Sequence[Callable[[], Tile | _Sphere]]:
        band = self.band
        if band.lmin:
            return list(make_tiles(band, layout))
        whole = {
            masses: alm_of_points(masses.vectors, masses.weights, band.lmax)
            for masses in (self.mask, *self.galaxies)
            if masses
        }
        regions = {p: layout.region(rows) if self.split else _SKY for p, rows in layout.by_patch()}
        return [partial(_Sphere, patch, own, band.lmax, whole) for patch, own in regions.items()]

    def sums(self, numbered: tuple[int, Callable[[], Tile | _Sphere]]) -> tuple[int, Floats]:
        """A part's patch, and its sums of shape (1 + sets, 3, kernel rows)."""
        index, part = numbered[0], numbered[1]()
        name, mask = f"{self.band.lmax}-{index}", self.mask
        made = part.transforms(mask, EXTENTS if self.split else ("core", "near")) if mask else {}
        modes = {
            extent: self.entry.keep(f"{name}-{extent}", made.get(extent))
            for extent in (EXTENTS if self.split else ["near"])
        }
        own_sums = None
        if mask:
            core, self_pairs = made["core"], mask.self_pairs(part.core)
            first = part.spectrum(core, modes["near"], self_pairs)
            both = part.spectrum(core, modes["own"], self_pairs) if self.split else first
            own_sums = np.array([first, first, both]) * self.window**2 @ self.kernel.T
        sums = [self.entry.keep(f"{name}-sums", own_sums)]
        for masses in self.galaxies:
            theirs = part.transforms(masses, ("core", "near") if self.split else ("core",))
            first = second = both = part.spectrum(theirs["core"], modes["near"], 0.0)
            if self.split:
                second = part.spectrum(modes["core"], theirs["near"], 0.0)
                both = part.spectrum(theirs["core"], modes["own"], 0.0)
            window = self.window * masses.window(self.band.lmax)
            sums.append(np.array([first, second, both]) * window @ self.kernel.T)
        return part.patch, np.array(sums)
