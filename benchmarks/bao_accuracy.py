"""What the estimators give when the covariance is exact, and the marginalisation beside chains.

python benchmarks/bao_accuracy.py examples/des-y1-bao.toml

The data are Gaussian draws about the theory of the configuration's mocks, with their analytic
covariance. So any miss of 68% is the estimator's own.
"""

import sys
from dataclasses import replace

import numpy as np

from wtheta.bao import CHAN_ET_AL, fit_bao, fit_bao_batch
from wtheta.covariance import gaussian_covariance
from wtheta.pipeline import read_config
from wtheta.pipeline.simulation import read_recipe
from wtheta.threads import set_threads

DRAWS, CHAINS = 18_000, 10
SHOWN = ("detected_fraction", "alpha_mean", "sigma_over_scatter", "coverage", "error_scale")


def estimators(vector, noise, cosmology):
    print(f"{'':<30}", *SHOWN)
    for name, options, area in (("defaults", {}, 1), ("Chan", CHAN_ET_AL, 1), ("defaults", {}, 4)):
        samples = vector.w + noise / area**0.5
        batch = fit_bao_batch(vector, samples, cosmology, mean_of=area, **options)
        statistics = batch.statistics()
        print(f"{f'{name}, {area} x the area':<30}", *(f"{statistics[key]:.4f}" for key in SHOWN))


def chains(vector, noise, cosmology):
    for name, options in (("defaults", {}), ("Chan", CHAN_ET_AL)):
        samples = vector.w + noise[:CHAINS]
        fast = fit_bao_batch(vector, samples, cosmology, estimator="marginal", **options)
        fits = [
            fit_bao(replace(vector, w=w), cosmology, estimator="mcmc", **options)
            for w in samples[fast.detected]
        ]
        found = np.transpose([(fit.alpha, fit.sigma) for fit in fits]).astype(float)
        expected = np.array([fast.alpha, fast.sigma])[:, fast.detected]
        alpha, sigma = np.nanmax(np.abs(found - expected) / expected[1], axis=1)
        print(f"{name}: {len(fits)} chains differ by up to {alpha:.1%} of the error in alpha,")
        print(f"  and by {sigma:.1%} in the error")


if __name__ == "__main__":
    set_threads(1)
    config = read_config(sys.argv[1])
    theory = read_recipe(config).build().theory
    theory = theory.with_covariance("gaussian", gaussian_covariance(theory, config.cosmology))
    white = np.random.default_rng(0).standard_normal((DRAWS, len(theory)))
    for part in (estimators, chains):
        part(theory, white @ np.linalg.cholesky(theory.covariance).T, config.cosmology)
