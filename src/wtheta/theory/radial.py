"""Integrals of n(z) against spherical Bessel functions, by FFTLog.

With W(r) dr = D(z) n(z) dz and a(r) = W / sqrt(r), the transform
A_l(k) = k int a(r) J_(l+1/2)(kr) dr gives C_l = int dln k P(k) A_l(k) A'_l(k), with no
approximation. a(r) is a Fourier series in ln r, each of whose terms transforms in closed form.
A term's frequency is r times the wavenumber along the line of sight.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import fft
from scipy.special import loggamma

from wtheta.arrays import Complexes, Floats
from wtheta.errors import InputError
from wtheta.survey import RedshiftDistribution
from wtheta.survey.cells import running_integral
from wtheta.theory.linear import MAX_REDSHIFT, LinearTheory

# One period in ln r, and in ln k. It ends beyond every galaxy, at 2e4 Mpc/h.
_PERIOD = 16.0
_LN_R_START = np.log(2e4) - _PERIOD
# The period in ln k starts this far below (l + 1/2) / r at that end.
_LN_K_MARGIN = 1.5
_CELLS = 2**17
# Galaxies fade out within this distance, where a(r) would diverge.
_NEAREST_MPC_H = 1.0
# The series stops when this share of the power is left, or at this wavenumber.
_LOST_POWER = 1e-5
_MAX_RADIAL_K_H_MPC = 2.0
# Room for the wiggles of P(k), so that the sum over ln k does not alias.
_SPARE_SAMPLES = 256


@dataclass(frozen=True, eq=False)
class RadialSeries:
    """`terms` has shape (n_tracers, 2, n_frequencies): the series of a(r) and of f(z) a(r)."""

    terms: Complexes
    n_samples: int

    @classmethod
    def build(cls, linear: LinearTheory, nzs: Sequence[RedshiftDistribution]) -> Self:
        series = [tracer_series(linear, nz) for nz in nzs]
        longest = max(terms.shape[1] for terms in series)
        n_samples = fft.next_fast_len(2 * longest + _SPARE_SAMPLES, real=True)
        padded = [np.pad(terms, [(0, 0), (0, longest - terms.shape[1])]) for terms in series]
        return cls(np.array(padded), n_samples)

    @property
    def step(self) -> float:
        """The spacing of the samples in ln r and in ln k."""
        return _PERIOD / self.n_samples

    @property
    def frequencies(self) -> Floats:
        return 2 * np.pi / _PERIOD * np.arange(self.terms.shape[-1])

    @property
    def r_mpc_h(self) -> Floats:
        return np.exp(_LN_R_START + self.step * np.arange(self.n_samples))

    def first_sample(self, ell: int) -> int:
        """Where a multipole's period starts on the grid ln k = `step` times an integer."""
        return round((np.log(ell + 0.5) - _LN_R_START - _PERIOD - _LN_K_MARGIN) / self.step)

    def times(self, factor: Floats) -> Complexes:
        """`terms` after multiplying by a smooth function, shape (n_tracers, r), at `r_mpc_h`."""
        product = fft.irfft(self.terms, self.n_samples) * factor[:, None]
        return fft.rfft(product)[..., : self.terms.shape[-1]]

    def bessel_factors(self, ell: int) -> Complexes:
        """What each term is multiplied by: for j_l (density), and for -j_l'' (distortions)."""
        omega = self.frequencies
        ln_kr = _LN_R_START + self.step * self.first_sample(ell)
        phase = 2 * loggamma((ell + 1.5 + 1j * omega) / 2).imag + omega * (np.log(2) - ln_kr)
        distortion = (omega**2 + 0.25) / ((ell - 0.5 + 1j * omega) * (ell + 1.5 - 1j * omega))
        return np.exp(1j * phase) * np.array([np.ones_like(distortion), distortion])

    def transform(self, terms: Complexes) -> Floats:
        """A_l(k) over one period, from terms that carry their `bessel_factors`."""
        return fft.irfft(terms.conj(), self.n_samples, norm="forward")


@lru_cache(maxsize=64)
def tracer_series(linear: LinearTheory, nz: RedshiftDistribution) -> Complexes:
    """One tracer's `RadialSeries.terms`, as many as it needs."""
    if nz.z[np.flatnonzero(nz.density)[-1]] > MAX_REDSHIFT:
        raise InputError(f"n(z) extends beyond z = {MAX_REDSHIFT:g}. Check its redshift column.")
    step = _PERIOD / _CELLS
    ends = np.log(np.maximum(linear.distance_mpc_h(nz.z[[0, -1]]), _NEAREST_MPC_H / 5))
    first, last = np.minimum((ends - _LN_R_START) / step, _CELLS - 3).astype(int)
    ln_r = _LN_R_START + step * np.arange(first, last + 2)
    z_edges = linear.redshift(np.exp(np.append(ln_r, ln_r[-1] + step) - step / 2))
    r, z = np.exp(ln_r), (z_edges[:-1] + z_edges[1:]) / 2
    coarse = np.linspace(z[0], z[-1], 1000)
    growth = np.interp(z, coarse, linear.cosmology.growth(coarse))
    a = np.diff(running_integral(nz)(z_edges)) * growth * np.exp(-((_NEAREST_MPC_H / r) ** 2))
    a /= step * r**1.5
    samples = np.zeros((3, _CELLS))
    samples[:, first : last + 2] = a, a * linear.cosmology.growth_rate(z), a * r
    terms = fft.rfft(samples, norm="forward")
    # Judged on a r, since the power of a itself is that of the few nearest galaxies.
    left = np.cumsum(np.abs(terms[2, ::-1]) ** 2)
    needed = np.count_nonzero(left > _LOST_POWER * left[-1])
    most = _MAX_RADIAL_K_H_MPC * linear.distance_mpc_h(nz.mean) * _PERIOD / (2 * np.pi)
    return terms[:2, : max(min(needed, int(most)), _SPARE_SAMPLES)].copy()
