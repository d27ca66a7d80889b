"""w(theta), as the Legendre sum of the angular spectra (Chan et al., Eqs. 1-5 and 7)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import erfc, legendre_p_all

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.survey import DataVector
from wtheta.theory.cosmology import Cosmology
from wtheta.theory.damping import Damping
from wtheta.theory.spectra import biases, distributions, spectrum_parts
from wtheta.threads import serial_blas

MIN_THETA_DEG = 0.002
_LN_THETA_STEP = 0.02
_ANGLES_AT_ONCE = 8
_NODES_PER_BIN = 12
_ROUNDING = 1e-9
# The sum is tapered to zero at this l theta, and never before it has passed the wiggles.
_L_THETA, _MIN_LMAX = 80, 8000


@dataclass(frozen=True, eq=False)
class Templates:
    """The theory of a data vector's rows, for any biases and dilations.

    A row is the mean over its bin's area where the edges are known, and else a point value. For a
    harmonic estimate it has that estimate's window.
    """

    pairs: Ints
    alpha_range: tuple[float, float]
    _rows: Ints
    _at_ln_alpha: Callable[[Floats], Floats]

    def select(self, rows: Bools | Ints) -> Self:
        """Keep the chosen rows, as `DataVector.select` does."""
        return replace(self, pairs=self.pairs[rows], _rows=self._rows[rows])

    def parts(self, alpha: ArrayLike = 1.0) -> Floats:
        """The coefficients of b_i b_j, b_i, b_j and 1 in w_ij(alpha theta).

        The shape is that of `alpha`, then (n_rows, 4).
        """
        alpha, (low, high) = np.asarray(alpha, dtype=np.float64), self.alpha_range
        if not np.all((alpha >= low - _ROUNDING) & (alpha <= high + _ROUNDING)):
            raise InputError(
                f"The templates cover alpha from {low:g} to {high:g}, too short for a search from "
                f"{alpha.min():g} to {alpha.max():g}. Build them with a wider alpha_range."
            )
        return self._at_ln_alpha(np.log(alpha))[..., self._rows, :]

    def w(self, bias: ArrayLike, alpha: ArrayLike = 1.0) -> Floats:
        """w(alpha theta) for one bias per tracer. The shape is that of `alpha`, then n_rows."""
        return np.einsum("...rp,rp->...r", self.parts(alpha), bias_factors(bias, self.pairs))


def bias_factors(bias: ArrayLike, pairs: Ints) -> Floats:
    """b_i b_j, b_i, b_j and 1. Biases of shape (..., n_tracers) give (..., n_pairs, 4)."""
    first, second = (np.asarray(bias, dtype=np.float64)[..., each] for each in pairs.T)
    return np.stack([first * second, first, second, np.ones_like(first)], axis=-1)


def angular_correlation(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    nonlinear: bool = False,
    damping: Damping = "auto",
    wiggles: bool = True,
) -> Floats:
    """The theory for each row of `vector`, whose own w is not used. See `angular_spectra`."""
    bias = biases(vector.tracers)
    return build_templates(
        vector, cosmology, nonlinear=nonlinear, damping=damping, wiggles=wiggles
    ).w(bias)


@serial_blas()
def build_templates(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    alpha_range: tuple[float, float] = (1.0, 1.0),
    nonlinear: bool = False,
    damping: Damping = "auto",
    wiggles: bool = True,
) -> Templates:
    """Tabulate the theory of `vector`'s rows, for the dilations in `alpha_range`."""
    nzs = distributions(vector.tracers)
    i, j = np.transpose(vector.tracer_pairs)

    def spectra(lmax: int) -> CubicSpline:
        """Against ln(l + 1/2), with the four parts of each pair of tracers in turn."""
        every = spectrum_parts(cosmology, nzs, lmax, nonlinear, damping, wiggles)
        wanted = np.swapaxes(every.c, 3, 4)[:, :, i, j].reshape(*every.c.shape[:2], -1)
        return CubicSpline.construct_fast(wanted, every.x)

    tabulate = _pair_counts if vector.window is None else _band_limited
    table = tabulate(vector, spectra, alpha_range)
    return Templates(vector.pairs, alpha_range, np.arange(len(vector)), table)


def _pair_counts(
    vector: DataVector, spectra: Callable[[int], CubicSpline], alpha_range: tuple[float, float]
) -> Callable[[Floats], Floats]:
    theta, weights = _bin_nodes(vector)
    low, high = theta.min() * alpha_range[0], theta.max() * alpha_range[1]
    if low < np.radians(MIN_THETA_DEG):
        raise InputError(
            f"The theory is needed at {np.degrees(low):.2g} deg, and starts at "
            f"{MIN_THETA_DEG} deg. Leave out the smallest angles."
        )
    if high > np.pi:
        raise InputError(
            f"The templates end at 180 deg, too short for alpha up to {alpha_range[1]:g}, which "
            f"needs {np.degrees(high):.0f} deg. Leave out the largest angles (--theta-range)."
        )
    first, last = int(np.log(low) // _LN_THETA_STEP), int(np.log(high) // _LN_THETA_STEP)
    grid = _LN_THETA_STEP * np.arange(first - 2, last + 4)
    w = _legendre_sums(spectra(_lmax(np.exp(grid[0]))), np.exp(grid))
    splines = [
        (vector.rows(*pair), CubicSpline(grid, w[:, 4 * n : 4 * n + 4], extrapolate=False))
        for n, pair in enumerate(vector.tracer_pairs)
    ]

    def at(ln_alpha: Floats) -> Floats:
        parts = np.empty((*ln_alpha.shape, len(vector), 4))
        for rows, spline in splines:
            parts[..., rows, :] = weights @ spline(np.log(theta[rows]) + ln_alpha[..., None, None])
        return parts

    return at


def _band_limited(
    vector: DataVector, spectra: Callable[[int], CubicSpline], alpha_range: tuple[float, float]
) -> Callable[[Floats], Floats]:
    """A dilation moves the spectrum to C(l / alpha) / alpha^2, and leaves the window in place."""
    assert vector.window is not None
    assert vector.edges_deg is not None
    k = np.arange(vector.window.size) + 0.5
    low, high = np.radians(vector.edges_deg.T)
    kernel = bin_averaged_legendre(low, high, k.size - 1) * (vector.window * k / (2 * np.pi))
    first, last = np.log(alpha_range) // _LN_THETA_STEP
    grid = _LN_THETA_STEP * np.arange(first - 2, last + 4)
    spectrum = spectra(int(k.size * np.exp(-grid[0])))
    parts = np.empty((grid.size, len(vector), 4))
    for table, ln_alpha in zip(parts, grid, strict=True):
        dilated = spectrum(np.log(k) - ln_alpha) * np.exp(-2 * ln_alpha)
        for n, pair in enumerate(vector.tracer_pairs):
            rows = vector.rows(*pair)
            table[rows] = kernel[rows] @ dilated[:, 4 * n : 4 * n + 4]
    return CubicSpline(grid, parts, extrapolate=False)


def _bin_nodes(vector: DataVector) -> tuple[Floats, Floats]:
    """Angles in radians, shape (n_rows, n_nodes), and weights that average over a bin's area."""
    if vector.edges_deg is None:
        return np.radians(vector.theta_deg)[:, None], np.ones(1)
    nodes, weights = np.polynomial.legendre.leggauss(_NODES_PER_BIN)
    low, high = np.sin(np.radians(vector.edges_deg.T[..., None]) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(low + (high - low) * (nodes + 1) / 2)), weights / 2


def _lmax(theta_rad: float) -> int:
    return max(_MIN_LMAX, int(_L_THETA / theta_rad))


def _legendre_sums(spectra: CubicSpline, theta_rad: Floats) -> Floats:
    """Eq. 7 at increasing angles. A sharp cut in l would ring, so the sum is tapered."""
    ell = np.arange(_lmax(theta_rad[0]) + 1)
    terms = spectra(np.log(ell + 0.5)) * ((2 * ell + 1) / (4 * np.pi))[:, None]
    sums = []
    for start in range(0, theta_rad.size, _ANGLES_AT_ONCE):
        angles = theta_rad[start : start + _ANGLES_AT_ONCE]
        lmax = _lmax(angles[0])
        taper = erfc((ell[: lmax + 1] / lmax - 0.55) / 0.12) / 2
        sums.append((legendre_p_all(lmax, np.cos(angles))[0].T * taper) @ terms[: lmax + 1])
    return np.concatenate(sums)
