"""Markov chains by emcee, run until they have converged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError

# emcee's manual asks for this many autocorrelation times before that time can be trusted.
_LENGTH, _BURN_IN = 50, 5
_FIRST_STEPS = 500


@dataclass(frozen=True, eq=False)
class Chain:
    """Samples after burn-in, shape (n, parameters), thinned to about half of `steps_per_sample`.

    `steps_per_sample` is the longest autocorrelation time, and `steps` each walker's length.
    """

    samples: Floats
    log_posterior: Floats
    steps: int
    steps_per_sample: float


def run_chain(
    log_posterior: Callable[[Floats], Floats],
    start: Floats,
    *,
    seed: int,
    most_steps: int = 50_000,
) -> Chain:
    """Sample from walkers at `start`, shape (walkers, parameters), by differential evolution.

    `log_posterior` takes many points at once. A chain that does not converge is refused.
    """
    import emcee

    sampler = emcee.EnsembleSampler(
        *start.shape, log_posterior, vectorize=True, moves=emcee.moves.DEMove()
    )
    random_state = np.random.RandomState(np.random.MT19937(seed)).get_state()
    state, wanted = emcee.State(start, random_state=random_state), _FIRST_STEPS
    while True:
        state = sampler.run_mcmc(state, wanted - sampler.iteration)
        steps, thin = sampler.iteration, max(1, sampler.iteration // 1000)
        time = float(sampler.get_autocorr_time(tol=0, thin=thin, discard=steps // 10).max())
        if steps >= (_LENGTH + _BURN_IN) * time:
            break
        if steps >= most_steps:
            raise InputError(
                f"The chain has not converged in {steps:,} steps: it needs {_LENGTH} times its "
                f"autocorrelation time of {time:.0f}. The data may leave a parameter free."
            )
        wanted = int(np.fmin(1.2 * (_LENGTH + _BURN_IN) * time, min(4 * steps, most_steps)))
    kept = {"discard": int(_BURN_IN * time), "thin": max(1, int(time / 2)), "flat": True}
    return Chain(sampler.get_chain(**kept), sampler.get_log_prob(**kept), steps, time)
