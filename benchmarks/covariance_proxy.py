"""The experiment of Chan et al., sections 6.2 and 6.3, tested on other mocks than those used.

wtheta mocks examples/des-y1-bao.toml -n 1800 --out target
wtheta mocks benchmarks/covariance_proxy.toml -n 600 --out proxy
python benchmarks/covariance_proxy.py target proxy
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from wtheta.covariance import (
    Modes,
    composite_modes,
    eigenmode_covariance,
    eigenmodes,
    gaussian_covariance,
    mock_covariance,
)
from wtheta.io.vectors import read_data_vector
from wtheta.pipeline.covariance_comparison import compare_covariances
from wtheta.pipeline.covariance_kinds import CovarianceMaker
from wtheta.report.covariance_text import comparison_text
from wtheta.theory import MICE

HELD_OUT, OTHER_SETS = 400, 4


def main(target, proxy):
    vector = read_data_vector(Path(target) / "theory.json")
    maker = CovarianceMaker(vector, MICE, mocks=target, proxy=proxy)
    samples = maker.mock_set.samples
    terms = {kind: maker.term(kind) for kind in ("gaussian", "proxy", "corrected")}
    terms["gaussian, all power"] = gaussian_covariance(replace(vector, resolved_power=None), MICE)
    bases = {
        "proxy-modes": eigenmodes(terms["proxy"]),
        "composite-modes": composite_modes(terms["gaussian"], terms["proxy"]),
        "theory-modes": eigenmodes(terms["gaussian"]),
        "identity": Modes(np.eye(len(vector))),
    }
    for count in (30, 200, HELD_OUT):
        few = mock_covariance(samples[:count])
        terms |= {f"mocks {count}": few} if count > len(vector) else {}
        terms |= {f"{key} {count}": eigenmode_covariance(v, few) for key, v in bases.items()}
    for first in range(30, 30 * (OTHER_SETS + 1), 30):
        few = mock_covariance(samples[first : first + 30])
        for key in ("proxy-modes", "composite-modes"):
            terms[f"{key} 30, from {first}"] = eigenmode_covariance(bases[key], few)
    study = compare_covariances(
        vector, terms, fit={}, cosmology=MICE, mocks=target, n_mocks=HELD_OUT
    )
    summary = study.summary()
    summary["fits"] = [row for row in summary["fits"] if row["estimator"] == "mle"]
    print(comparison_text(summary))


if __name__ == "__main__":
    main(*sys.argv[1:])
