"""Band powers of the least-squares residual, and their exact mean for any pixel covariance.

With F the coverage, S the templates and P = 1 - S S'F the projection that leaves the residual, a
band power is the quadratic form of K = F Y Y'F over the band's harmonics Y. Its mean for a
covariance C is tr(K P C P') = tr(K C) - 2 tr(S'K C F S) + tr(S'K S S'F C F S). The last two terms
are the power that fitting the maps removes.
"""

import numpy as np

from wtheta.arrays import Complexes, Floats, Ints
from wtheta.progress import task
from wtheta.sphere.harmonics import PixelTransform, cross_spectrum
from wtheta.sphere.legendre import LegendreGrid
from wtheta.weights.design import Design

_FEWEST_MODES = 6
_BAND_RATIO = 1.5


class BandPowers:
    """The mean of `measure` is ``signal @ C_l + shot * a + white * b``.

    That is for the covariance of a field with spectrum C_l at the pixels' centres, plus a
    variance of a / f + b in each pixel. `modes` counts each band's independent modes.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        coverage, lmax = design.coverage, design.lmax
        sky = design.pixel_area_sr / (4 * np.pi) * np.sum(coverage**2) ** 2 / np.sum(coverage**4)
        edges = _band_edges(lmax, float(sky))
        ell = np.arange(lmax + 1)
        self._members = 1.0 * ((edges[:-1, None] <= ell) & (ell < edges[1:, None]))
        multiplicity = self._members @ (2 * ell + 1)

        diagonals = np.array([1 / coverage, np.ones_like(coverage)])
        whole = np.outer(multiplicity / (4 * np.pi), diagonals @ coverage**2)
        self.signal = _mask_coupling(design, self._members)
        noise = whole.copy()
        with task("Modelling the residual's band powers", len(self._members)) as advance:
            for band, members in enumerate(self._members):
                change = self._projection(members)
                noise[band] += diagonals @ np.sum(change * design.templates * coverage, axis=0)
                self.signal[band] += _power(design.harmonics(change), design.alm, lmax)
                advance(1)
        self.shot, self.white = noise.T
        self.modes = sky * multiplicity * self.white / whole[:, 1]

    def _projection(self, members: Floats) -> Floats:
        """F S (S'K S) - 2 K S, whose product with C F S is the change in one band's mean."""
        design = self._design
        fitted = design.products(design.alm, design.alm, members) @ design.templates
        return design.coverage * (fitted - 2 * design.filtered(design.alm, members))

    def measure(self, field: Floats) -> Floats:
        """The band powers of what least squares leaves of a field."""
        design = self._design
        alm = design.harmonics((design.coverage * design.residual(field))[None])
        return self._members @ _power(alm, alm, design.lmax)


def _power(left: Complexes, right: Complexes, lmax: int) -> Floats:
    """The sum over fields and over m of conj(left_lm) right_lm."""
    spectra = [cross_spectrum(a, b, lmax) for a, b in zip(left, right, strict=True)]
    return np.sum(spectra, axis=0) * (2 * np.arange(lmax + 1) + 1)


def _band_edges(lmax: int, sky: float) -> Ints:
    """Logarithmic bands, widened at low l until each holds a few modes."""
    edges = [lmax + 1]
    while sky * (edge := int(edges[-1] / _BAND_RATIO)) ** 2 >= _FEWEST_MODES and edge > 1:
        edges.append(edge)
    return np.array([0, *reversed(edges)])


def _mask_coupling(design: Design, members: Floats) -> Floats:
    """tr(K C) per unit C_l: a sum over pixel pairs, done by Gauss-Legendre quadrature."""
    lmax, footprint = design.lmax, design.footprint
    grid = LegendreGrid(2 * lmax)
    mask = PixelTransform(footprint.nside, footprint.pixels, 2 * lmax).adjoint(design.coverage)
    pairs = grid.correlation(cross_spectrum(mask, mask, 2 * lmax))
    rows = [grid.spectrum(pairs * grid.correlation(band))[: lmax + 1] for band in members]
    return np.array(rows) * (2 * np.arange(lmax + 1) + 1)
