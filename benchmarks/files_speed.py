"""Reading catalogs and masks in each format: python benchmarks/files_speed.py [LARGEST_ROWS]

Each reading runs in a new process, from the page cache, and its time leaves out the imports.
"""

import sys
import tempfile
from pathlib import Path

import h5py
import hpgeom
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from astropy.table import Table
from harness import describe_machine, time_python

from wtheta.io.maps import write_mask
from wtheta.survey import Footprint

READER = """
import json, sys, time
import astropy.io.fits, h5py, healsparse, pyarrow.parquet
from wtheta.io.catalogs import read_catalog, read_catalogs
from wtheta.io.maps import read_map, read_mask
from wtheta.survey.stacking import stack_redshifts
from wtheta.threads import set_threads
set_threads(1)
seconds = []
for source in sys.argv[3:]:
    given = eval(sys.argv[2])
    start = time.process_time()
    eval(sys.argv[1])
    seconds.append(time.process_time() - start)
print(json.dumps({"seconds": seconds}))
"""
CATALOG = "read_catalog(source, weight='w')"
BINS = "read_catalogs([source], weight='w')"


def report(label, call, sources, given="None"):
    timing = time_python("-c", READER, call, given, *sources)
    cells = " | ".join(f"{seconds:.3f}" for seconds in timing.output["seconds"])
    print(f"| {label} | {cells} | {timing.peak_gb:.2f} |", flush=True)


def write_catalogs(folder, rows):
    """Ten columns, of which a plain reading needs three."""
    rng = np.random.default_rng(rows)
    columns = {"ra": rng.uniform(0, 90, rows).round(7), "dec": rng.uniform(-60, 0, rows).round(7)}
    for name in ("w", "z", "zerr", "g", "r", "i", "y", "size"):
        columns[name] = (
            rng.uniform(0.01, 0.1 if name == "zerr" else 1.2, rows).round(4).astype("f4")
        )
    stem, table = folder / str(rows), Table(columns, copy=False)
    table.write(f"{stem}.fits")
    np.save(f"{stem}.npy", table.as_array())
    for part, start in enumerate(range(0, rows, rows // 100)):
        table[start : start + rows // 100].write(f"{stem}-{part}.fits")
    pa.parquet.write_table(pa.table(columns), f"{stem}.parquet")
    pa.csv.write_csv(pa.table(columns), f"{stem}.csv")
    with h5py.File(f"{stem}.h5", "w") as file:
        file.update(columns)
    return stem


def write_masks(folder, nside):
    """5,000 deg2, and a map of the whole sky at a quarter of the nside."""
    pixels = hpgeom.query_circle(nside, 30, -35, 40.7)
    fraction = np.random.default_rng(nside).uniform(0.5, 1, pixels.size).astype("f4")
    stem = folder / f"mask{nside}"
    write_mask(f"{stem}.hsp", Footprint(nside, pixels, fraction))
    ring = np.sort(hpgeom.nest_to_ring(nside, pixels)).astype("i4")
    cards = {"NSIDE": nside, "ORDERING": "RING"}
    Table({"PIXEL": ring, "SIGNAL": fraction}, meta=cards).write(f"{stem}.fits")
    sky = np.random.default_rng(0).random(12 * (nside // 4) ** 2, "f4")
    np.save(f"{stem}.npy", sky)
    return stem


def main(largest):
    print(describe_machine())
    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), [largest // 1000, largest // 10, largest]
        stems = [write_catalogs(folder, rows) for rows in sizes]
        print("| CPU s for rows |", " | ".join(f"{rows:,}" for rows in sizes), "| Peak GB |")
        for label, call, ending in [
            ("FITS", CATALOG, ".fits"),
            ("FITS in 100 files", CATALOG, "-*.fits"),
            ("FITS, five bins", BINS, ".fits,bin=z:0:.2:.4:.6:1:2"),
            ("Parquet", CATALOG, ".parquet"),
            ("HDF5", CATALOG, ".h5"),
            (".npy", CATALOG, ".npy"),
            ("CSV", CATALOG, ".csv"),
        ]:
            report(label, call, [f"{stem}{ending}" for stem in stems])
        sources = [f"{stem}.fits,z=z,zerr=zerr" for stem in stems]
        report("Stacking n(z)", "stack_redshifts(given)", sources, CATALOG)

        nsides = [128, 1024, 4096]
        stems = [write_masks(folder, nside) for nside in nsides]
        print("| CPU s for nside |", " | ".join(map(str, nsides)), "| Peak GB |")
        report("PIXEL + SIGNAL, RING", "read_mask(source)", [f"{stem}.fits" for stem in stems])
        report("healsparse", "read_mask(source)", [f"{stem}.hsp" for stem in stems])
        angle = np.radians(np.arange(0, 360, 0.5))
        np.savetxt(outline := folder / "outline.txt", np.c_[np.cos(angle), np.sin(angle)] * 40.7)
        report("Polygon", "read_mask(source)", [f"{outline},nside={nside}" for nside in nsides])
        sources = [f"{stem}.npy,ordering=ring,frame=galactic" for stem in stems]
        report("Full sky at nside / 4, RING", "read_map(source)", sources)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
