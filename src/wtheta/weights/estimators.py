"""Linear fits of the templates to the overdensity: least squares, Eq. 10, and the safe default.

Each fit is a set of fields whose sums with the overdensity are the coefficients, so one formula
gives every fit's covariance.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.special import chdtrc

from wtheta.arrays import Complexes, Floats
from wtheta.sphere.harmonics import summed_products
from wtheta.weights.covariance import PixelCovariance
from wtheta.weights.design import pixel_window_squared

Method = Literal["auto", "smoothed", "gls", "mcmc", "ols"]
METHODS: tuple[Method, ...] = get_args(Method)

_FALSE_ALARM_RATE = 0.01
# A map with white noise of this share of its signal keeps this much of its least-squares slope.
_NOISE, _KEPT = 0.1, 0.95


@dataclass(frozen=True, eq=False)
class LinearFit:
    """The templates' coefficients are ``fields @ overdensity``. `alm` is the fields' harmonics."""

    fields: Floats
    alm: Complexes

    @classmethod
    def from_instruments(cls, fields: Floats, alm: Complexes, templates: Floats) -> LinearFit:
        """The fit whose residual is orthogonal to each of `fields`."""
        inverse = np.linalg.inv(fields @ templates.T)
        mixed = inverse.astype(np.float32) @ alm.view(np.float32)
        return cls(inverse @ fields, mixed.view(np.complex64))

    def covariance(self, pixels: PixelCovariance) -> Floats:
        return pixels.between(self.fields, self.alm)


@dataclass(frozen=True, eq=False)
class Choice:
    """The fit that a method arrived at, and why.

    `smoothing_ell` is where the smoothing of a "smoothed" fit falls to 1/e. `agreement_p` is the
    chance of so large a difference between the two plain fits if the maps were perfect.
    """

    fit: LinearFit
    estimator: Literal["ols", "gls", "smoothed"]
    reason: str
    smoothing_ell: float | None = None
    agreement_p: float | None = None


def choose_fit(method: Method, pixels: PixelCovariance, overdensity: Floats) -> Choice:
    """The fit for `method`. See docs/weights.md for the default's two safeguards."""
    design = pixels.design
    ols = LinearFit(design.templates * design.coverage, design.alm)
    if method == "ols" or not design.map_nsides:
        return Choice(ols, "ols", "Coverage-weighted least squares.")
    # The default smooths the smallest scales away, and without them the solve is four times faster.
    is_plain = method in ("gls", "mcmc")
    assumed = pixels if is_plain else pixels.flattened(design.lmax // 2)
    solved = assumed.solve(design.templates)
    solved_alm = design.harmonics(solved)
    gls = LinearFit.from_instruments(solved, solved_alm, design.templates)
    if is_plain:
        return Choice(gls, "gls", "Generalised least squares with the fitted spatial covariance.")
    p = _agreement(ols, gls, pixels, overdensity)
    if method == "auto" and p < _FALSE_ALARM_RATE:
        reason = (
            f"Least squares, because the spatial fit disagrees with it (p = {p:.1g}): a map is "
            "noisy, traces real structure or acts non-linearly, which misleads that fit more."
        )
        return Choice(ols, "ols", reason, agreement_p=p)
    if smoothing := _least_smoothing(solved_alm, assumed):
        ell, factor = smoothing
        fields = design.coverage * design.filtered(solved_alm, factor)
        smoothed = LinearFit.from_instruments(fields, design.harmonics(fields), design.templates)
        if np.trace(smoothed.covariance(pixels)[1:, 1:]) < np.trace(ols.covariance(pixels)[1:, 1:]):
            reason = (
                f"The spatial fit, smoothed beyond l = {ell:.0f} so that noise in the maps biases "
                f"it little more than least squares. The test of their agreement gives p = {p:.2g}."
            )
            return Choice(smoothed, "smoothed", reason, ell, p)
    reason = (
        "Least squares, because no spatial fit is both more precise and as safe from map noise."
    )
    return Choice(ols, "ols", reason, agreement_p=p)


def _agreement(
    ols: LinearFit, gls: LinearFit, pixels: PixelCovariance, overdensity: Floats
) -> float:
    """Hausman's test: the p-value of the difference between the two fits."""
    difference = LinearFit((ols.fields - gls.fields)[1:], (ols.alm - gls.alm)[1:])
    variance, axes = np.linalg.eigh(difference.covariance(pixels))
    # Along the other axes the two fits are the same to the solver's precision.
    distinct = variance > 1e-4 * pixels.shot
    shift = axes.T @ (difference.fields @ overdensity)
    chi2 = np.sum(shift[distinct] ** 2 / variance[distinct])
    return float(chdtrc(distinct.sum(), chi2)) if distinct.any() else 1.0


def _least_smoothing(solved: Complexes, pixels: PixelCovariance) -> tuple[float, Floats] | None:
    """The mildest Gaussian filter on the spatial fit that makes it nearly as safe as least squares.

    `solved` is the harmonics of the inverse covariance times the templates. A fit that weights
    the modes by H loses the share tr(H N) [(S'H S)^-1]_jj of map j's slope to noise of covariance
    N in that map. Here N is white at the map's own resolution.
    """
    design = pixels.design
    ell = np.arange(design.lmax + 1.0)
    nside = design.footprint.nside
    noise_shares = (2 * ell + 1) * np.array(
        [
            pixel_window_squared(own, design.lmax) / (12 * own**2)
            if own < nside
            else np.full(ell.size, 1 / (12 * nside**2))
            for own in design.map_nsides
        ]
    )
    inverse_power = 1 / (pixels.spectrum + pixels.noise_spectrum)
    plain = np.sum(design.to_maps**2, axis=1)
    # The share of each slope that least squares loses to such noise.
    lost = _NOISE / (1 + _NOISE) * plain * design.map_squares
    allowed = plain * np.maximum(1 - _KEPT * (1 - lost), lost) / lost
    products = summed_products(solved, design.alm, design.lmax)
    for cutoff in design.lmax * 2 ** -np.arange(-1, 5, 0.0625):
        factor = np.exp(-((ell / cutoff) ** 2))
        response = np.tensordot(factor, products, 1)
        leverage = np.diag(design.to_maps @ np.linalg.solve(response, design.to_maps.T))
        if np.all(np.abs(noise_shares @ (factor * inverse_power) * leverage) <= allowed):
            return float(cutoff), factor
    return None
