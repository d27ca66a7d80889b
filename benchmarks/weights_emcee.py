"""One bin's fit of 18 maps on 7,000 pixels, beside emcee evaluating Eq. 10 on the pixels.

    python benchmarks/weights_emcee.py [TIMED_STEPS]

emcee has 36 walkers and 1,000 steps, of which the first few are timed, as all cost the same. It is
given the inverse covariance for free. Our time includes fitting that covariance.
"""

import sys
import time

import emcee
import numpy as np
from harness import describe_machine

from wtheta import set_threads
from wtheta.mocks.synthetic import box_footprint, property_maps
from wtheta.survey import CountMap
from wtheta.weights import fit_prepared, prepare_maps

WALKERS, STEPS, NSIDE = 36, 1000, 128


def seconds(job):
    start = time.process_time()
    return job(), time.process_time() - start


def main(timed_steps=10):
    print(describe_machine())
    set_threads(1)
    rng = np.random.default_rng(0)
    mask = box_footprint(512, (-57, 57), (-60, -40))
    *maps, field = property_maps(mask, 19)
    mean = 1.5 * np.exp(0.2 * field.values + 0.03 * maps[0].values)
    counts = CountMap(512, mask.pixels, rng.poisson(mean))

    def prepare():
        prepared = prepare_maps(mask, maps, nside=NSIDE)
        return prepared, prepared.bands

    (prepared, _), preparing = seconds(prepare)
    ours = {
        m: seconds(lambda m=m: fit_prepared(counts, prepared, method=m)) for m in ("auto", "gls")
    }
    fit, modes = ours["gls"][0], prepared.modes
    # Any dense matrix costs the same to multiply by.
    precision = np.diag(1 / fit.pixel_covariance.diagonal) + 1e-9

    def log_likelihood(coefficients):
        residuals = fit.overdensity - coefficients @ modes
        return -np.sum(residuals @ precision * residuals, axis=-1) / 2

    print(f"{modes.shape[1]:,} pixels. Preparing the maps, once for all bins: {preparing:.2f} s")
    for vectorize in (False, True):
        sampler = emcee.EnsembleSampler(WALKERS, len(modes), log_likelihood, vectorize=vectorize)
        state = sampler.run_mcmc(rng.normal(fit.posterior.mean, 1e-3, (WALKERS, len(modes))), 1)
        theirs = (
            seconds(lambda s=sampler, x=state: s.run_mcmc(x, timed_steps))[1] * STEPS / timed_steps
        )
        for method, (_, own) in ours.items():
            print(
                f"emcee{', vectorised' * vectorize}: {theirs:.0f} s. {method}: {own:.2f} s, "
                f"{theirs / own:.0f} times less ({theirs / (own + preparing):.0f} with preparing)"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
