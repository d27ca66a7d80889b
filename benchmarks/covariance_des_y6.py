"""Why the public DES Y6 BAO data fit one of their two covariances so much better than the other.

python benchmarks/covariance_des_y6.py DATA   (the folder that WTHETA_TEST_DATA names)
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from wtheta.bao import fit_bao_batch
from wtheta.covariance import gaussian_covariance, gaussian_matrix, with_mask
from wtheta.io.maps import read_mask
from wtheta.io.vectors_load import load_data_vector
from wtheta.io.vectors_text import read_covariance
from wtheta.sphere.pixels import DEG2_PER_SR
from wtheta.survey import CovarianceTerm
from wtheta.theory import PLANCK

AREA_DEG2 = 4273.0
# Not in the public files, and unverified but for their sum, the published 15.9 million.
GALAXIES = np.array([2.855, 3.266, 3.899, 3.405, 1.752, 0.761]) * 1e6
BIASES = (1.80, 1.80, 1.82, 1.97, 2.12, 2.42)


def with_sample(vector, share=1.0, randoms=None):
    densities = GALAXIES * DEG2_PER_SR / AREA_DEG2
    tracers = [
        replace(tracer, bias=b, density_per_sr=share * n, randoms_per_sr=randoms and randoms * n)
        for tracer, b, n in zip(vector.tracers, BIASES, densities, strict=True)
    ]
    return replace(vector, tracers=tracers, area_deg2=AREA_DEG2)


def fine_variance(matrix, poisson):
    """In each redshift bin, the variance of fourth differences in angle over that of shot noise."""
    differences = np.kron(np.eye(6), np.diff(np.eye(24), 4, axis=0)[1:]) / np.sqrt(np.diag(poisson))
    return np.diag(differences @ matrix @ differences.T).reshape(6, -1).mean(axis=1) / 70


def main(data):
    folder = Path(data) / "des-y6-bao"
    nz = next((folder / "nz").glob("nz_DNF*"))
    plain = with_sample(
        load_data_vector(sorted((folder / "wtheta").iterdir()), nz=nz, theta_unit="rad")
    )
    # The survey's mask is not among the data: its outline stands in, with and without holes.
    outline = read_mask(f"{Path(data) / 'des-footprint' / 'des-round19-poly.txt'},nside=1024")
    kept = np.random.default_rng(0).random(len(outline)) < AREA_DEG2 / outline.area_deg2
    masked = with_sample(with_mask(plain, outline))
    ours = gaussian_covariance(masked, PLANCK)
    poisson = gaussian_matrix(plain, np.zeros((6, 6, 2)))
    terms = {
        "CosmoLike": read_covariance(next((folder / "cov").glob("*planck.txt"))),
        "COLA": read_covariance(next((folder / "cov").glob("cov_COLA*")), 1952),
        "f_sky, linear": gaussian_covariance(plain, PLANCK, nonlinear=False),
        "f_sky, halofit": gaussian_covariance(plain, PLANCK),
        "outline": ours,
        "outline with holes": gaussian_covariance(with_mask(plain, outline.select(kept)), PLANCK),
        "weights of 20% scatter": gaussian_covariance(with_sample(masked, 1 / 1.04), PLANCK),
        "20 times randoms": gaussian_covariance(with_sample(masked, randoms=20), PLANCK),
        "half the galaxies": gaussian_covariance(with_sample(masked, 0.5), PLANCK),
        "plus 10 times shot noise": CovarianceTerm(ours.matrix + 10 * poisson),
    }
    np.set_printoptions(precision=1, floatmode="fixed", suppress=True)
    for name, term in terms.items():
        fit = fit_bao_batch(plain.with_covariance(name, term), plain.w, PLANCK)
        print(
            f"{name:26} alpha {fit.alpha[0]:.4f} +- {fit.sigma[0]:.4f}  chi2 {fit.chi2[0]:5.1f}  "
            f"fine variance {fine_variance(term.matrix, poisson)}"
        )
    print(
        "CosmoLike less outline:", fine_variance(terms["CosmoLike"].matrix - ours.matrix, poisson)
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
