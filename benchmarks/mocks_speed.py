"""Time one mock, generated and measured, beside GLASS plus TreeCorr, in one run.

    python benchmarks/mocks_speed.py examples/des-y1-bao.toml

The peers get the same Gaussian spectra, resolution, mask and bins, and 20 times as many randoms as
the largest bin has galaxies. Their RR and both sides' set-up are done once, so are left out.
"""

import os
import sys
import tempfile
import time

import glass
import healpy
import numpy as np
import treecorr
import workloads
from harness import describe_machine

from wtheta import set_threads
from wtheta.pipeline import read_config
from wtheta.pipeline.simulation import read_recipe


def glass_catalogs(mocks):
    fields, tracers = mocks.fields, mocks.theory.tracers
    nside, rng = fields.cells.nside, np.random.default_rng(0)
    visibility = np.zeros(12 * nside**2)
    visibility[healpy.nest2ring(nside, fields.cells.pixels)] = fields.cells.fraction
    spectra = [fields.gaussian[a, b] for a in range(len(tracers)) for b in range(a, -1, -1)]
    start, catalogs = time.process_time(), []
    maps = glass.generate([glass.grf.Lognormal() for _ in tracers], spectra, nside, rng=rng)
    for tracer, delta in zip(tracers, maps, strict=True):
        per_arcmin2 = tracer.density_per_sr * np.radians(1 / 60) ** 2
        batches = glass.positions_from_delta(per_arcmin2, delta, vis=visibility, rng=rng)
        catalogs.append(np.hstack([batch[:2] for batch in batches]))
    return time.process_time() - start, catalogs


def treecorr_seconds(mocks, catalogs):
    edges = mocks.bins.edges_deg
    kind = "Linear" if np.allclose(np.diff(edges, 2), 0) else "Log"
    options = {"min_sep": edges[0], "max_sep": edges[-1], "nbins": len(edges) - 1, "bin_type": kind}

    def catalog(ra, dec):
        return treecorr.Catalog(ra=ra, dec=dec, ra_units="deg", dec_units="deg")

    def count(*pair):
        treecorr.NNCorrelation(**options, sep_units="deg").process(*pair, num_threads=1)

    size = 20 * max(each.shape[1] for each in catalogs)
    points = workloads.points(mocks.footprint, size, np.random.default_rng(1))
    randoms = catalog(points.lon_deg, points.lat_deg)
    count(catalog(*catalogs[0][:, :100]), randoms)  # Builds the randoms' tree, which is kept.
    start = time.process_time()
    for positions in catalogs:
        galaxies = catalog(*positions)
        count(galaxies)
        count(galaxies, randoms)
    return time.process_time() - start


def main():
    print(describe_machine())
    set_threads(1)
    mocks = read_recipe(read_config(sys.argv[1])).build()
    with tempfile.TemporaryDirectory() as store:
        os.environ["WTHETA_CACHE"] = store
        mocks.w(0)
        start = time.process_time()
        for number in range(1, 4):
            mocks.w(number)
        ours = (time.process_time() - start) / 3
    print(f"wtheta, by {mocks.route}: {ours:.2f} CPU s a mock", flush=True)
    drawing, catalogs = glass_catalogs(mocks)
    counting = treecorr_seconds(mocks, catalogs)
    ratio = (drawing + counting) / ours
    print(f"GLASS {drawing:.1f} s + TreeCorr {counting:.1f} s: {ratio:.0f} times ours")


if __name__ == "__main__":
    main()
