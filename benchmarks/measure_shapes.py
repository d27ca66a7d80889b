"""Time `wtheta measure` on surveys of other shapes and sizes than the reference.

    python benchmarks/measure_shapes.py [NAME ...]

The last two, des-y6 and rubin, run only when named: they take minutes, and rubin writes 2 GB.
"""

import sys
import tempfile
from pathlib import Path

import healpy
import numpy as np
import workloads
from harness import describe_machine, time_wtheta

from wtheta.io.catalogs import write_catalog
from wtheta.io.maps import write_mask
from wtheta.survey import Catalog, Footprint


def discs(nside, centres, radius_deg):
    parts = [healpy.query_disc(nside, c, np.radians(radius_deg), nest=True) for c in centres]
    return np.unique(np.concatenate(parts))


def small(rng):
    footprint = workloads.with_holes(1024, workloads.box(1024, (0, 10), (0, 10)), 100, rng)
    return [workloads.points(footprint, 2000, rng)], footprint


def polar_cap(rng):
    footprint = workloads.with_holes(4096, discs(4096, [[0, 0, -1]], 21), 12_000, rng)
    return [workloads.clustered(footprint, 330_000, rng)], footprint


def full_sky(rng):
    footprint = Footprint(256, np.arange(12 * 256**2), rng.uniform(0.7, 1, 12 * 256**2))
    return [workloads.clustered(footprint, 2_000_000, rng)], footprint


def scattered_fields(rng):
    footprint = workloads.with_holes(4096, discs(4096, rng.normal(size=(100, 3)), 0.8), 2000, rng)
    return [workloads.points(footprint, 330_000, rng)], footprint


def strong_clustering(rng):
    """Half of the galaxies sit in 1,000 clumps about two arcminutes wide."""
    footprint = workloads.with_holes(2048, workloads.box(2048, (0, 50), (-15, 15)), 5000, rng)
    field, centres = (workloads.points(footprint, n, rng) for n in (165_000, 1000))
    columns = [
        np.append(smooth, np.repeat(centre, 165) + rng.normal(0, 0.03, 165_000))
        for smooth, centre in ((field.lon_deg, centres.lon_deg), (field.lat_deg, centres.lat_deg))
    ]
    catalog = Catalog(*columns)
    return [catalog.select(footprint.locate(catalog)[1])], footprint


def des_y6(rng):
    """16 million weighted galaxies in six bins, on 4,300 deg2."""
    footprint = workloads.with_holes(4096, workloads.box(4096, (-55, 60), (-62, -10)), 40_000, rng)
    catalogs = (workloads.clustered(footprint, 2_666_667, rng) for _ in range(6))
    weighted = (Catalog(c.lon_deg, c.lat_deg, rng.uniform(0.8, 1.2, len(c))) for c in catalogs)
    return weighted, footprint, "--weight", "WEIGHT"


def rubin(rng):
    """100 million galaxies on 18,000 deg2, by the harmonic estimator."""
    footprint = workloads.with_holes(2048, workloads.box(2048, (0, 360), (-62, 2)), 50_000, rng)
    parts = [workloads.points(footprint, 10_000_000, rng) for _ in range(10)]
    lon, lat = np.hstack([[part.lon_deg, part.lat_deg] for part in parts])
    return [Catalog(lon, lat)], footprint, "--lmax", 2048


QUICK = [small, polar_cap, full_sky, scattered_fields, strong_clustering]
SURVEYS = {make.__name__.replace("_", "-"): make for make in [*QUICK, des_y6, rubin]}


def write(make, folder):
    catalogs, footprint, *options = make(np.random.default_rng(0))
    write_mask(folder / "mask.fits", footprint)
    for number, catalog in enumerate(catalogs):
        write_catalog(folder / f"bin{number}.fits", catalog)
    return *sorted(folder.glob("bin*")), "--mask", folder / "mask.fits", *options


def main():
    print(describe_machine())
    for name in sys.argv[1:] or list(SURVEYS)[: len(QUICK)]:
        with tempfile.TemporaryDirectory() as folder:
            arguments = write(SURVEYS[name], Path(folder))
            specs = (
                workloads.SPECS if SURVEYS[name] in QUICK else {"linear": workloads.SPECS["linear"]}
            )
            for label, spec in specs.items():
                run = time_wtheta("measure", *arguments, "--bins", spec, threads=2)
                pairs = sum(run.output["npairs"] or [0])
                print(
                    f"{name:18} {label:7} {run.wall:6.1f} s on two threads, {run.cpu:6.1f} s CPU, "
                    f"{run.peak_gb:4.1f} GB, {pairs:.1e} pairs",
                    flush=True,
                )


if __name__ == "__main__":
    main()
