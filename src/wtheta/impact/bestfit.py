"""The posterior's maximum, with few runs of CAMB.

Each round fits every parameter to a local polynomial of CAMB's tables: linear while the fit still
travels, and quadratic at the end. Its wide steps also smooth over CAMB's numerical noise.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import least_squares

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.impact.emulator import Emulator, from_coordinates, to_coordinates
from wtheta.impact.likelihood import Likelihood
from wtheta.impact.matter import matter_tables
from wtheta.impact.parameters import Parameters
from wtheta.impact.priors import COSMOLOGY
from wtheta.progress import task

_START = {"omega_m": 0.3, "a_s": 2.1e-9, "omega_b": 0.048, "h": 0.7, "n_s": 0.97, "m_nu_ev": 0.06}
_START_BIAS = 1.5
# One step of each parameter of `COSMOLOGY`, in the emulator's coordinates.
_STEP = np.array([0.05, 0.12, 0.12, 0.05, 0.03, 0.1])
# In steps: how far the first linear model is trusted, and a quadratic one.
_FIRST_REACH, _LAST_REACH = 6.0, 1.5
# In chi2, between the quadratic and CAMB. It is a few times CAMB's noise.
_TOLERANCE = 0.1
_MOST_ROUNDS = 15


@dataclass(frozen=True, eq=False)
class Region:
    """A point, a polynomial about its cosmology, and for how many steps that is trusted."""

    centre: Floats
    emulator: Emulator
    reach: float


@dataclass(frozen=True, eq=False)
class BestFit:
    """`values` holds every parameter, with sigma8 and s8. `chi2` is exact, and of the data alone.

    `chi2_priors` is the Gaussian priors' term. `at_bounds` names the parameters on a prior's edge.
    """

    values: dict[str, float]
    chi2: float
    chi2_priors: float
    at_bounds: list[str]
    point: Floats
    model: Floats
    region: Region


def find_best_fit(likelihood: Likelihood, start: Region | None = None) -> BestFit:
    """Maximise the posterior. From another fit's `region`, equal data give exactly that fit."""
    with task("Finding the best fit") as advance:
        region = start or _region(likelihood, _approach(likelihood), 2, _LAST_REACH)
        for _ in range(_MOST_ROUNDS):
            point = _solve(likelihood, region)
            steps = _steps_between(likelihood.parameters, point, region.centre)
            if steps < 0.99 * region.reach:
                fit = _result(likelihood, point, region)
                guess = np.sum(_misfits(likelihood, region.emulator, point[None]) ** 2)
                if steps < 0.5 or abs(fit.chi2 + fit.chi2_priors - guess) < _TOLERANCE:
                    return fit
            elif region is start:
                point = _approach(likelihood, point)
            region = _region(likelihood, point, 2, _LAST_REACH)
            advance(1)
    raise InputError(
        f"The fit to {likelihood.joint.name} has not converged in {_MOST_ROUNDS} rounds. Check "
        "the unit of its angles, and the priors."
    )


def jacobian(likelihood: Likelihood, emulator: Emulator, point: Floats) -> Floats:
    """The derivatives of `Likelihood.misfits`, in units of the priors' scales."""
    steps = np.diag(1e-6 * likelihood.parameters.scale)
    misfits = _misfits(likelihood, emulator, np.vstack([point, point + steps]))
    return (misfits[1:] - misfits[0]).T / 1e-6


def _misfits(likelihood: Likelihood, emulator: Emulator, points: Floats) -> Floats:
    return likelihood.misfits(points, emulator(likelihood.parameters.cosmologies(points)))


def _approach(likelihood: Likelihood, point: Floats | None = None) -> Floats:
    """Follow linear models, each trusted less, until a quadratic one can take over."""
    parameters, reach = likelihood.parameters, _FIRST_REACH
    if point is None:
        usual = [_START.get(name, _START_BIAS * name.endswith("bias")) for name in parameters.names]
        point = np.where(np.isfinite(parameters.sigma), parameters.mean, usual)
        point = np.clip(point, parameters.low, parameters.high)
    while reach > _LAST_REACH:
        centre, point = point, _solve(likelihood, _region(likelihood, point, 1, reach))
        if _steps_between(parameters, point, centre) < _LAST_REACH:
            break
        reach *= 0.8
    return point


def _steps_between(parameters: Parameters, point: Floats, other: Floats) -> float:
    first, second = to_coordinates(parameters.cosmologies(np.array([point, other])))
    return float(np.max(np.abs(first - second) / _STEP))


def _region(likelihood: Likelihood, centre: Floats, degree: int, reach: float) -> Region:
    """Run CAMB on the fewest cosmologies that fix a polynomial of degree 1 or 2."""
    parameters = likelihood.parameters
    steps = np.diag(_STEP)[parameters.is_free[: len(COSMOLOGY)]]
    origin = to_coordinates(parameters.cosmologies(centre[None]))[0]
    offsets = [0 * origin, *(steps / 4)]
    if degree == 2:
        offsets = [0 * origin, *steps, *-steps, *map(sum, combinations(steps, 2))]
        # The last parameter is the neutrino mass, which cannot step below zero.
        origin[-1] = max(origin[-1], steps[-1, -1])
    cosmologies = from_coordinates(origin + np.array(offsets))
    tables = matter_tables(likelihood.grid, cosmologies)
    return Region(centre, Emulator(cosmologies, tables, degree), reach)


def _solve(likelihood: Likelihood, region: Region) -> Floats:
    """The best point in a region."""
    parameters, centre = likelihood.parameters, region.centre
    bounds, scale = np.array([parameters.low, parameters.high]), parameters.scale
    origin = to_coordinates(parameters.cosmologies(centre[None]))
    box = from_coordinates(origin + region.reach * np.outer([-1, 1], _STEP))
    box = box[:, parameters.is_free[: len(COSMOLOGY)]]
    bounds[:, : box.shape[1]] = np.clip(box, *bounds[:, : box.shape[1]])
    starts = np.tile(centre, (3 if "ia_slope" in parameters.names else 1, 1))
    if len(starts) > 1:
        # A weak alignment can have a minimum towards each end of its slope's range.
        slope = parameters.names.index("ia_slope")
        starts[1:, slope] += 0.8 * (bounds[:, slope] - centre[slope])
    fits = [
        least_squares(
            lambda x: _misfits(likelihood, region.emulator, centre + scale * x[None])[0],
            (np.clip(start, *bounds) - centre) / scale,
            lambda x: jacobian(likelihood, region.emulator, centre + scale * x),
            bounds=(bounds - centre) / scale,
            ftol=1e-12,
            max_nfev=100,
        )
        for start in starts
    ]
    return np.clip(centre + scale * min(fits, key=lambda fit: fit.cost).x, *bounds)


def _result(likelihood: Likelihood, point: Floats, region: Region) -> BestFit:
    parameters, points = likelihood.parameters, point[None]
    tables = likelihood.exact_tables(points)
    every = zip(parameters.priors, parameters.complete(points)[0].tolist(), strict=True)
    values = {name: value for name, value in every if name not in parameters.unused}
    values |= {name: float(each[0]) for name, each in likelihood.derived(points, tables).items()}
    room = np.minimum(point - parameters.low, parameters.high - point) / parameters.scale
    return BestFit(
        values,
        float(likelihood.chi2(points, tables)[0]),
        float(np.sum(parameters.pulls(point) ** 2)),
        [name for name, each in zip(parameters.names, room, strict=True) if each < 1e-3],
        point,
        likelihood.model(points, tables)[0],
        region,
    )
