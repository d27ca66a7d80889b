"""Legendre polynomials integrated over caps and averaged over angular bins."""

import ducc0
import numpy as np
from scipy.special import legendre_p_all

from wtheta.arrays import Floats


def cap_areas_sr(theta_rad: Floats) -> Floats:
    """2 pi (1 - cos theta), in a form that keeps its digits at small angles."""
    return 4 * np.pi * np.sin(theta_rad / 2) ** 2


def cap_integrals(theta_rad: Floats, lmax: int) -> Floats:
    """The integral of P_l over a cap of each radius, shape (n_theta, lmax + 1).

    It is 2 pi sin^2(theta) P_l'(cos theta) / (l (l + 1)). The usual difference of P_(l-1) and
    P_(l+1) is the same function, but cancels badly below an arcminute.
    """
    ell = np.arange(1, lmax + 1)
    derivative = legendre_p_all(lmax, np.cos(theta_rad), diff_n=1)[1].T
    integrals = np.empty_like(derivative, order="C")
    integrals[:, 0] = cap_areas_sr(theta_rad)
    integrals[:, 1:] = (
        2 * np.pi * np.sin(theta_rad)[:, None] ** 2 * derivative[:, 1:] / (ell * (ell + 1.0))
    )
    return integrals


def bin_averaged_legendre(low_rad: Floats, high_rad: Floats, lmax: int) -> Floats:
    """P_l averaged over each ring's area (Chan et al., Eq. 10), shape (n_bins, lmax + 1)."""
    edges, index = np.unique(np.concatenate([low_rad, high_rad]), return_inverse=True)
    low, high = cap_integrals(edges, lmax)[index.reshape(2, -1)]
    rings = high - low
    return rings / rings[:, :1]


class LegendreGrid:
    """Exact transforms between C_l and correlation functions, on Gauss-Legendre angles."""

    def __init__(self, lmax: int) -> None:
        self.theta_rad = ducc0.misc.GL_thetas(lmax + 1)
        self._weights = ducc0.misc.GL_weights(lmax + 1, 1)
        self._norm = np.sqrt((2 * np.arange(lmax + 1) + 1) / (4 * np.pi))
        zonal = {"mval": np.zeros(1, np.uintp), "mstart": np.zeros(1, np.uintp)}
        self._options = zonal | {"theta": self.theta_rad, "lmax": lmax}

    def correlation(self, spectrum: Floats) -> Floats:
        """The sum of (2 l + 1) C_l P_l / (4 pi) at each angle. A short spectrum is zero beyond."""
        alm = np.zeros((1, self._norm.size), dtype=complex)
        alm[0, : spectrum.size] = spectrum * self._norm[: spectrum.size]
        return ducc0.sht.alm2leg(alm=alm, **self._options).real.ravel()

    def spectrum(self, correlation: Floats) -> Floats:
        """The inverse of `correlation`."""
        legs = (correlation * self._weights).astype(complex)[None, :, None]
        return ducc0.sht.leg2alm(leg=legs, **self._options).real.ravel() / self._norm
