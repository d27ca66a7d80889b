"""The covariance of the pixels' overdensities (Eq. 12), in a form that is positive definite."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.sparse.linalg import LinearOperator, cg

from wtheta.arrays import Complexes, Floats
from wtheta.progress import task
from wtheta.weights.bands import BandPowers
from wtheta.weights.design import Design, pixel_window_squared

# Gaussian priors on ln(shot noise / Poisson), and on the amplitude, slope and curvature of ln C_l
# in ln(l + offset). They matter only where few modes constrain the fit.
_PRIOR_MEAN = np.array([0.0, 0.0, -1.2, 0.0])
_PRIOR_WIDTH = np.array([0.3, 5.0, 1.0, 0.3])
# The fit hides the largest modes, so their power is extrapolated. A larger offset would flatten it
# there, and make the errors of smooth maps too small.
_ELL_OFFSET = 2
# An inexact solution costs a fit precision in second order only, and never biases it or its error.
_TOLERANCE, _MOST_ITERATIONS = 1e-2, 100


@dataclass(frozen=True, eq=False)
class PixelCovariance:
    """A variance of shot / f + white in each pixel of coverage f, plus a field of `spectrum`.

    `spectrum` includes the pixel window. `white` is the clustering beyond the last multipole.
    """

    design: Design
    shot: float
    white: float
    spectrum: Floats

    @property
    def diagonal(self) -> Floats:
        return self.shot / self.design.coverage + self.white

    @property
    def noise_spectrum(self) -> float:
        """The diagonal as a flat spectrum, for a typical pixel."""
        typical = np.average(1 / self.diagonal, weights=self.design.coverage)
        return float(self.design.pixel_area_sr / typical)

    def flattened(self, ell: int) -> "PixelCovariance":
        """The same covariance with a flat spectrum from `ell` on, held in the diagonal."""
        floor = self.spectrum[ell]
        spectrum = np.maximum(self.spectrum - floor, 0)
        spectrum[ell:] = 0
        white = self.white + floor / self.design.pixel_area_sr
        return replace(self, white=white, spectrum=spectrum)

    def between(self, fields: Floats, alm: Complexes) -> Floats:
        """The covariance of the sums of the overdensity times each field, given their harmonics."""
        return (fields * self.diagonal) @ fields.T + self.design.products(alm, alm, self.spectrum)

    def solve(self, fields: Floats) -> Floats:
        """The inverse covariance times each field, by conjugate gradients."""
        design, diagonal, noise = self.design, self.diagonal, self.noise_spectrum
        # The inverse on a uniform sphere. The margin covers the error of HEALPix's quadrature.
        wiener = 0.99 * design.pixel_area_sr * self.spectrum / (self.spectrum + noise)
        signal, smooth = design.convolution(self.spectrum), design.convolution(wiener)
        root = np.sqrt(diagonal)
        shape = (root.size, root.size)
        matrix = LinearOperator(shape, lambda x: x + signal(x / root) / root, dtype=float)
        guess = LinearOperator(shape, lambda x: x - smooth(x), dtype=float)
        solutions = np.empty_like(fields)
        with task("Solving for the second pass", len(fields)) as advance:
            for row, field in enumerate(fields / root):
                solutions[row], _ = cg(
                    matrix, field, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS, M=guess
                )
                advance(1)
        return solutions / root


def fit_covariance(
    design: Design, bands: BandPowers, overdensity: Floats, poisson: float
) -> PixelCovariance:
    """Fit shot noise and a smooth spectrum to the band powers of the least-squares residual.

    `poisson` is the Poisson variance of a whole pixel. Each band power is taken as a scaled
    chi-squared variable.
    """
    # A map of expected counts has no noise at all; the floor keeps its errors finite.
    observed = np.maximum(bands.measure(overdensity), 1e-12 * poisson * bands.shot)
    level = float(observed.sum() / bands.shot.sum())
    # Counts in other units than galaxies can have less than Poisson noise.
    poisson = min(poisson, level)
    x = np.log((np.arange(design.lmax + 1) + _ELL_OFFSET) / (design.lmax / 4 + _ELL_OFFSET))
    powers = np.array([np.ones_like(x), x, x**2])
    shape = level * design.pixel_area_sr * pixel_window_squared(design.footprint.nside, design.lmax)

    def model(parameters: Floats) -> PixelCovariance:
        spectrum = shape * np.exp(np.clip(parameters[1:] @ powers, -40, 40))
        shot = poisson * np.exp(parameters[0])
        return PixelCovariance(design, shot, 0, spectrum).flattened(design.lmax)

    def deviance(parameters: Floats) -> Floats:
        trial = model(parameters)
        mean = bands.signal @ trial.spectrum + bands.shot * trial.shot + bands.white * trial.white
        log_ratio = np.log(observed / np.maximum(mean, 1e-12 * observed))
        misfit = np.sign(log_ratio) * np.sqrt(bands.modes * (np.expm1(log_ratio) - log_ratio))
        return np.concatenate([misfit, (parameters - _PRIOR_MEAN) / _PRIOR_WIDTH])

    return model(least_squares(deviance, _PRIOR_MEAN, max_nfev=200).x)
