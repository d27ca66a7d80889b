"""The covariance of the pixels' overdensities (Eq. 12), in a form that is positive definite."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from wtheta.arrays import Complexes, Floats
from wtheta.progress import task
from wtheta.threads import map_threads, serial_blas, single_threaded
from wtheta.weights.design import Design

# An inexact solution costs a fit precision in second order only, and never biases it or its error.
_TOLERANCE, _PRECISE_TOLERANCE, _MOST_ITERATIONS = 1e-2, 1e-4, 100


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

    @property
    def clustering(self) -> Floats:
        """The spectrum of all but the shot noise."""
        return self.spectrum + self.white * self.design.pixel_area_sr

    def flattened(self, ell: int) -> PixelCovariance:
        """The same covariance with a flat spectrum from `ell` on, held in the diagonal."""
        floor = self.spectrum[ell]
        spectrum = np.maximum(self.spectrum - floor, 0)
        spectrum[ell:] = 0
        white = self.white + floor / self.design.pixel_area_sr
        return replace(self, white=white, spectrum=spectrum)

    def between(self, fields: Floats, alm: Complexes) -> Floats:
        """The covariance of the sums of the overdensity times each field, given their harmonics."""
        return self.across(fields, alm, fields, alm)

    def across(self, left: Floats, left_alm: Complexes, right: Floats, alm: Complexes) -> Floats:
        """The same between two sets of fields."""
        return (left * self.diagonal) @ right.T + self.design.products(left_alm, alm, self.spectrum)

    def solve(self, fields: Floats, *, precise: bool = False) -> Floats:
        """The inverse covariance times each field, by conjugate gradients."""
        design, diagonal, noise = self.design, self.diagonal, self.noise_spectrum
        # The inverse on a uniform sphere. The margin covers the error of HEALPix's quadrature.
        wiener = 0.99 * design.pixel_area_sr * self.spectrum / (self.spectrum + noise)
        signal, smooth = design.convolution(self.spectrum), design.convolution(wiener)
        root = np.sqrt(diagonal)
        shape = (root.size, root.size)
        matrix = LinearOperator(shape, lambda x: x + signal(x / root) / root, dtype=float)
        guess = LinearOperator(shape, lambda x: x - smooth(x), dtype=float)
        solutions, tolerance = np.empty_like(fields), _PRECISE_TOLERANCE if precise else _TOLERANCE

        @single_threaded()
        def solve_one(field: Floats) -> Floats:
            return cg(matrix, field / root, rtol=tolerance, maxiter=_MOST_ITERATIONS, M=guess)[0]

        with task("Solving for the second pass", len(fields)) as advance, serial_blas():
            for row, solution in enumerate(map_threads(solve_one, fields)):
                solutions[row] = solution
                advance(1)
        return solutions / root
