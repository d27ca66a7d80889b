"""Every command, and the function behind it, on a small survey, a usual one and ten times that.

    python benchmarks/commands.py [small] [usual] [large] [--only NAME ...]

A command is timed in a new process, on one thread, with nothing stored. Its function is timed in a
process whose libraries and kernels are loaded. `impact` has a benchmark of its own.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import describe_machine, time_wtheta

from wtheta import pipeline, set_threads
from wtheta.bao import check_robustness, fit_bao
from wtheta.io.catalogs import read_catalog, write_catalog
from wtheta.io.convert import convert
from wtheta.io.exchange import open_data_vector, save_data_vector
from wtheta.io.maps import read_map, read_mask, write_map, write_mask
from wtheta.io.update import update_file
from wtheta.measure import measure
from wtheta.mocks.synthetic import photo_z_bin, property_maps
from wtheta.pipeline.simulation import read_recipe
from wtheta.survey import AngularBins, Tracer
from wtheta.survey.datavector import empty_vector
from wtheta.theory import PLANCK, angular_correlation
from wtheta.theory.spectra import forget_spectra
from wtheta.weights import fit_weights

BINS = "lin:0.5deg:4.7deg:21"
# The box's RA and Dec; then the redshift bins of the data vector, and whether it has their crosses.
SIZES = {
    "small": ((20, 32), (-6, 6), 1, False),
    "usual": ((10, 70), (-42, -13), 6, False),
    "large": ((-80, 170), (-60, 14), 10, True),
}
CONFIG = """
cosmology = "planck"
{survey}
[[tracers]]
{0}
photo_z = [0.6, 0.75]
photo_z_error = 0.03
density_per_arcmin2 = 0.05
bias = 1.7
[[tracers]]
{1}
photo_z = [0.75, 0.9]
photo_z_error = 0.03
density_per_arcmin2 = 0.05
bias = 1.9
[weights]
{maps}
[measure]
bins = "{bins}"
[bao]
[mocks]
slopes = [0.02, -0.02, 0, 0.01]
"""
MAPS = [f"map{index}.fits" for index in range(4)]
MAP_OPTIONS = " ".join(f"--map {name}" for name in MAPS)


def galaxies_and_mask():
    return read_catalog("galaxies0.fits"), read_mask("mask.fits")


JOBS = {
    "init": ("init OUT.toml", lambda out: pipeline.write_template(f"{out}.toml")),
    "check": ("check config.toml", lambda _: pipeline.check_config("config.toml")),
    "weights": (
        f"weights galaxies0.fits --mask mask.fits {MAP_OPTIONS}",
        lambda _: fit_weights(*galaxies_and_mask(), map(read_map, MAPS)).weights,
    ),
    "measure": (
        f"measure galaxies0.fits --mask mask.fits --bins {BINS}",
        lambda _: measure(*galaxies_and_mask(), AngularBins.parse(BINS)),
    ),
    "run": ("run config.toml --out OUT", lambda out: pipeline.run_analysis("config.toml", out)),
    "mocks": (
        "mocks config.toml -n 4 --out OUT",
        lambda out: pipeline.run_mocks("config.toml", 4, out),
    ),
    "validate": (
        "validate config.toml -n 2 --out OUT",
        lambda out: pipeline.run_validation("config.toml", 2, out),
    ),
    "forecast": ("forecast config.toml", lambda _: pipeline.forecast_config("config.toml")),
    "covariance": (
        "covariance w.json --cosmology planck --out OUT.json",
        lambda _: pipeline.compute_covariance(open_data_vector("w.json"), cosmology=PLANCK),
    ),
    "bao": ("bao w.json --cosmology planck", lambda _: fit_bao(open_data_vector("w.json"), PLANCK)),
    "robustness": (
        "bao w.json --cosmology planck --robustness",
        lambda _: check_robustness(open_data_vector("w.json"), PLANCK),
    ),
    "convert": ("convert w.json --out OUT.sacc", lambda out: convert(["w.json"], f"{out}.sacc")),
    "update": (
        "update w.sacc w.json --out OUT.sacc",
        lambda out: update_file("w.sacc", open_data_vector("w.json"), f"{out}.sacc"),
    ),
}


def write_survey(ra_deg, dec_deg, n_tracers, cross):
    box = f"[survey.box]\nnside = 1024\nra_deg = {[*ra_deg]}\ndec_deg = {[*dec_deg]}\n"
    box += "least_coverage = 0.6"
    config = Path("config.toml")
    config.write_text(CONFIG.format("", "", survey=box, maps="simulated_maps = 4", bins=BINS))
    mocks = read_recipe(pipeline.read_config(config), contaminated=True).build()
    write_mask("mask.fits", mocks.footprint)
    for name, sky_map in zip(MAPS, property_maps(mocks.footprint, 4), strict=True):
        write_map(name, sky_map)
    for index, catalog in enumerate(mocks.catalogs(0)):
        write_catalog(f"galaxies{index}.fits", catalog)
    catalogs = [f'catalog = "galaxies{index}.fits"' for index in range(2)]
    survey = '[survey]\nmask = "mask.fits"'
    config.write_text(CONFIG.format(*catalogs, survey=survey, maps=f"maps = {MAPS}", bins=BINS))

    edges = np.linspace(0.6, 1.3, n_tracers + 1)
    tracers = [
        Tracer(f"z{i}", photo_z_bin(*edges[i : i + 2], 0.03), 1e6, 1.8) for i in range(n_tracers)
    ]
    vector = replace(empty_vector(tracers, AngularBins.parse(BINS), cross), area_deg2=5000)
    vector = pipeline.compute_covariance(vector, cosmology=PLANCK)
    noise = np.random.default_rng(0).multivariate_normal(vector.w, vector.covariance)
    vector = replace(vector, w=angular_correlation(vector, PLANCK) + noise)
    for name in ("w.json", "w.sacc"):
        save_data_vector(name, vector)
    area = mocks.footprint.area_deg2
    return f"{area:,.0f} deg2, {len(catalog):,} galaxies a bin; {len(vector):,} points"


def time_function(function, out):
    forget_spectra()
    with tempfile.TemporaryDirectory() as store:
        os.environ["WTHETA_CACHE"] = store
        start = time.process_time()
        function(out)
        seconds = time.process_time() - start
    os.environ["WTHETA_CACHE"] = "off"
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    print(describe_machine())
    set_threads(1)
    os.environ["WTHETA_CACHE"] = "off"
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            print(f"{size}: {write_survey(*SIZES[size])}")
            for name in arguments.only:
                words, function = JOBS[name]
                if size == arguments.sizes[0]:
                    function(f"warm-{name}")
                run = time_wtheta(*words.replace("OUT", f"command-{name}").split())
                seconds = time_function(function, f"function-{name}")
                print(
                    f"  {name:11} command {run.cpu:6.1f} s, {run.peak_gb:.2f} GB. "
                    f"Function {seconds:6.2f} s",
                    flush=True,
                )
            os.chdir(Path(folder).parent)


if __name__ == "__main__":
    main()
