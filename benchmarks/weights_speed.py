"""The wall time and peak memory of one fit, on all threads.

python benchmarks/weights_speed.py AREA_DEG2 MAP_NSIDE N_MAPS FIT_NSIDE
"""

import resource
import sys
import time

import hpgeom
import numpy as np

from wtheta.survey import CountMap, Footprint, SkyMap
from wtheta.weights import fit_prepared, prepare_maps


def waves(footprint, rng):
    """A smooth random field with a red spectrum, at nside 512 or less."""
    coarse = footprint.at_nside(min(footprint.nside, 512))
    centres = np.transpose(hpgeom.pixel_to_vector(coarse.nside, coarse.pixels)).astype(np.float32)
    field = sum(
        np.sin(centres @ rng.normal(0, k, 3).astype(np.float32) + k) / k**0.25
        for k in np.geomspace(3, 200, 30).tolist()
    )
    return np.repeat(field / field.std(), (footprint.nside // coarse.nside) ** 2)


def main(area_deg2, map_nside, n_maps, nside):
    rng = np.random.default_rng(0)
    radius_deg = np.degrees(np.arccos(1 - area_deg2 / 20626.5))
    cells = hpgeom.query_circle(nside, 30, -35, radius_deg)
    coarse = Footprint(nside, cells, np.ones(cells.size, np.float32))
    footprint = coarse.at_nside(map_nside)
    mean = 200 * hpgeom.nside_to_pixel_area(nside) * np.exp(0.15 * waves(coarse, rng))
    counts = CountMap(nside, coarse.pixels, rng.poisson(mean))
    making = 0.0

    def maps():
        nonlocal making
        for _ in range(n_maps):
            start = time.perf_counter()
            sky_map = SkyMap(map_nside, footprint.pixels, waves(footprint, rng))
            making += time.perf_counter() - start
            yield sky_map

    start = time.perf_counter()
    prepared = prepare_maps(footprint, maps(), nside=nside)
    print(f"{len(coarse):,} pixels in the fit, {prepared.bands.modes.size} bands")
    print(f"prepare: {time.perf_counter() - start - making:.2f} s")
    for method in ("auto", "ols"):
        start = time.perf_counter()
        fit = fit_prepared(counts, prepared, method=method)
        print(f"{method}: {time.perf_counter() - start:.2f} s")
    start = time.perf_counter()
    print(f"{fit.weights.values.size:,} weights: {time.perf_counter() - start:.2f} s")
    print(f"peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
