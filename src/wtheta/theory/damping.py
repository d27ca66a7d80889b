"""The smoothing of the BAO by large-scale flows: exp(-k^2 S^2), with no factor 1/2."""

from typing import Literal

import numpy as np
from scipy.special import spherical_jn

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.theory.cosmology import Cosmology
from wtheta.theory.linear import linear_theory

Damping = Literal["auto"] | float
MAX_DAMPING_MPC_H = 30.0

_BAO_SCALE_MPC_H = 110.0
_LONGEST_FLOW_H_MPC = 0.2


def damping_scales_mpc_h(cosmology: Cosmology) -> tuple[float, float]:
    """S0 and dS today: the rms flows across the BAO scale, from modes below 0.2 h/Mpc."""
    q = np.linspace(1e-5, _LONGEST_FLOW_H_MPC, 1000)
    power = linear_theory(cosmology).no_wiggle_power(q) / (2 * np.pi**2)
    j0, j2 = (spherical_jn(order, q * _BAO_SCALE_MPC_H) for order in (0, 2))
    variances = np.trapezoid([power * (1 - j0 + 2 * j2) / 3, power * j2], q)
    s0, ds = np.sqrt(variances)
    return float(s0), float(ds)


def damping_polynomial(cosmology: Cosmology, z: Floats, damping: Damping) -> Floats:
    """The coefficients of 1, mu^2 and mu^4 in S^2 at each redshift, shape (3, n_z).

    Computed: S^2 = D^2 [S0^2 (1 + f (2 + f) mu^2) + f^2 mu^2 (mu^2 - 1) dS^2]. A number is S.
    """
    if damping == "auto":
        s0, ds = damping_scales_mpc_h(cosmology)
        f = cosmology.growth_rate(z)
        terms = [np.full_like(f, s0**2), s0**2 * f * (2 + f) - (f * ds) ** 2, (f * ds) ** 2]
        return cosmology.growth(z) ** 2 * np.array(terms)
    return np.outer([damping**2, 0, 0], np.ones_like(z))


def transverse_damping_mpc_h(cosmology: Cosmology, z: Floats) -> Floats:
    """The computed S across the line of sight, which is nearly all that a photo-z bin sees."""
    return np.sqrt(damping_polynomial(cosmology, z, "auto")[0])


def check_damping(damping: Damping) -> None:
    if damping != "auto" and (isinstance(damping, str) or not 0 <= damping <= MAX_DAMPING_MPC_H):
        raise InputError(
            f"The damping is {damping!r}. Give auto, or 0 to {MAX_DAMPING_MPC_H:g} in Mpc/h."
        )
