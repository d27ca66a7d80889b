"""The posteriors of one or two files, on a shared emulator that each run checks against CAMB."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.impact.bestfit import BestFit
from wtheta.impact.emulator import Emulator, Polynomials, from_coordinates, to_coordinates
from wtheta.impact.likelihood import Likelihood
from wtheta.impact.matter import matter_tables
from wtheta.impact.parameters import Parameters
from wtheta.impact.priors import COSMOLOGY
from wtheta.impact.walkers import Walkers
from wtheta.sampling import Chain

logger = logging.getLogger(__name__)

# The walkers' rounds on the emulator of each degree. The first only shows where to train the next.
_ROUNDS = {3: 8, 4: 4, 5: 2}
# The rms error in chi2. Half of it bounds the shift of any mean, in standard deviations.
_TOLERANCE, _USELESS = 0.2, 1.0
_CHECKS = 12
# Runs of CAMB for each term of the polynomial that needs them, and variants of each run.
_RUNS_PER_TERM, _VARIANTS = 1.6, 8
_FAST = np.isin(COSMOLOGY, ["a_s", "n_s"])


@dataclass(frozen=True, eq=False)
class Posterior:
    """Equally weighted samples of the free parameters, with sigma8 and s8.

    ranges: the free parameters' bounds.
    n_effective: the number of independent samples.
    emulator_errors: emulated minus exact chi2, at random samples.
    """

    samples: dict[str, Floats]
    minus_log_posterior: Floats
    ranges: dict[str, tuple[float, float]]
    n_effective: float
    r_minus_1: float
    emulator_errors: Floats

    @property
    def emulator_rms(self) -> float:
        return float(np.sqrt(np.mean(self.emulator_errors**2)))

    def mean(self, name: str) -> float:
        return float(self.samples[name].mean())

    def sigma(self, name: str) -> float:
        return float(self.samples[name].std())


def sample_posteriors(
    likelihoods: Sequence[Likelihood], fits: Sequence[BestFit], *, samples: int, seed: int
) -> list[Posterior]:
    """At least `samples` independent samples for each file. The files share one grid."""
    parameters, grid = likelihoods[0].parameters, likelihoods[0].grid
    random = np.random.default_rng(seed)
    crowds = [
        Walkers(likelihood, fit, _tangent(parameters, fit), seed)
        for likelihood, fit in zip(likelihoods, fits, strict=True)
    ]
    cosmologies, tables = np.empty((0, len(COSMOLOGY))), []
    for degree, rounds in _ROUNDS.items():
        visited = parameters.cosmologies(np.concatenate([crowd.recent for crowd in crowds]))
        new = _design(visited, cosmologies[::_VARIANTS], degree, random)
        cosmologies = np.concatenate([cosmologies, new])
        tables.append(matter_tables(grid, new))
        emulator = Emulator(cosmologies, np.concatenate(tables), degree, np.float32)
        for crowd in crowds:
            crowd.explore(emulator, rounds)
        if degree == min(_ROUNDS):
            continue
        posteriors = [
            _checked(crowd.likelihood, emulator, crowd.sample(emulator, samples), seed + degree)
            for crowd in crowds
        ]
        worst = max(each.emulator_rms for each in posteriors)
        if worst < _TOLERANCE:
            return posteriors
        logger.info("The emulator of degree %d is off by %.2f in chi2 (rms).", degree, worst)
    if not worst < _USELESS:
        raise InputError(
            f"The emulator is off by {worst:.2g} in chi2 over this posterior, too much for "
            "contours. Narrow the priors on the cosmology, or use --best-fit-only."
        )
    logger.warning("The posterior's means may be off by up to %.2f sigma.", worst / 2)
    return posteriors


def _tangent(parameters: Parameters, fit: BestFit) -> Emulator:
    """The linear part of the fit's last polynomial, which is the safer to extrapolate."""
    near = np.vstack([fit.point, fit.point + np.diag(1e-4 * parameters.scale)])
    cosmologies = parameters.cosmologies(near)
    return Emulator(cosmologies, fit.region.emulator(cosmologies), 1, np.float32)


def _design(visited: Floats, done: Floats, degree: int, random: np.random.Generator) -> Floats:
    """More cosmologies among those visited, in runs that differ only in a_s and n_s.

    Each run is where the runs so far, from those `done` on, leave the polynomial least certain.
    """
    candidates = np.unique(visited, axis=0)
    slow = np.where(_FAST, 1.0, np.concatenate([done, candidates]))
    known, offered = np.split(np.linalg.qr(Polynomials(slow, degree)(slow)).Q, [len(done)])
    information = known.T @ known + 1e-9 * np.eye(known.shape[1])
    chosen: list[np.intp] = []
    while not chosen or len(done) + len(chosen) < _RUNS_PER_TERM * len(information):
        chosen.append(np.argmax(np.sum(offered @ np.linalg.inv(information) * offered, axis=1)))
        information += np.outer(offered[chosen[-1]], offered[chosen[-1]])
    runs = to_coordinates(np.repeat(candidates[chosen], _VARIANTS, axis=0))
    a_s, n_s = np.flatnonzero(_FAST)
    runs[:, a_s] += random.uniform(-0.3, 0.3, len(runs))
    runs[:, n_s] = random.uniform(visited[:, n_s].min(), visited[:, n_s].max(), len(runs))
    return from_coordinates(runs)


def _checked(likelihood: Likelihood, emulator: Emulator, chain: Chain, seed: int) -> Posterior:
    parameters, points = likelihood.parameters, chain.samples
    tests = np.random.default_rng(seed).choice(points, _CHECKS, replace=False)
    emulated = likelihood.chi2(tests, emulator(parameters.cosmologies(tests)))
    parts = np.array_split(points, -(-len(points) // 256))
    derived = [likelihood.derived(part, emulator(parameters.cosmologies(part))) for part in parts]
    return Posterior(
        dict(zip(parameters.names, points.T, strict=True))
        | {name: np.concatenate([each[name] for each in derived]) for name in derived[0]},
        -chain.log_posterior,
        dict(zip(parameters.names, zip(parameters.low, parameters.high, strict=True), strict=True)),
        len(points) * max(1, int(chain.steps_per_sample / 2)) / chain.steps_per_sample,
        chain.r_minus_1,
        emulated - likelihood.chi2(tests, likelihood.exact_tables(tests)),
    )
