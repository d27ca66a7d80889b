"""Time wtheta covariance from a cold start, with CAMB, and a repeated call from Python.

python benchmarks/covariance_speed.py [--outline des-round19-poly.txt]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from harness import describe_machine, time_wtheta

from wtheta.covariance import gaussian_covariance, with_mask
from wtheta.io.maps import read_mask, write_mask
from wtheta.io.vectors import write_data_vector
from wtheta.mocks.synthetic import box_footprint, photo_z_bin
from wtheta.pipeline.config import read_config
from wtheta.pipeline.inputs import read_layout
from wtheta.survey import AngularBins, DataVector, Tracer
from wtheta.survey.datavector import tracer_pairs
from wtheta.theory import PLANCK

REDMAGIC = Path(__file__).parents[1] / "examples" / "des-y1-redmagic.toml"


def photo_z_layout(count, cross):
    tracers = [
        Tracer(f"bin {i}", photo_z_bin(0.6 + i / 10, 0.7 + i / 10, 0.03), 2e6, 1.9)
        for i in range(count)
    ]
    pairs, bins = tracer_pairs(count, cross), AngularBins.parse("lin:0.2deg:5deg:24")
    return DataVector.from_blocks(tracers, pairs, bins, [0.0] * (len(pairs) * len(bins)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outline", help="the vertices of the DES footprint (default: a box)")
    outline = parser.parse_args().outline
    mask = (
        read_mask(f"{outline},nside=4096") if outline else box_footprint(4096, (0, 130), (-60, -10))
    )
    layouts = {
        "6 bins": photo_z_layout(6, False),
        "6 bins with cross-correlations": photo_z_layout(6, True),
        "des-y1-redmagic, from 2.5 arcmin": read_layout(read_config(REDMAGIC)),
    }
    print(describe_machine(), f"\n{mask.area_deg2:.0f} deg2 at nside 4096. CPU seconds:")
    with tempfile.TemporaryDirectory() as folder:
        mask_file, data = Path(folder) / "mask.fits", Path(folder) / "w.json"
        write_mask(mask_file, mask)
        for name, layout in layouts.items():
            vector = with_mask(layout, mask)
            write_data_vector(data, vector)
            command = ("covariance", data, "--cosmology", "planck")
            given, stored = time_wtheta(*command, "--mask", mask_file), time_wtheta(*command)
            gaussian_covariance(vector, PLANCK)
            tracers, start = [replace(t, bias=2.0) for t in vector.tracers], time.process_time()
            gaussian_covariance(replace(vector, tracers=tracers), PLANCK)
            print(
                f"{name}: {given.cpu:.1f} with --mask, {stored.cpu:.1f} from a result file, "
                f"{time.process_time() - start:.2f} again with other biases"
            )


if __name__ == "__main__":
    main()
