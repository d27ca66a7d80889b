"""From angular spectra at a few multipoles to correlation functions, as one matrix.

With L = l + 1/2, the sums over the sphere's harmonics become Bessel integrals, up to terms of
order theta^2 in radians.
"""

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline
from scipy.special import erfc, jv

from wtheta.arrays import Floats

# The order of each statistic's Bessel function, and how many of its two fields are shears.
_ORDERS = {"wtheta": (0, 0), "gammat": (2, 1), "xip": (0, 2), "xim": (4, 2)}
# The integral over L theta fades out smoothly before this, where its oscillations cancel.
_REACH = 400.0
_NODES_PER_BIN = 4


def hankel_matrix(kind: str, ell: Floats, theta_rad: Floats, edges_rad: Floats | None) -> Floats:
    """H, of shape (n_theta, n_ell), such that H @ C is a statistic of `KINDS`.

    C holds Limber's spectrum at L = `ell`, and L C is a cubic spline in ln L. With edges, each row
    is the mean over its ring's area.
    """
    angles, weights = theta_rad[:, None], np.ones((theta_rad.size, 1))
    if edges_rad is not None:
        nodes, shares = np.polynomial.legendre.leggauss(_NODES_PER_BIN)
        angles = edges_rad.mean(axis=1)[:, None] + np.diff(edges_rad) * nodes / 2
        weights = shares * angles / (angles @ shares)[:, None]
    distinct, index = np.unique(angles, return_inverse=True)
    rows = _at_angles(*_ORDERS[kind], ell, distinct)[index.reshape(angles.shape)]
    return np.einsum("rn,rnl->rl", weights, rows)


def _at_angles(order: int, shears: int, ell: Floats, theta_rad: Floats) -> Floats:
    # x = L theta runs in steps that are logarithmic below 1, and even above.
    steps = np.arange(-12, _REACH / 2, 0.1)
    x, dx = 2 * np.logaddexp(0, steps), 0.2 / (1 + np.exp(-steps))
    kernel = jv(order, x) * dx / (2 * np.pi)
    spline = make_interp_spline(np.log(ell), np.diag(ell))
    rows = []
    for theta in theta_rad:
        inside = (x > ell[0] * theta) & (x < ell[-1] * theta)
        fade = erfc(10 * (x[inside] / min(_REACH, ell[-1] * theta) - 0.6)) / 2
        at = x[inside] / theta
        # Shear is sqrt((l + 2)! / (l - 2)!) / L^2 times the convergence, and has no l below 2.
        spin = np.where(at > 2, (1 - 0.25 / at**2) * (1 - 2.25 / at**2), 0) ** (shears / 2)
        basis = BSpline.design_matrix(np.log(at), spline.t, 3, extrapolate=True)
        rows.append(basis.T @ (kernel[inside] * fade * spin) / theta)
    return np.array(rows) @ spline.c
