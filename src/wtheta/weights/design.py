"""The templates of a fit, and the transforms on its pixels."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from wtheta.arrays import Complexes, Floats
from wtheta.sphere.harmonics import PixelTransform, alm_degrees
from wtheta.sphere.pixels import pixel_area_sr
from wtheta.survey import Footprint


def pixel_window_squared(nside: int, lmax: int) -> Floats:
    """The Gaussian with a square pixel's second moment: a shape for fits, good to about 10%."""
    ell = np.arange(lmax + 1.0)
    return np.exp(-ell * (ell + 1) * pixel_area_sr(nside) / 12)


class Design:
    """A constant and the eigenmaps, made orthonormal under the coverage f.

    `templates` has shape (1 + n_modes, n_pixels), and `alm` holds the harmonics of f times each.
    `to_modes` turns the templates' coefficients into the eigenmaps', and `to_maps` into those of
    the standardised maps, whose own resolutions are `map_nsides`.
    """

    def __init__(
        self, coarse: Footprint, modes: Floats, rotation: Floats, map_nsides: Sequence[int]
    ) -> None:
        self.footprint = coarse
        self.coverage = coarse.fraction
        self.pixel_area_sr = pixel_area_sr(coarse.nside)
        self.lmax = 3 * coarse.nside - 1
        self.degrees = alm_degrees(self.lmax)
        self._transform = PixelTransform(coarse.nside, coarse.pixels, self.lmax)

        root = np.sqrt(self.coverage)
        basis, triangle = np.linalg.qr((np.vstack([np.ones(len(coarse)), modes]) * root).T)
        self.templates = np.ascontiguousarray(basis.T) / root
        self.to_modes = solve_triangular(triangle, np.eye(len(triangle)))[1:]
        self.to_maps = rotation @ self.to_modes
        self.map_nsides = tuple(map_nsides)
        self.alm = self.harmonics(self.templates * self.coverage)

    def harmonics(self, fields: Floats) -> Complexes:
        """The sum over pixels of each field times conj(Y_lm), in single precision."""
        return np.array([self._transform.adjoint(field) for field in fields.astype(np.float32)])

    def filtered(self, alm: Complexes, factor: Floats) -> Floats:
        """The fields on the pixels whose harmonics are `alm` times a function of l."""
        each = factor.astype(np.float32)[self.degrees]
        return np.array([self._transform.synthesise(row * each) for row in alm], dtype=np.float64)

    def products(self, left: Complexes, right: Complexes, factor: Floats) -> Floats:
        """The sum over l and all m of factor_l conj(left_lm) right_lm, for each pair of fields."""
        each = factor.astype(np.float32)[self.degrees]
        each[self.lmax + 1 :] *= 2
        return ((left * each).view(np.float32) @ right.view(np.float32).T).astype(np.float64)

    def residual(self, field: Floats) -> Floats:
        """What the coverage-weighted least-squares fit leaves of a field."""
        return field - (self.templates @ (self.coverage * field)) @ self.templates
