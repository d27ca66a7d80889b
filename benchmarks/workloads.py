"""Simulated surveys for the benchmarks, built without the code that they time."""

import healpy
import numpy as np

from wtheta.survey import AngularBins, Catalog, Footprint

SPECS = {"linear": "lin:0.45deg:5.1deg:31", "log": "log:2.5arcmin:250arcmin:20"}
BINS = {name: AngularBins.parse(spec) for name, spec in SPECS.items()}


def box(nside, ra_deg, dec_deg):
    """NEST pixels whose centres lie in a range of RA and Dec."""
    colatitudes = np.radians([90 - dec_deg[1], 90 - dec_deg[0]])
    ring = healpy.query_strip(nside, *colatitudes)
    ra = healpy.pix2ang(nside, ring, lonlat=True)[0]
    return np.sort(healpy.ring2nest(nside, ring[(ra - ra_deg[0]) % 360 < ra_deg[1] - ra_deg[0]]))


def with_holes(nside, pixels, n_holes, rng, radius_arcmin=(1.0, 6.0)):
    """A footprint with round holes, whose radii are uniform in the logarithm."""
    centres = np.column_stack(healpy.pix2vec(nside, rng.choice(pixels, n_holes), nest=True))
    radii = np.radians(np.exp(rng.uniform(*np.log(radius_arcmin), n_holes)) / 60)
    holes = [healpy.query_disc(nside, c, r, nest=True) for c, r in zip(centres, radii, strict=True)]
    kept = np.ones(pixels.size, bool)
    if holes:
        cut = np.concatenate(holes)
        index = np.minimum(np.searchsorted(pixels, cut), pixels.size - 1)
        kept[index[pixels[index] == cut]] = False
    return Footprint(nside, pixels[kept], np.ones(kept.sum(), np.float32))


def points(footprint, n, rng, density=1.0):
    """Poisson points that follow the coverage times `density`, uniform within each pixel."""
    cumulative = np.cumsum(footprint.fraction.astype(float) * density)
    chosen = np.searchsorted(cumulative, np.sort(rng.uniform(0, cumulative[-1], n)))
    parts = (2**29 // footprint.nside) ** 2
    fine = footprint.pixels[rng.permutation(chosen)] * parts + rng.integers(parts, size=n)
    return Catalog(*healpy.pix2ang(2**29, fine, nest=True, lonlat=True))


def clustered(footprint, n, rng, amplitude=1.0):
    """Lognormal-Poisson galaxies, with w near 0.01 at a degree for an amplitude of 1."""
    nside, ell = min(512, footprint.nside), np.arange(1025)
    spectrum = amplitude * 1.2e-5 / (1 + (ell / 70) ** 1.5) * (ell > 0)
    degrees = healpy.Alm.getlm(ell[-1])[0]
    alm = np.sqrt(spectrum[degrees] / 2) * (rng.normal(size=(degrees.size, 2)) @ [1, 1j])
    field = healpy.reorder(healpy.alm2map(alm, nside), r2n=True)
    density = np.exp(field[footprint.pixels // (footprint.nside // nside) ** 2])
    return points(footprint, n, rng, density)


def reference(seed=0):
    """330,000 clustered galaxies on 1,350 deg2, under an nside-4096 mask with 12,000 holes."""
    rng = np.random.default_rng(seed)
    footprint = with_holes(4096, box(4096, (-35, 35), (-57, -28.5)), 12_000, rng)
    return clustered(footprint, 330_000, rng), footprint
