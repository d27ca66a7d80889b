"""The templates of a fit, and the transforms on its pixels."""

from collections.abc import Callable, Sequence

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
    the standardised maps, whose own resolutions are `map_nsides` and whose sums of f times their
    squares are `map_squares`.
    """

    def __init__(
        self, coarse: Footprint, modes: Floats, rotation: Floats, map_nsides: Sequence[int]
    ) -> None:
        self.footprint = coarse
        self.coverage = coarse.fraction
        self.pixel_area_sr = pixel_area_sr(coarse.nside)
        self.lmax = 3 * coarse.nside - 1
        self.degrees = alm_degrees(self.lmax)
        self._transforms: dict[int, PixelTransform] = {}

        root = np.sqrt(self.coverage)
        basis, triangle = np.linalg.qr((np.vstack([np.ones(len(coarse)), modes]) * root).T)
        self.templates = np.ascontiguousarray(basis.T) / root
        self.to_modes = solve_triangular(triangle, np.eye(len(triangle)))[1:]
        self.to_maps = rotation @ self.to_modes
        self.map_squares = (rotation @ modes) ** 2 @ self.coverage
        self.map_nsides = tuple(map_nsides)
        self.alm = self.harmonics(self.templates * self.coverage)

    def harmonics(self, fields: Floats) -> Complexes:
        """The sum over pixels of each field times conj(Y_lm), in single precision."""
        transform = self._transform(self.lmax)
        return np.array([transform.adjoint(field) for field in fields.astype(np.float32)])

    def filtered(self, alm: Complexes, factor: Floats) -> Floats:
        """The fields on the pixels whose harmonics are `alm` times a function of l."""
        transform, each = self._filter(factor)
        used = self.degrees <= transform.lmax
        return np.array([transform.synthesise(row[used] * each) for row in alm], dtype=np.float64)

    def convolution(self, factor: Floats) -> Callable[[Floats], Floats]:
        """`harmonics` and then `filtered`, as a function of one field."""
        transform, each = self._filter(factor)
        return lambda field: transform.synthesise(
            each * transform.adjoint(field.astype(each.dtype))
        )

    def _filter(self, factor: Floats) -> tuple[PixelTransform, Floats]:
        """The cheapest transform that holds a function of l, and its value at each coefficient."""
        transform = self._transform(int(np.flatnonzero(factor).max(initial=0)))
        return transform, factor.astype(np.float32)[alm_degrees(transform.lmax)]

    def _transform(self, needed: int) -> PixelTransform:
        # The cost goes as lmax squared. Rounding up keeps the transforms few.
        step = max(1, self.footprint.nside // 2)
        lmax = (needed // step + 1) * step - 1
        if lmax not in self._transforms:
            self._transforms[lmax] = PixelTransform(
                self.footprint.nside, self.footprint.pixels, lmax
            )
        return self._transforms[lmax]

    def products(self, left: Complexes, right: Complexes, factor: Floats) -> Floats:
        """The sum over l and all m of factor_l conj(left_lm) right_lm, for each pair of fields."""
        each = factor.astype(np.float32)[self.degrees]
        each[self.lmax + 1 :] *= 2
        return ((left * each).view(np.float32) @ right.view(np.float32).T).astype(np.float64)

    def residual(self, field: Floats) -> Floats:
        """What the coverage-weighted least-squares fit leaves of a field."""
        return field - (self.templates @ (self.coverage * field)) @ self.templates
