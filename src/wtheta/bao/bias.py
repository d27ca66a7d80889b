"""The linear bias of each redshift bin, from the amplitude of its w(theta)."""

import logging
from dataclasses import replace

import numpy as np

from wtheta.arrays import Bools, Floats
from wtheta.bao.selection import bias_rows, check_finite
from wtheta.covariance import gaussian_covariance, invert_covariance
from wtheta.errors import InputError
from wtheta.survey import DataVector
from wtheta.theory import Cosmology, Damping, build_templates

logger = logging.getLogger(__name__)

MIN_BIAS, MAX_BIAS = 0.05, 20.0
_FIRST_GUESS, _TOLERANCE, _MAX_ITERATIONS = 1.5, 1e-3, 20


def fit_biases(vector: DataVector, parts: Floats, rows: Bools, samples: Floats) -> Floats:
    """Fit each tracer alone, with no broadband terms, for each row of `samples`.

    `vector` gives their layout and covariance, and `parts` is `Templates.parts()`.
    """
    biases = np.empty((len(samples), len(vector.tracers)))
    for index, tracer in enumerate(vector.tracers):
        own = rows & (vector.pairs[:, 0] == index)
        whitener = invert_covariance(vector.select(own)).whitener
        biases[:, index], _ = best_bias(parts[own], samples[:, own], whitener)
        if (largest := biases[:, index].max()) > MAX_BIAS:
            raise InputError(
                f"The amplitude of {tracer.name} needs a galaxy bias of {largest:.3g}. "
                "Check that the data are w itself, the unit of theta, and the n(z)."
            )
    return biases


def best_bias(parts: Floats, samples: Floats, whitener: Floats) -> tuple[Floats, Floats]:
    """The bias and chi2 of one auto-correlation, for each row of `samples`.

    chi2 is a quartic in b, so its minimum is among the roots of a cubic.
    """
    square, first, second, constant = (whitener @ parts).T
    linear, rest = first + second, constant - samples @ whitener.T
    slope = np.broadcast_arrays(
        3 * square @ linear, linear @ linear + 2 * rest @ square, rest @ linear
    )
    companion = np.tile(np.eye(3, k=-1), (len(samples), 1, 1))
    companion[:, 0] = np.transpose(slope) / (-2 * square @ square)
    roots = np.maximum(np.linalg.eigvals(companion).real, MIN_BIAS)[..., None]
    chi2 = np.sum((roots**2 * square + roots * linear + rest[:, None]) ** 2, axis=2)
    return roots[np.arange(len(samples)), chi2.argmin(axis=1), 0], chi2.min(axis=1)


def with_biases(vector: DataVector, biases: Floats) -> DataVector:
    pairs = zip(vector.tracers, biases.tolist(), strict=True)
    return replace(vector, tracers=[replace(tracer, bias=bias) for tracer, bias in pairs])


def attach_gaussian_covariance(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    damping: Damping = "auto",
    bias_range_deg: tuple[float, float] | None = None,
) -> DataVector:
    """The vector with fitted biases, and their Gaussian covariance for all of its rows."""
    used = vector.select(bias_rows(vector, bias_range_deg))
    check_finite(used, used.w[None])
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
        vector = with_biases(vector, biases)
        term = gaussian_covariance(vector, cosmology, damping=damping)
        vector = vector.with_covariance("gaussian", term)
        previous, (biases,) = biases, fit_biases(vector, parts, rows, vector.w[None])
        if np.abs(biases - previous).max() < _TOLERANCE:
            _say_what_it_knows(vector)
            return vector
        biases = previous + 0.8 * (biases - previous)
    raise InputError(
        "The biases and their Gaussian covariance do not settle, so the theory does not describe "
        "these data. Check the n(z), the density and --bias-range, or give a covariance (--cov)."
    )


def _say_what_it_knows(vector: DataVector) -> None:
    if unclustered := [tracer.name for tracer in vector.tracers if tracer.bias == MIN_BIAS]:
        logger.warning(
            "%s: no clustering is found where the bias is fitted, so the Gaussian covariance is "
            "shot noise alone, and too small if there is any. Give the bias, or another range.",
            ", ".join(unclustered),
        )
    if vector.geometry is None:
        logger.warning(
            "Using the Gaussian covariance of the fitted biases. It knows the area but not the "
            "mask, so errors can be too small: give the mask (--mask), or a covariance (--cov)."
        )
    else:
        logger.info("Using the Gaussian covariance of the mask and the fitted biases.")
