"""What CAMB supplies: distances, the sound horizon and the linear power spectrum."""

from dataclasses import astuple, dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import spherical_jn

from wtheta.arrays import Floats
from wtheta.cache import Entry, checksum
from wtheta.progress import task
from wtheta.theory.cosmology import Cosmology

MAX_REDSHIFT = 20.0
_T_CMB = 2.7255
_LN_1_Z = np.linspace(0, np.log1p(MAX_REDSHIFT), 200)
_OUTPUTS = ("k", "power", "distance", "r_drag")
# Raise this whenever a change to the code changes what CAMB is asked for.
_REVISION = 2


@dataclass(frozen=True, eq=False)
class LinearTheory:
    """One cosmology's distances, and its matter power today in (Mpc/h)^3 at k in h/Mpc."""

    cosmology: Cosmology
    sound_horizon_mpc: float
    _distance: CubicSpline
    _redshift: CubicSpline
    _wiggle_ratio: CubicSpline
    _amplitude: float

    def distance_mpc_h(self, z: ArrayLike) -> Floats:
        """The comoving distance."""
        return self._distance(np.log1p(z))

    def redshift(self, distance_mpc_h: Floats) -> Floats:
        """The inverse of `distance_mpc_h`, held at `MAX_REDSHIFT` beyond it."""
        return np.expm1(self._redshift(np.minimum(distance_mpc_h, self._redshift.x[-1])))

    def dm_over_rd(self, z: float) -> float:
        """D_M / r_d: one over the BAO angle in radians."""
        return float(self.distance_mpc_h(z)) / self.cosmology.h / self.sound_horizon_mpc

    def no_wiggle_power(self, k_h_mpc: Floats) -> Floats:
        """The smooth fit of Eisenstein and Hu (1998), scaled to the same sigma8."""
        return self._amplitude * _eisenstein_hu(self.cosmology, k_h_mpc)

    def power(self, k_h_mpc: Floats) -> Floats:
        """CAMB's spectrum. Outside 1e-4 to 3 h/Mpc it follows the no-wiggle shape."""
        ln_k = np.clip(np.log(k_h_mpc), *self._wiggle_ratio.x[[0, -1]])
        return self._wiggle_ratio(ln_k) * self.no_wiggle_power(k_h_mpc)


@cache
def linear_theory(cosmology: Cosmology) -> LinearTheory:
    """CAMB runs once per cosmology. Its output is kept on disk for later processes."""
    from importlib.metadata import version

    entry = Entry(checksum("camb", _REVISION, version("camb"), np.array(astuple(cosmology), float)))
    made = _run_camb(cosmology) if entry.is_new else {}
    k, power, distance, r_drag = (entry.keep(name, made.get(name)) for name in _OUTPUTS)
    entry.save()
    amplitude = cosmology.sigma8**2 / _no_wiggle_variance(cosmology)
    return LinearTheory(
        cosmology,
        float(r_drag),
        CubicSpline(_LN_1_Z, distance),
        CubicSpline(distance, _LN_1_Z),
        CubicSpline(np.log(k), power / (amplitude * _eisenstein_hu(cosmology, k))),
        amplitude,
    )


def _run_camb(cosmology: Cosmology) -> dict[str, Floats]:
    import camb

    h = cosmology.h
    parameters = camb.CAMBparams(WantCls=False, Want_CMB=False, DoLensing=False)
    omega_c = cosmology.omega_m - cosmology.omega_b - cosmology.omega_nu
    parameters.set_cosmology(
        H0=100 * h,
        ombh2=cosmology.omega_b * h**2,
        omch2=omega_c * h**2,
        mnu=cosmology.m_nu_ev,
        TCMB=_T_CMB,
    )
    parameters.InitPower.set_params(ns=cosmology.n_s)
    parameters.set_matter_power([0.0], kmax=3 * h, k_per_logint=40, nonlinear=False, silent=True)
    with task("Running CAMB"):
        results = camb.get_results(parameters)
    k, _, (power,) = results.get_linear_matter_power_spectrum()
    power = power * (cosmology.sigma8 / results.get_sigma8_0()) ** 2
    distance = h * results.comoving_radial_distance(np.expm1(_LN_1_Z))
    r_drag = np.array(results.get_derived_params()["rdrag"])
    return dict(zip(_OUTPUTS, (k, power, distance, r_drag), strict=True))


def _eisenstein_hu(cosmology: Cosmology, k_h_mpc: Floats) -> Floats:
    """k^n T^2, from Eqs. 26 and 28-31 of Eisenstein and Hu (1998)."""
    h, share = cosmology.h, cosmology.omega_b / cosmology.omega_m
    matter = cosmology.omega_m * h**2
    horizon_mpc = 44.5 * np.log(9.83 / matter) / np.sqrt(1 + 10 * (share * matter) ** 0.75)
    alpha = 1 - 0.328 * np.log(431 * matter) * share + 0.38 * np.log(22.3 * matter) * share**2
    gamma = matter / h * (alpha + (1 - alpha) / (1 + (0.43 * k_h_mpc * h * horizon_mpc) ** 4))
    q = k_h_mpc * (_T_CMB / 2.7) ** 2 / gamma
    logarithm = np.log(2 * np.e + 1.8 * q)
    transfer = logarithm / (logarithm + (14.2 + 731 / (1 + 62.5 * q)) * q**2)
    return k_h_mpc**cosmology.n_s * transfer**2


def _no_wiggle_variance(cosmology: Cosmology) -> float:
    """The variance of `_eisenstein_hu` in spheres of 8 Mpc/h."""
    k = np.geomspace(1e-4, 30, 3000)
    window = 3 * spherical_jn(1, 8 * k) / (8 * k)
    integrand = k**3 * _eisenstein_hu(cosmology, k) * window**2 / (2 * np.pi**2)
    return float(np.trapezoid(integrand, np.log(k)))
