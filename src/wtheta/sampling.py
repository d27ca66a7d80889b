"""Markov chains by emcee, run until they have converged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError

# emcee's manual asks for this many autocorrelation times before that time can be trusted.
_LENGTH, _BURN_IN = 50, 5
_FIRST_STEPS = 500
# Walkers of that length give 0.02. One that is stuck apart from the rest gives far more.
_MAX_R_MINUS_1 = 0.1
_PROPOSAL_SHARE = 0.85

Proposal = Callable[[Floats, np.random.RandomState], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Chain:
    """Samples after burn-in, shape (n, parameters), thinned to about half of `steps_per_sample`.

    `steps_per_sample` is the longest autocorrelation time, and `steps` each walker's length.
    `r_minus_1` is the variance of the walkers' means over their own, for the worst parameter.
    """

    samples: Floats
    log_posterior: Floats
    steps: int
    steps_per_sample: float
    r_minus_1: float


def run_chain(
    log_posterior: Callable[[Floats], Floats],
    start: Floats,
    *,
    seed: int,
    most_steps: int = 50_000,
    least_samples: int = 0,
    proposal: Proposal | None = None,
) -> Chain:
    """Sample from walkers at `start`, shape (walkers, parameters), by differential evolution.

    `log_posterior` takes many points at once. A chain that does not converge is refused.
    It runs until it holds `least_samples` independent samples. A `proposal` then makes most of the
    moves: it gives new points, and ln q(old | new) - ln q(new | old) for each.
    """
    import emcee

    moves = [(emcee.moves.DEMove(), 1 - _PROPOSAL_SHARE)]
    if proposal:
        moves.append((emcee.moves.MHMove(proposal), _PROPOSAL_SHARE))
    sampler = emcee.EnsembleSampler(*start.shape, log_posterior, vectorize=True, moves=moves)
    length = max(_LENGTH, least_samples / len(start)) + _BURN_IN
    random_state = np.random.RandomState(np.random.MT19937(seed)).get_state()
    state, wanted = emcee.State(start, random_state=random_state), _FIRST_STEPS
    while True:
        state = sampler.run_mcmc(state, wanted - sampler.iteration)
        steps, thin = sampler.iteration, max(1, sampler.iteration // 1000)
        time = float(sampler.get_autocorr_time(tol=0, thin=thin, discard=steps // 10).max())
        spread = _r_minus_1(sampler.get_chain(thin=thin, discard=steps // 10))
        if steps >= length * time and spread < _MAX_R_MINUS_1:
            break
        if steps >= most_steps:
            raise InputError(
                f"The chain has not converged in {steps:,} steps: it needs {length:.0f} times its "
                f"autocorrelation time of {time:.0f}, and R - 1 is {spread:.2g}. The data may "
                "leave a parameter free."
            )
        needed = np.maximum(1.2 * length * time, 1.1 * steps)
        wanted = int(np.fmin(needed, min(4 * steps, most_steps)))
    kept = {"discard": int(_BURN_IN * time), "thin": max(1, int(time / 2)), "flat": True}
    return Chain(sampler.get_chain(**kept), sampler.get_log_prob(**kept), steps, time, spread)


def _r_minus_1(chain: Floats) -> float:
    return float(np.max(chain.mean(axis=0).var(axis=0, ddof=1) / chain.var(axis=0).mean(axis=0)))
