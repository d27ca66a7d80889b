"""wtheta impact on the public DES Y1 3x2pt file, before and after a made-up update of its w(theta).

Usage: python benchmarks/impact_speed.py FILE [--threads N] [--out DIR]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import describe_machine, time_wtheta

from wtheta.io.exchange import open_data_vector
from wtheta.io.update import update_file
from wtheta.survey import CovarianceTerm


def made_up_update(vector):
    """Of about the size that Wagoner et al. find: w lower by 0.3 sigma, with 10% more variance."""
    correction = 0.3 * np.sqrt(np.diag(vector.covariance))
    same_bin = vector.pairs[:, :1] == vector.pairs[:, 0]
    terms = {
        "stat": CovarianceTerm(0.1 * vector.covariance * same_bin),
        "sys": CovarianceTerm(np.outer(correction, correction) * same_bin / 4),
    }
    return replace(vector, w=vector.w - correction, covariances=terms)


def report(label, run):
    print(f"{label}: {run.wall:.0f} s, {run.cpu:.0f} CPU s, {run.peak_gb:.2f} GB")
    for key in ("before", "after"):
        if fit := run.output[key]:
            print(f"  {key}: chi2 {fit['chi2']:.2f}, Om {fit['omega_m']:.4f}, S8 {fit['s8']:.4f}")
        if posterior := fit and fit["posterior"]:
            for name in ("omega_m", "s8"):
                print(f"    {name} {posterior['mean'][name]:.4f} +- {posterior['sigma'][name]:.4f}")
            print(
                "   ", {k: round(v, 3) for k, v in posterior.items() if k not in ("mean", "sigma")}
            )
    if run.output["after"]:
        print(" ", {k: v for k, v in run.output.items() if k not in ("before", "after")})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, help="keep the chains and the contours here")
    arguments = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        before, after = arguments.file, Path(folder) / "after.fits"
        update_file(before, made_up_update(open_data_vector(before)), after)
        cases = {
            "One best fit": (before, "--best-fit-only"),
            "Contours of two files": (
                before,
                after,
                "--out",
                arguments.out or Path(folder) / "out",
            ),
        }
        for label, words in cases.items():
            run = time_wtheta("impact", *words, "--priors", "des-y1", threads=arguments.threads)
            report(label, run)
