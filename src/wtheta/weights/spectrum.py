"""Fitting the pixel covariance to the band powers of the least-squares residual.

The fitted maps hide the largest modes, so their power is extrapolated, and the prior decides how.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from wtheta.arrays import Floats
from wtheta.weights.covariance import PixelCovariance
from wtheta.weights.design import pixel_window_squared
from wtheta.weights.prepared import PreparedMaps

# The widths of the priors on ln(shot noise / Poisson) and on the amplitude of ln C_l.
_SHOT_WIDTH, _AMPLITUDE_WIDTH = 0.3, 5.0


@dataclass(frozen=True, eq=False)
class SpectrumPrior:
    """C_l is `shape` times the exponential of a quadratic in the logarithm of `scale`.

    `mean` and `width` are the Gaussian priors on its slope and curvature, and on any further
    parameters of `scale`, which takes l and then those.
    """

    scale: Callable[..., Floats]
    mean: tuple[float, ...]
    width: tuple[float, ...]
    shape: Floats | None = None


# For errors, which must not be too small: the power goes on rising to the largest scales.
CAUTIOUS = SpectrumPrior(lambda ell: ell + 2, (-1.2, 0), (1, 0.3))
# For expected values: galaxy spectra level off below l = 15 to 60, from z = 0.2 to 1.
TYPICAL = SpectrumPrior(
    lambda ell, knee: np.hypot(ell, np.exp(knee)), (-1.3, 0, np.log(30)), (0.5, 0.1, 0.7)
)


def prior_like(spectrum: Floats) -> SpectrumPrior:
    """A theory's shape on the largest scales. The data set its amplitude, and bend it beyond."""
    return SpectrumPrior(lambda ell: np.hypot(ell, 50), (0, 0), (0.3, 0.1), spectrum)


def fit_covariance(
    prepared: PreparedMaps, overdensity: Floats, poisson: float, prior: SpectrumPrior = CAUTIOUS
) -> PixelCovariance:
    """Fit shot noise and a smooth spectrum. Each band power is a scaled chi-squared variable.

    `poisson` is the Poisson variance of a whole pixel.
    """
    design, bands = prepared.design, prepared.bands
    # A map of expected counts has no noise at all; the floor keeps its errors finite.
    observed = np.maximum(bands.measure(overdensity), 1e-12 * poisson * bands.shot)
    level = float(observed.sum() / bands.shot.sum())
    # Counts in other units than galaxies can have less than Poisson noise.
    poisson = min(poisson, level)
    ell, pivot = np.arange(design.lmax + 1.0), design.lmax / 4
    shape = level * design.pixel_area_sr * pixel_window_squared(design.footprint.nside, design.lmax)
    if prior.shape is not None:
        shape *= prior.shape[: ell.size] / prior.shape[round(pivot)]
    mean = np.array([0, 0, *prior.mean], float)
    width = np.array([_SHOT_WIDTH, _AMPLITUDE_WIDTH, *prior.width])

    def model(parameters: Floats) -> PixelCovariance:
        shot, amplitude, slope, curvature, *further = parameters
        x = np.log(prior.scale(ell, *further) / prior.scale(pivot, *further))
        spectrum = shape * np.exp(np.clip(amplitude + slope * x + curvature * x**2, -40, 40))
        return PixelCovariance(design, poisson * np.exp(shot), 0, spectrum).flattened(design.lmax)

    def deviance(parameters: Floats) -> Floats:
        trial = model(parameters)
        powers = bands.signal @ trial.spectrum + bands.shot * trial.shot + bands.white * trial.white
        log_ratio = np.log(observed / np.maximum(powers, 1e-12 * observed))
        misfit = np.sign(log_ratio) * np.sqrt(bands.modes * (np.expm1(log_ratio) - log_ratio))
        return np.concatenate([misfit, (parameters - mean) / width])

    return model(least_squares(deviance, mean, max_nfev=200).x)
