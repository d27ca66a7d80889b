"""Halofit (Takahashi et al. 2012) on the no-wiggle spectrum.

CAMB's halofit takes only its own linear spectrum, whose undamped wiggles would stay in the result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from wtheta.arrays import Floats
from wtheta.theory.cosmology import Cosmology
from wtheta.theory.linear import LinearTheory, linear_theory


@dataclass(frozen=True, eq=False)
class Halofit:
    """`_scales` maps ln sigma^2(R) today to ln R, the effective slope and the curvature."""

    linear: LinearTheory
    _scales: CubicSpline

    def boost_at(self, z: Floats) -> Callable[[Floats], Floats]:
        """Non-linear over linear power, as a function of k in h/Mpc that broadcasts with `z`."""
        cosmology = self.linear.cosmology
        growth, omega = cosmology.growth(z), cosmology.omega_m_at(z)
        neutrinos = cosmology.omega_nu / cosmology.omega_m
        scales = self._scales(np.minimum(-2 * np.log(growth), self._scales.x[-1]))
        ln_radius, n, curvature = np.moveaxis(scales, -1, 0)

        def fit(in_curvature: float, *in_slope: float) -> Floats:
            return np.polynomial.polynomial.polyval(n, in_slope) + in_curvature * curvature

        a = 10 ** fit(-0.6038, 1.5222, 2.8553, 2.3706, 0.9903, 0.2250)
        b = 10 ** fit(-1.5474, -0.5642, 0.5864, 0.5716)
        c = 10 ** fit(0.5869, 0.3698, 2.0404, 0.8161)
        nu = 10 ** fit(0, 5.2105, 3.6902)
        gamma = fit(0.8460, 0.1971, -0.0843)
        alpha = np.abs(fit(-5.5274, 6.0835, 1.3373, -0.1959))
        beta = fit(-0.1682, 2.0379, -0.7354, 0.3157, 1.2490, 0.3980)
        beta += neutrinos * (1.081 + 0.395 * n**2)

        def boost(k: Floats) -> Floats:
            y = k * np.exp(ln_radius)
            linear = growth**2 * k**3 * self.linear.no_wiggle_power(k) / (2 * np.pi**2)
            raised = linear * (1 + neutrinos * 47.48 * k**2 / (1 + 1.5 * k**2))
            two_halo = (1 + raised) ** beta / (1 + alpha * raised) * np.exp(-y / 4 - y**2 / 8)
            falloff = 1 + b * y ** (omega**-0.0585) + (c * omega**0.0743 * y) ** (3 - gamma)
            one_halo = a * y ** (3 * omega**-0.0307) / falloff / (1 + nu / y**2)
            return two_halo + one_halo * (1 + 0.977 * neutrinos) / linear

        return boost


@cache
def halofit(cosmology: Cosmology) -> Halofit:
    """Tabulate the variance under Gaussian filters, with its first two derivatives."""
    linear = linear_theory(cosmology)
    ln_k, ln_radius = np.linspace(-9, 12, 1000), np.linspace(3.5, -9, 126)
    k = np.exp(ln_k)
    variance = k**3 * linear.no_wiggle_power(k) * (ln_k[1] - ln_k[0]) / (2 * np.pi**2)
    y2 = np.outer(np.exp(ln_radius), k) ** 2
    zeroth, first, second = ((y2**order * np.exp(-y2)) @ variance for order in range(3))
    slope = 2 * first / zeroth
    curvature = slope**2 + 4 * (first - second) / zeroth
    table = np.column_stack([ln_radius, slope - 3, curvature])
    return Halofit(linear, CubicSpline(np.log(zeroth), table))
