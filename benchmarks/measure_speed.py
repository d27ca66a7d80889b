"""Time `wtheta measure` beside TreeCorr, and its pair counter beside Corrfunc, in one run.

    python benchmarks/measure_speed.py [linear] [log]

Times are CPU seconds on one thread unless marked. TreeCorr takes ten minutes on the linear
workload. Corrfunc is left out if it is not installed.
"""

import argparse
import importlib.util
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import workloads
from harness import describe_machine, time_python, time_wtheta

from wtheta import set_threads
from wtheta.io.catalogs import write_catalog
from wtheta.io.maps import write_mask
from wtheta.measure import count_pairs, measure

TREECORR = """
import json, sys, treecorr
from astropy.io import fits
galaxies, randoms, kind, low, high, n = sys.argv[1:]
def read(path):
    table = fits.getdata(path)
    return treecorr.Catalog(ra=table["RA"], dec=table["DEC"], ra_units="deg", dec_units="deg")
def count(*catalogs):
    pairs = treecorr.NNCorrelation(
        min_sep=float(low), max_sep=float(high), nbins=int(n), sep_units="deg", bin_type=kind
    )
    pairs.process(*catalogs, num_threads=1)
    return pairs
d, r = read(galaxies), read(randoms)
print(json.dumps({"w": count(d).calculateXi(rr=count(r), dr=count(d, r))[0].tolist()}))
"""


def show(label, seconds, remark):
    print(f"{label:32} {seconds:7.2f} s, {remark}", flush=True)


def whole_command(name, folder, with_peer):
    spec, edges = workloads.SPECS[name], workloads.BINS[name].edges_deg
    start = ("measure", folder / "galaxies.fits", "--bins", spec)
    command = (*start, "--mask", folder / "mask.fits")
    time_wtheta(*command, store=folder / "store")
    ours = time_wtheta(*command, repeats=3)
    show("wtheta measure", ours.cpu, f"{ours.peak_gb:.1f} GB")
    for label, timing in {
        "mask terms stored": time_wtheta(*command, store=folder / "store", repeats=3),
        "with weights": time_wtheta(*command, "--weight", "W", repeats=3),
        "100 jackknife patches": time_wtheta(*command, "--jackknife", 100, repeats=3),
        "20x randoms for the mask": time_wtheta(*start, "--randoms", folder / "randoms.fits"),
    }.items():
        show(f"  {label}", timing.cpu, f"{timing.cpu / ours.cpu:.2f} times the cost")
    two = time_wtheta(*command, threads=2, repeats=3)
    show("  two threads, wall time", two.wall, f"{ours.wall / two.wall:.2f} times faster")
    if with_peer:
        files = (folder / "galaxies.fits", folder / "randoms.fits")
        binning = (name.title(), edges[0], edges[-1], len(edges) - 1)
        peer = time_python("-c", TREECORR, *files, *binning)
        error = np.subtract(peer.output["w"], ours.output["w"]) / ours.output["shot_sigma"]
        remark = f"{peer.cpu / ours.cpu:.0f} times ours, off by up to {np.abs(error).max():.1f}"
        show("TreeCorr at its defaults", peer.cpu, f"{remark} times the shot noise")


def timed(function, threads=1, repeats=3):
    """The median CPU time on one thread, or wall time on more, and the result."""
    set_threads(threads)
    clock, seconds = time.process_time if threads == 1 else time.perf_counter, []
    for _ in range(repeats):
        start = clock()
        result = function()
        seconds.append(clock() - start)
    return float(np.median(seconds)), result


def in_process(name, catalog, footprint, with_peer):
    bins, weights = workloads.BINS[name], catalog.weights
    label = "unweighted" if weights is None else "weighted"
    (one, _), (two, _) = (timed(lambda: measure(catalog, footprint, bins), n) for n in (1, 2))
    show(f"measure(), {label}", one, f"{one / two:.2f} times faster on two threads")
    (one, counts), (two, _) = (
        timed(lambda: count_pairs(replace(catalog), bins), n) for n in (1, 2)
    )
    remark = f"{1e9 * one / counts.npairs.sum():.2f} ns a pair, {one / two:.2f} times faster on two"
    show(f"count_pairs(), {label}", one, remark)
    if with_peer and importlib.util.find_spec("Corrfunc"):
        from Corrfunc.mocks import DDtheta_mocks

        options = (
            {} if weights is None else {"weights1": weights.copy(), "weight_type": "pair_product"}
        )
        arrays = [x.copy() for x in (bins.edges_deg, catalog.lon_deg, catalog.lat_deg)]
        peer, result = timed(lambda: DDtheta_mocks(1, 1, *arrays, **options), repeats=1)
        same = np.array_equal(result["npairs"], 2 * counts.npairs)
        show("  Corrfunc", peer, f"{peer / one:.1f} times ours, same counts: {same}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(workloads.SPECS), metavar="linear|log")
    parser.add_argument("--no-peers", action="store_true", help="time wtheta alone")
    arguments = parser.parse_args()
    print(describe_machine(), flush=True)
    os.environ["WTHETA_CACHE"] = "off"
    catalog, footprint = workloads.reference()
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.8, 1.2, len(catalog))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_catalog(folder / "galaxies.fits", catalog, {"W": weights})
        write_catalog(folder / "randoms.fits", workloads.points(footprint, 20 * len(catalog), rng))
        write_mask(folder / "mask.fits", footprint)
        for workload in arguments.names:
            print(f"\n{workload}: {workloads.SPECS[workload]}")
            whole_command(workload, folder, not arguments.no_peers)
            for each in (catalog, replace(catalog, weights=weights)):
                in_process(workload, each, footprint, not arguments.no_peers)


if __name__ == "__main__":
    main()
