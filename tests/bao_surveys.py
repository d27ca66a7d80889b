"""Small surveys for the tests of theory, covariances and BAO fits."""

from dataclasses import replace

import numpy as np

from wtheta.covariance import gaussian_covariance
from wtheta.survey import AngularBins, DataVector, RedshiftDistribution, Tracer
from wtheta.theory import PLANCK, build_templates


def gaussian_nz(mean, width):
    z = np.linspace(max(mean - 5 * width, 0), mean + 5 * width, 201)
    return RedshiftDistribution(z, np.exp(-0.5 * ((z - mean) / width) ** 2))


_Z = np.linspace(0, 3, 301)
SHAPES = {
    "photometric": gaussian_nz(0.75, 0.05),
    "top-hat": RedshiftDistribution([0.6, 0.7], [1, 1]),
    "one-cell": RedshiftDistribution([0.79, 0.8, 0.81], [0, 1, 0]),
    "wide": RedshiftDistribution(_Z, _Z**2 * np.exp(-((_Z / 0.5) ** 1.5)) - 1e-6),
    "nearby": gaussian_nz(0.15, 0.025),
}
TRACERS = [
    Tracer(f"bin{i}", gaussian_nz(z, 0.045), 3e6, bias)
    for i, (z, bias) in enumerate([(0.7, 1.8), (0.8, 1.9), (0.9, 2.1)])
]


def empty_vector(tracers=TRACERS, bins="lin:0.4deg:5.2deg:24", pairs=None, area_deg2=5000.0):
    bins = AngularBins.parse(bins)
    pairs = pairs or [(i, i) for i in range(len(tracers))]
    w = np.zeros((len(pairs), len(bins)))
    return DataVector.from_blocks(tracers, pairs, bins, w, area_deg2=area_deg2)


def noiseless(alpha=1.0, **layout):
    """The theory at a dilation, with its Gaussian covariance."""
    vector = empty_vector(**layout)
    templates = build_templates(vector, PLANCK, alpha_range=(alpha, alpha))
    w = templates.w([tracer.bias for tracer in vector.tracers], alpha)
    return replace(vector, w=w).with_covariance("theory", gaussian_covariance(vector, PLANCK))


def draws(vector, count, seed):
    noise = np.random.default_rng(seed).standard_normal((count, len(vector)))
    return vector.w + noise @ np.linalg.cholesky(vector.covariance).T


def des_y6_files(data):
    folder = data / "des-y6-bao"
    return {
        "paths": sorted((folder / "wtheta").iterdir()),
        "nz": next((folder / "nz").glob("nz_DNF*")),
        "covariance": next((folder / "cov").glob("*planck.txt")),
    }
