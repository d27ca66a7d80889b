"""Sampling one file's posterior on an emulator."""

import numpy as np

from wtheta.arrays import Floats
from wtheta.impact.bestfit import BestFit, jacobian
from wtheta.impact.emulator import Emulator
from wtheta.impact.likelihood import Likelihood
from wtheta.impact.proposal import Proposal
from wtheta.progress import task
from wtheta.sampling import Chain, run_chain
from wtheta.threads import map_threads, serial_blas

# The parameters whose posterior is far from Gaussian, the least constrained first.
_CURVED = ("h", "omega_b", "n_s", "m_nu_ev", "ia_slope", "omega_m", "a_s", "ia_amplitude")
_WALKERS_PER_PARAMETER, _FEWEST_WALKERS = 10, 128
_STEPS_PER_ROUND = 20
# A chain gives up if an independent sample takes more steps than `_SLOWEST`.
_SAMPLES_PER_WALKER, _SLOWEST = 50, 300
# Walkers' means that scatter this many times more than their samples explain hide a stuck one.
_LINGERING, _MOST_CHAINS = 2.5, 3
_FIRST_SAMPLES, _FIT_STEPS, _DAMPING = 5, 8, 0.6
# Points at a time, so that their tables stay in the processor's cache.
_BATCH = 32


class Walkers:
    """A population of points that teaches a proposal the posterior's shape."""

    def __init__(self, likelihood: Likelihood, fit: BestFit, emulator: Emulator, seed: int) -> None:
        self.likelihood, self._seed = likelihood, seed
        self._random = np.random.RandomState(np.random.MT19937(seed))
        self._count = max(_WALKERS_PER_PARAMETER * len(likelihood.parameters), _FEWEST_WALKERS)
        with serial_blas():
            self.recent = self._scatter(fit, emulator, _FIRST_SAMPLES * self._count)
        self.explore(emulator, 1)

    def _scatter(self, fit: BestFit, emulator: Emulator, count: int) -> Floats:
        """Rough samples: best fits to noisy copies of the data, each drawn to a prior sample.

        Walkers that all left the best fit would take long to find the far end of a degeneracy.
        """
        parameters, random = self.likelihood.parameters, self._random
        flat, scale = np.isinf(parameters.sigma), parameters.scale
        slopes = jacobian(self.likelihood, fit.region.emulator, fit.point)
        inverse = np.linalg.pinv(np.vstack([slopes, np.diag(1.0 * flat)]))
        noise = random.standard_normal((count, len(slopes)))
        anchors = random.uniform(parameters.low, parameters.high, (count, len(parameters)))
        points = np.tile(fit.point, (count, 1))
        width = parameters.high - parameters.low
        for _ in range(_FIT_STEPS):
            misfits = np.nan_to_num(self._misfits(emulator, points), posinf=0, neginf=0)
            misfits = np.hstack([misfits - noise, (points - anchors) / scale])
            points -= _DAMPING * scale * (misfits @ inverse.T)
            # Points beyond a bound are mirrored back inside.
            points = parameters.high - np.abs((points - parameters.low) % (2 * width) - width)
        return points

    def explore(self, emulator: Emulator, rounds: int) -> None:
        """Move the walkers, with a new proposal in each round. `recent` holds the last round."""
        points = self.recent[-self._count :]
        with task("Exploring the posterior", rounds) as advance, serial_blas():
            density = self._log_posterior(emulator, points)
            for _ in range(rounds):
                proposal, visited = self._proposal(), []
                for _ in range(_STEPS_PER_ROUND):
                    new, log_ratio = proposal(points, self._random)
                    new_density = self._log_posterior(emulator, new)
                    threshold = density - self._random.exponential(size=len(points))
                    accept = new_density + log_ratio > threshold
                    points = np.where(accept[:, None], new, points)
                    density = np.where(accept, new_density, density)
                    visited.append(points)
                self.recent = np.concatenate(visited)
                advance(1)

    def sample(self, emulator: Emulator, least_samples: int) -> Chain:
        """A converged chain. One in which a walker lingered teaches the next its rare tail."""
        for _ in range(_MOST_CHAINS):
            chain = self._chain(emulator, least_samples)
            if chain.r_minus_1 < _LINGERING * chain.steps_per_sample / chain.steps:
                break
            self.recent = chain.samples
        return chain

    def _chain(self, emulator: Emulator, least_samples: int) -> Chain:
        """The proposal is held fixed."""
        # Each walker must run for that many independent samples anyway, so more would only cost.
        wanted = max(least_samples // _SAMPLES_PER_WALKER, 4 * self.recent.shape[1], 50)
        start = self.recent[-min(wanted, self._count) :]
        with task("Sampling the posterior"), serial_blas():
            return run_chain(
                lambda points: self._log_posterior(emulator, points),
                start,
                seed=self._seed,
                most_steps=_SLOWEST * max(_SAMPLES_PER_WALKER, least_samples // len(start)),
                least_samples=least_samples,
                proposal=self._proposal(),
            )

    def _proposal(self) -> Proposal:
        parameters = self.likelihood.parameters
        curved = [parameters.names.index(name) for name in _CURVED if name in parameters.names]
        order = curved + [index for index in range(len(parameters)) if index not in curved]
        return Proposal(self.recent, parameters.low, parameters.high, order, len(curved))

    def _misfits(self, emulator: Emulator, points: Floats) -> Floats:
        def of_batch(batch: Floats) -> Floats:
            # Far from its training points, the emulator can overflow.
            with np.errstate(all="ignore"):
                tables = emulator(self.likelihood.parameters.cosmologies(batch))
                return self.likelihood.misfits(batch, tables)

        batches = np.array_split(points, -(-len(points) // _BATCH))
        return np.concatenate(list(map_threads(of_batch, batches)))

    def _log_posterior(self, emulator: Emulator, points: Floats) -> Floats:
        parameters, density = self.likelihood.parameters, np.full(len(points), -np.inf)
        if (inside := ((points > parameters.low) & (points < parameters.high)).all(axis=1)).any():
            density[inside] = -np.sum(self._misfits(emulator, points[inside]) ** 2, axis=1) / 2
        return np.where(np.isnan(density), -np.inf, density)
