"""n(z) from each galaxy's redshift and error."""

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.survey.catalog import Catalog
from wtheta.survey.readings import sample
from wtheta.survey.tracer import RedshiftDistribution

_STEPS_PER_WIDTH, _MAX_STEPS, _MIN_STEP = 50, 8192, 1e-5
# Gaussians end at this many errors, and the result where this share of it lies beyond.
_REACH, _TAIL = 5, 1e-7
# Errors are rounded to levels this far apart in ln(1 + (error / step)^2).
_LEVEL_STEP = 0.1
_ROWS_AT_ONCE = 2**16


def stack_redshifts(catalog: Catalog) -> RedshiftDistribution:
    """The weighted sum of a Gaussian for each galaxy (Wagoner et al., Figure 1), over z >= 0.

    Galaxies are shared linearly among a grid of redshifts and errors, and each level of error is
    smoothed once. That is within 1e-3 of the peak of the direct sum where errors span ten steps.
    Without errors the result is a histogram of the redshifts.
    """
    if (z := catalog.redshift) is None:
        raise InputError(
            f"{catalog.name} has no redshifts to make n(z) from. Name their columns, as "
            "PATH,z=COLUMN,zerr=COLUMN, or give an n(z) file."
        )
    largest = 0.0 if catalog.redshift_error is None else float(catalog.redshift_error.max())
    least, high = float(z.min()), float(z.max()) + _REACH * largest
    low = min(max(least - _REACH * largest, 0), least)
    step = max(_width(sample(catalog)) / _STEPS_PER_WIDTH, (high - low) / _MAX_STEPS, _MIN_STEP)
    nodes = np.arange(int(low // step) - 1, int(high // step) + 3)
    levels = int(_level(np.array(largest / step))) + 2
    density = np.zeros(nodes.size)
    for level, masses in enumerate(_deposit(catalog, step, nodes[0], (levels, nodes.size))):
        if (held := np.flatnonzero(masses)).size:
            kernel = _gaussian(np.sqrt(np.expm1(level * _LEVEL_STEP)))
            smooth = np.convolve(masses[held[0] : held[-1] + 1], kernel)
            places = np.arange(smooth.size) + held[0] - kernel.size // 2
            inside = (places >= 0) & (places < nodes.size)
            density[places[inside]] += smooth[inside]
    nodes, density = nodes[nodes >= 0], density[nodes >= 0]
    first, last = np.searchsorted(np.cumsum(density), np.array([_TAIL, 1 - _TAIL]) * density.sum())
    kept = slice(max(first - 1, 0), last + 2)
    return RedshiftDistribution(nodes[kept] * step, density[kept])


def _width(few: Catalog) -> float:
    """The standard deviation of the core of n(z), which outliers do not move."""
    assert few.redshift is not None
    lower, upper = np.percentile(few.redshift, [25, 75])
    error = 0 if few.redshift_error is None else np.median(few.redshift_error)
    return float(np.hypot((upper - lower) / 1.35, error))


def _level(error_in_steps: Floats) -> Floats:
    return np.log1p(np.square(error_in_steps)) / _LEVEL_STEP


def _deposit(catalog: Catalog, step: float, first: int, shape: tuple[int, int]) -> Floats:
    """The weight at each level of error and each redshift (first + i) * step."""
    assert catalog.redshift is not None
    masses = np.zeros(shape[0] * shape[1])
    for start in range(0, len(catalog), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        place = catalog.redshift[rows] / step - first
        errors = catalog.redshift_error
        level = np.zeros_like(place) if errors is None else _level(errors[rows] / step)
        node, below = place.astype(np.int64), level.astype(np.int64)
        weights = 1.0 if catalog.weights is None else catalog.weights[rows]
        above = (level - below) * weights
        cell, onward = below * shape[1] + node, place - node
        for offset, share in ((0, weights - above), (shape[1], above)):
            moved = share * onward
            np.add.at(masses[offset:], cell, share - moved)
            np.add.at(masses[offset + 1 :], cell, moved)
    return masses.reshape(shape)


def _gaussian(sigma: float) -> Floats:
    reach = int(np.ceil(_REACH * sigma))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (sigma or 1)) ** 2)
    return kernel / kernel.sum()
