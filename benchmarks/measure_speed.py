"""Time `wtheta measure` beside TreeCorr, and its pair counter beside Corrfunc, in one run.

    python benchmarks/measure_speed.py [linear] [log]

TreeCorr takes about ten minutes on the linear workload. Corrfunc is left out if it is not installed.
"""

import argparse
import importlib.util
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
from wtheta.measure import count_pairs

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


def whole_command(name, folder, with_peer):
    spec, edges = workloads.SPECS[name], workloads.BINS[name].edges_deg
    start = ("measure", folder / "galaxies.fits", "--bins", spec)
    command = (*start, "--mask", folder / "mask.fits")
    time_wtheta(*command, "--jackknife", 2, store=folder / "compile")
    time_wtheta(*command, store=folder / "store")
    ours = time_wtheta(*command, repeats=3)
    print(f"wtheta measure              {ours.cpu:7.2f} s CPU, {ours.peak_gb:.1f} GB")
    for label, timing in {
        "mask terms stored": time_wtheta(*command, store=folder / "store", repeats=3),
        "with weights": time_wtheta(*command, "--weight", "W", repeats=3),
        "100 jackknife patches": time_wtheta(*command, "--jackknife", 100, repeats=3),
        "20x randoms for the mask": time_wtheta(*start, "--randoms", folder / "randoms.fits"),
    }.items():
        print(f"  {label:25} {timing.cpu:7.2f} s CPU, {timing.cpu / ours.cpu:.2f} times the cost")
    two = time_wtheta(*command, threads=2, repeats=3)
    print(
        f"  two threads               {two.wall:7.2f} s wall, {ours.wall / two.wall:.2f} times faster"
    )
    if with_peer:
        files = (folder / "galaxies.fits", folder / "randoms.fits")
        peer = time_python(
            "-c", TREECORR, *files, name.title(), edges[0], edges[-1], len(edges) - 1
        )
        worst = np.abs(
            np.subtract(peer.output["w"], ours.output["w"]) / ours.output["shot_sigma"]
        ).max()
        print(
            f"TreeCorr at its defaults    {peer.cpu:7.2f} s CPU, {peer.cpu / ours.cpu:.0f} times ours"
        )
        print(f"  its worst bin is off by {worst:.1f} times the shot noise")


def timed(function, *arguments, clock=time.process_time, repeats=3, **options):
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = function(*arguments, **options)
        seconds.append(clock() - start)
    return float(np.median(seconds)), result


def pairs_alone(name, catalog, weights, with_peer):
    bins = workloads.BINS[name]
    for label, column in (("unweighted", None), ("weighted", weights)):

        def count(column=column):
            return count_pairs(replace(catalog, weights=column), bins)

        set_threads(1)
        ours, counts = timed(count)
        set_threads(2)
        two, _ = timed(count, clock=time.perf_counter)
        print(
            f"count_pairs, {label:14} {ours:7.2f} s CPU, {1e9 * ours / counts.npairs.sum():.2f} ns a "
            f"pair, {ours / two:.2f} times faster on two threads"
        )
        if with_peer and importlib.util.find_spec("Corrfunc"):
            from Corrfunc.mocks import DDtheta_mocks

            options = {} if column is None else {"weights1": column, "weight_type": "pair_product"}
            positions = catalog.lon_deg.copy(), catalog.lat_deg.copy()
            peer, result = timed(
                DDtheta_mocks, 1, 1, bins.edges_deg.copy(), *positions, repeats=1, **options
            )
            same = np.array_equal(result["npairs"], 2 * counts.npairs)
            print(
                f"  Corrfunc                  {peer:7.2f} s CPU, {peer / ours:.1f} times ours, same counts: {same}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(workloads.SPECS), metavar="linear|log")
    parser.add_argument("--no-peers", action="store_true", help="time wtheta alone")
    arguments = parser.parse_args()
    print(describe_machine(), flush=True)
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
            pairs_alone(workload, catalog, weights, not arguments.no_peers)


if __name__ == "__main__":
    main()
