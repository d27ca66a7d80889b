"""Angular power spectra with redshift distortions, without the Limber approximation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from wtheta.arrays import Complexes, Floats
from wtheta.errors import InputError
from wtheta.survey import RedshiftDistribution, Tracer
from wtheta.theory.cosmology import Cosmology
from wtheta.theory.damping import Damping, check_damping, damping_polynomial
from wtheta.theory.halofit import Halofit, halofit
from wtheta.theory.linear import LinearTheory, linear_theory
from wtheta.theory.radial import RadialSeries, tracer_series
from wtheta.threads import serial_blas

# Steps in ln l between computed multipoles: fine as far as the wiggles reach, then coarse.
_FINE_STEP, _LAST_WIGGLE, _COARSE_STEP = 0.04, 2500, 0.15
# Halofit's redshift dependence is smooth, so it is evaluated at few distances.
_HALOFIT_R_MPC_H = np.geomspace(1, 2e4, 500)


def angular_spectra(
    cosmology: Cosmology,
    tracers: Sequence[Tracer],
    lmax: int,
    *,
    nonlinear: bool = False,
    damping: Damping = "auto",
    wiggles: bool = True,
) -> Floats:
    """C_l of every pair of tracers, without shot noise, shape (n, n, lmax + 1).

    Each tracer needs its n(z) and bias. `nonlinear` gives the smooth part of P(k) halofit's shape.
    `damping` is "auto" or S in Mpc/h. Without `wiggles`, P(k) is the smooth part alone.
    """
    if lmax < 0:
        raise InputError(f"lmax is {lmax}. Give 0 or more.")
    parts = spectrum_parts(cosmology, distributions(tracers), lmax, nonlinear, damping, wiggles)
    factors = np.column_stack([biases(tracers), np.ones(len(tracers))])
    coefficients = np.einsum("...iajb,ia,jb->...ij", parts.c, factors, factors)
    spectra = CubicSpline.construct_fast(coefficients, parts.x)(np.log(np.arange(lmax + 1) + 0.5))
    return np.ascontiguousarray(np.moveaxis(spectra, 0, -1))


def distributions(tracers: Sequence[Tracer]) -> tuple[RedshiftDistribution, ...]:
    """Every tracer's n(z), or an error that names those without one."""
    if missing := [tracer.name for tracer in tracers if tracer.nz is None]:
        raise InputError(f"There is no n(z) for {', '.join(missing)}. Give one (--nz).")
    return tuple(tracer.nz for tracer in tracers if tracer.nz is not None)


def biases(tracers: Sequence[Tracer]) -> Floats:
    """Every tracer's bias, or an error that names those without one."""
    if missing := [tracer.name for tracer in tracers if tracer.bias is None]:
        raise InputError(f"There is no galaxy bias for {', '.join(missing)}. Give one.")
    return np.array([tracer.bias for tracer in tracers])


@serial_blas()
def spectrum_parts(
    cosmology: Cosmology,
    nzs: tuple[RedshiftDistribution, ...],
    lmax: int,
    nonlinear: bool,
    damping: Damping,
    wiggles: bool,
) -> CubicSpline:
    """C_l against ln(l + 1/2), of shape (n, 2, n, 2): each tracer's density and distortion term.

    A tracer's spectrum is b^2 [i, 0, i, 0] + 2 b [i, 0, i, 1] + [i, 1, i, 1].
    """
    check_damping(damping)
    projection = _projection(cosmology, nzs, _multipoles(lmax))
    parts = _smooth_part(projection, nonlinear)
    if wiggles:
        parts = parts + _wiggle_part(projection, damping)
    return CubicSpline(np.log(np.add(projection.ells, 0.5)), projection.series.step * parts)


def forget_spectra() -> None:
    """Empty this process's store of projections, which holds the last few. CAMB's output stays."""
    for store in (_projection, _smooth_part, _wiggle_part, tracer_series):
        store.cache_clear()


@dataclass(frozen=True, eq=False)
class _Projection:
    """What the spectra of one set of tracers share, whatever their P(k)."""

    linear: LinearTheory
    series: RadialSeries
    z_mean: Floats
    ells: tuple[int, ...]
    k: Floats

    def multipoles(self) -> Iterator[tuple[int, slice, Complexes]]:
        """Each l, with its period of `k` and its Bessel factors."""
        for ell in self.ells:
            first = self.series.first_sample(ell) - self.series.first_sample(0)
            yield ell, slice(first, first + self.series.n_samples), self.series.bessel_factors(ell)


@lru_cache(maxsize=8)
def _projection(
    cosmology: Cosmology, nzs: tuple[RedshiftDistribution, ...], ells: tuple[int, ...]
) -> _Projection:
    linear = linear_theory(cosmology)
    series = RadialSeries.build(linear, nzs)
    samples = np.arange(series.first_sample(0), series.first_sample(ells[-1]) + series.n_samples)
    z_mean = np.array([nz.mean for nz in nzs])
    return _Projection(linear, series, z_mean, ells, np.exp(series.step * samples))


@lru_cache(maxsize=8)
def _smooth_part(projection: _Projection, nonlinear: bool) -> Floats:
    """Each tracer of a pair carries the square root of halofit's boost."""
    series, z_mean = projection.series, projection.z_mean
    smooth = projection.linear.no_wiggle_power(projection.k)
    if nonlinear:
        model = halofit(projection.linear.cosmology)
        boost = np.sqrt(model.boost_at(z_mean[:, None])(projection.k))
        evolution = _evolution(model, z_mean, series.r_mpc_h)
    parts = []
    for ell, here, factors in projection.multipoles():
        if nonlinear:
            evolving = series.times(evolution(ell))
            legs = series.transform(evolving * factors) * boost[:, None, here]
        else:
            legs = series.transform(series.terms * factors)
        parts.append(_gram(legs, smooth[here]))
    return np.array(parts)


@lru_cache(maxsize=8)
def _wiggle_part(projection: _Projection, damping: Damping) -> Floats:
    """Each tracer of a pair carries the square root of the damping."""
    linear, series, z_mean = projection.linear, projection.series, projection.z_mean
    across, with_mu2, with_mu4 = damping_polynomial(linear.cosmology, z_mean, damping)[..., None]
    wiggle = linear.power(projection.k) - linear.no_wiggle_power(projection.k)
    damped = np.exp(-across * projection.k**2 / 2)
    k_along2 = (series.frequencies / linear.distance_mpc_h(z_mean)[:, None]) ** 2
    parts = []
    for ell, here, factors in projection.multipoles():
        mu2 = series.frequencies**2 / (series.frequencies**2 + (ell + 0.5) ** 2)
        along = np.exp(-k_along2 * (with_mu2 + with_mu4 * mu2) / 2)
        legs = series.transform(series.terms * factors * along[:, None]) * damped[:, None, here]
        parts.append(_gram(legs, wiggle[here]))
    return np.array(parts)


def _multipoles(lmax: int) -> tuple[int, ...]:
    """Where the spectra are computed. Some lie past lmax, so that the spline's end is not felt."""
    ells = list(range(8))
    while ells[-6] < lmax:
        step = _FINE_STEP if ells[-1] < _LAST_WIGGLE else _COARSE_STEP
        ells.append(ells[-1] + max(1, round(step * ells[-1])))
    return tuple(ells)


def _gram(legs: Floats, power: Floats) -> Floats:
    flat = legs.reshape(-1, legs.shape[-1])
    return ((flat * power) @ flat.T).reshape(2 * legs.shape[:2])


def _evolution(model: Halofit, z_mean: Floats, r_mpc_h: Floats) -> Callable[[int], Floats]:
    """How the boost at each distance differs from that at a tracer's mean redshift, for any l.

    It is taken at k = (l + 1/2) / r. That is exact for a wide n(z), and a thin one needs none.
    """
    local, at_mean = map(model.boost_at, (model.linear.redshift(_HALOFIT_R_MPC_H), z_mean[:, None]))

    def at(ell: int) -> Floats:
        k = (ell + 0.5) / _HALOFIT_R_MPC_H
        ratios = np.sqrt(local(k) / at_mean(k))
        return np.array([np.interp(r_mpc_h, _HALOFIT_R_MPC_H, ratio) for ratio in ratios])

    return at
