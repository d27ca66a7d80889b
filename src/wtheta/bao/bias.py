"""The linear bias of each redshift bin, from the amplitude of its w(theta)."""

import logging
from dataclasses import replace

import numpy as np
from numpy.polynomial import Polynomial

from wtheta.arrays import Bools, Floats
from wtheta.bao.selection import check_finite
from wtheta.covariance import gaussian_covariance, invert_covariance
from wtheta.errors import InputError
from wtheta.survey import DataVector
from wtheta.theory import Cosmology, Damping, build_templates

logger = logging.getLogger(__name__)

BIAS_RANGE_DEG = (0.5, 2.5)
MIN_BIAS, MAX_BIAS = 0.05, 20.0
_FIRST_GUESS, _TOLERANCE, _MAX_ITERATIONS = 1.5, 1e-3, 20


def bias_rows(vector: DataVector, range_deg: tuple[float, float]) -> Bools:
    """The auto-correlations inside a range, of which every tracer must have some."""
    is_auto = vector.pairs[:, 0] == vector.pairs[:, 1]
    rows = vector.inside(*range_deg) & is_auto
    if range_deg == BIAS_RANGE_DEG and is_auto.any() and vector.theta_deg.min() >= range_deg[1]:
        # A nearby sample's data start beyond the usual range, as its BAO peak lies further out.
        rows = is_auto & (vector.theta_deg <= np.quantile(vector.theta_deg[is_auto], 1 / 3))
        logger.info("The biases are fitted up to %.3g deg.", vector.theta_deg[rows].max())
    for index, tracer in enumerate(vector.tracers):
        if index not in vector.pairs[rows, 0]:
            raise InputError(
                f"{tracer.name} has no auto-correlation between {range_deg[0]:g} and "
                f"{range_deg[1]:g} deg, where the bias is fitted. Give a range that holds data "
                "below the BAO peak (--bias-range)."
            )
    return rows


def fit_biases(vector: DataVector, parts: Floats, rows: Bools) -> Floats:
    """Fit each tracer alone, with no broadband terms. `parts` is `Templates.parts()`.

    chi2 is a quartic in b, so its minimum is among the roots of a cubic.
    """
    biases = []
    for index, tracer in enumerate(vector.tracers):
        own = rows & (vector.pairs[:, 0] == index)
        square, first, second, constant = parts[own].T
        powers = np.column_stack([constant - vector.w[own], first + second, square])
        residuals = invert_covariance(vector.select(own)).whitener @ powers
        chi2 = Polynomial(np.sum([np.convolve(row, row) for row in residuals], axis=0))
        candidates = np.maximum(np.append(chi2.deriv().roots().real, MIN_BIAS), MIN_BIAS)
        biases.append(candidates[np.argmin(chi2(candidates))])
        if biases[-1] > MAX_BIAS:
            raise InputError(
                f"The amplitude of {tracer.name} needs a galaxy bias of {biases[-1]:.3g}. "
                "Check that the data are w itself, the unit of theta, and the n(z)."
            )
    return np.array(biases)


def attach_gaussian_covariance(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    damping: Damping = "auto",
    bias_range_deg: tuple[float, float] = BIAS_RANGE_DEG,
) -> DataVector:
    """The vector with fitted biases, and their Gaussian covariance for all of its rows."""
    used = vector.select(bias_rows(vector, bias_range_deg))
    check_finite(used)
    parts = build_templates(used, cosmology, damping=damping).parts()
    fitted = with_gaussian_covariance(used, cosmology, damping, parts, np.ones(len(used), bool))
    vector = replace(vector, tracers=fitted.tracers)
    return vector.with_covariance(
        "gaussian", gaussian_covariance(vector, cosmology, damping=damping)
    )


def with_gaussian_covariance(
    vector: DataVector, cosmology: Cosmology, damping: Damping, parts: Floats, rows: Bools
) -> DataVector:
    """Attach the Gaussian covariance of the biases that are fitted with that covariance."""
    biases = np.array([tracer.bias or _FIRST_GUESS for tracer in vector.tracers])
    for _ in range(_MAX_ITERATIONS):
        tracers = [replace(t, bias=b) for t, b in zip(vector.tracers, biases, strict=True)]
        term = gaussian_covariance(replace(vector, tracers=tracers), cosmology, damping=damping)
        vector = vector.with_covariance("gaussian", term)
        previous, biases = biases, fit_biases(vector, parts, rows)
        if np.abs(biases - previous).max() < _TOLERANCE:
            logger.info(
                "Using the Gaussian covariance of the fitted biases. It knows the area but not the "
                "mask, so errors can be too small: publish with a covariance from mocks."
            )
            return replace(vector, tracers=tracers)
        biases = previous + 0.8 * (biases - previous)
    raise InputError(
        "The biases and their Gaussian covariance do not settle, so the theory does not describe "
        "these data. Check the n(z), the density and --bias-range, or give a covariance (--cov)."
    )
