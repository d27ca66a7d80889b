"""What the 3x2pt model needs of a cosmology, from CAMB, as one table of logarithms."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import RectBivariateSpline

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.progress import task
from wtheta.theory.cosmology import OMEGA_NU_H2_PER_EV

HUBBLE_MPC_H = 2997.92458
Z_OFFSET = 0.25

_K_MAX_PER_MPC = 5.0
_GROWTH_K_H_MPC = 0.003
_CAMB_REDSHIFTS = 24
# Steps in ln l from each multipole on. The fine ones follow the acoustic wiggles.
_ELL_STEPS = {0.5: 0.4, 8: 0.12, 50: 0.07, 600: 0.12, 2000: 0.3, 10_000: 0.75, 4e6: 0}


class Matter(NamedTuple):
    """The parts of a table. `ln_power` has shape (..., n_z, n_ell), at k = L / chi in (Mpc/h)^3."""

    ln_sigma8: Floats
    ln_distance_mpc_h: Floats
    ln_expansion: Floats
    ln_growth: Floats
    ln_power: Floats


@dataclass(frozen=True)
class Grid:
    """Cells of redshift, `z_step` wide in ln(z + `Z_OFFSET`), and multipoles L = l + 1/2."""

    z_max: float
    z_step: float

    @cached_property
    def z_edges(self) -> Floats:
        count = np.ceil(np.log1p(self.z_max / Z_OFFSET) / self.z_step)
        return Z_OFFSET * np.expm1(self.z_step * np.arange(count + 1))

    @cached_property
    def z(self) -> Floats:
        return (self.z_edges[:-1] + self.z_edges[1:]) / 2

    @cached_property
    def ell(self) -> Floats:
        ends = np.log(list(_ELL_STEPS))
        counts = np.r_[0, np.cumsum(np.diff(ends) / list(_ELL_STEPS.values())[:-1])]
        return np.exp(np.interp(np.linspace(0, counts[-1], int(counts[-1]) + 2), counts, ends))

    def split(self, tables: Floats) -> Matter:
        """Name the parts of `tables`, of shape (n, length)."""
        n = self.z.size
        sigma8, distance, expansion, growth, power = np.split(tables, 1 + n * np.arange(4), axis=1)
        return Matter(sigma8[:, 0], distance, expansion, growth, power.reshape(len(tables), n, -1))


def matter_tables(grid: Grid, cosmologies: Floats) -> Floats:
    """The exact table for each row of parameters of `COSMOLOGY`, with Takahashi's halofit.

    A new a_s or n_s costs milliseconds. The other parameters need a new run of CAMB.
    """
    tables = []
    with task("Running CAMB", len(cosmologies)) as advance:
        for cosmology in cosmologies:
            tables.append(_table(grid, cosmology))
            advance(1)
    return np.array(tables)


def _table(grid: Grid, cosmology: Floats) -> Floats:
    import camb

    omega_m, a_s, omega_b, h, n_s, m_nu_ev = map(float, cosmology)
    try:
        results = _transfers(omega_m, omega_b, h, m_nu_ev, float(grid.z_edges[-1]))
        results.power_spectra_from_transfer(camb.InitialPowerLaw(As=a_s, ns=n_s))
        k, z, linear = results.get_linear_matter_power_spectrum()
        nonlinear = results.get_nonlinear_matter_power_spectrum()[2]
    except camb.CAMBError as error:
        raise InputError(
            f"CAMB fails at omega_m = {omega_m:.3f}, a_s = {a_s:.3g}, omega_b = {omega_b:.3f}, "
            f"h = {h:.3f} ({error}). Narrow the priors."
        ) from error
    distance = h * results.comoving_radial_distance(grid.z)
    ln_k, ln_1_z, wanted = np.log(k), np.log1p(z), np.log1p(grid.z)
    ln_linear = RectBivariateSpline(ln_1_z, ln_k, np.log(linear))
    ln_growth = ln_linear(np.r_[0, wanted], np.log(_GROWTH_K_H_MPC))[:, 0] / 2
    parts = [
        [np.log(results.get_sigma8_0())],
        np.log(distance),
        np.log(results.hubble_parameter(grid.z) / (100 * h)),
        ln_growth[1:] - ln_growth[0],
        _extended(ln_1_z, ln_k, np.log(nonlinear), wanted, np.log(grid.ell / distance[:, None])),
    ]
    return np.concatenate([np.ravel(part) for part in parts])


def _extended(x: Floats, ln_k: Floats, ln_power: Floats, at_x: Floats, at_ln_k: Floats) -> Floats:
    """Interpolate a spectrum, and continue it as a power law beyond both ends."""
    spline, inside = RectBivariateSpline(x, ln_k, ln_power), np.clip(at_ln_k, *ln_k[[0, -1]])
    slopes = spline(at_x, ln_k[[0, -1]], dy=1)
    beyond = at_ln_k - inside
    return spline.ev(at_x[:, None], inside) + beyond * np.where(beyond < 0, *slopes.T[..., None])


@lru_cache(maxsize=16)
def _transfers(omega_m: float, omega_b: float, h: float, m_nu_ev: float, z_max: float) -> Any:
    import camb

    parameters = camb.CAMBparams(WantCls=False, Want_CMB=False, DoLensing=False)
    cold = (omega_m - omega_b) * h**2 - m_nu_ev * OMEGA_NU_H2_PER_EV
    parameters.set_cosmology(H0=100 * h, ombh2=omega_b * h**2, omch2=cold, mnu=m_nu_ev)
    redshifts = np.expm1(np.linspace(np.log1p(z_max), 0, _CAMB_REDSHIFTS))
    parameters.set_matter_power(redshifts, kmax=_K_MAX_PER_MPC, nonlinear=True, silent=True)
    parameters.NonLinearModel.set_params(halofit_version="takahashi")
    return camb.get_transfer_functions(parameters)
