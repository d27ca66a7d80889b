"""Check a folder of mocks against the theory, and against point catalogs measured exactly.

wtheta mocks examples/des-y1-bao.toml -n 1800 --out mocks
python benchmarks/mocks_accuracy.py examples/des-y1-bao.toml mocks --catalogs 60
"""

import argparse
from dataclasses import replace

import healpy
import numpy as np

from wtheta.io.mockfolder import read_mocks
from wtheta.pipeline import LocalWorkers, read_config
from wtheta.pipeline.simulation import read_recipe
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.theory import angular_spectra
from wtheta.threads import thread_count

NSIDE = 256


def integral_constraint(recipe, pairs):
    """What normalising by the survey's own mean density adds to each row's expected w.

    With phi(x) the correlation of x with the survey's mean, it is the mean of phi over the mask,
    less twice its mean over the ends of the bin's pairs.
    """
    lmax, cells = 2 * NSIDE, recipe.footprint.at_nside(NSIDE)
    mask = np.zeros(12 * NSIDE**2)
    mask[healpy.nest2ring(NSIDE, cells.pixels)] = cells.fraction
    alm = healpy.map2alm(mask, lmax, iter=0)
    edges, ell = recipe.bins.edges_rad, np.arange(lmax + 1)
    kernel = bin_averaged_legendre(edges[:-1], edges[1:], lmax) * (2 * ell + 1)
    spectra = angular_spectra(recipe.cosmology, recipe.tracers, lmax, nonlinear=True)
    shifts = []
    for pair in pairs:
        phi = healpy.alm2map(healpy.almxfl(alm, spectra[pair]), NSIDE) / cells.area_sr
        ends = healpy.alm2cl(healpy.map2alm(mask * phi, lmax, iter=0), alm)
        shifts.append(
            np.average(phi, weights=mask) - 2 * (kernel @ ends) / (kernel @ healpy.alm2cl(alm))
        )
    return np.concatenate(shifts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("folder")
    parser.add_argument("--catalogs", type=int, default=0, help="point catalogs of another seed")
    arguments = parser.parse_args()
    recipe = read_recipe(read_config(arguments.config))
    mocks, samples = recipe.build(), read_mocks(arguments.folder)
    theory, (n, size) = mocks.theory, samples.shape
    print(f"{n} mocks by {mocks.route}, faithful above {60 * mocks.faithful_above_deg:.1f} arcmin")

    rows, sigma = theory.edges_deg[:, 0] >= 7.9 / 60, samples.std(axis=0, ddof=1)
    expected = theory.w + integral_constraint(recipe, theory.tracer_pairs)
    pulls = ((samples.mean(axis=0) - expected) / sigma)[rows]
    print(
        f"Mean less theory, in one mock's errors: worst {np.abs(pulls).max():.3f}, rms "
        f"{np.sqrt(np.mean(pulls**2)):.3f}. Sampling alone gives an rms of {n**-0.5:.3f}."
    )
    offsets = np.abs(mocks.expected_w - theory.w) / sigma
    print(f"The fields' exact expectation less theory: worst {offsets[rows].max():.3f}")

    if arguments.catalogs:
        points = replace(mocks, seed=mocks.seed + 1, route="points")
        counted = dict(LocalWorkers(thread_count()).map(points.w, range(arguments.catalogs)))
        residuals = np.array(list(counted.values())) - samples.mean(axis=0)
        precision = np.linalg.inv(np.cov(samples.T)) * (n - size - 2) / (n - 1) * n / (n + 1)
        chi2 = np.mean(residuals @ precision * residuals, axis=1)
        error = chi2.std() / np.sqrt(chi2.size)
        print(f"Point catalogs: chi2 per point {chi2.mean():.3f} +- {error:.3f}")


if __name__ == "__main__":
    main()
