"""The steps of a BAO fit, in order."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from wtheta.arrays import Floats
from wtheta.bao.batch import BaoBatch, fit_samples
from wtheta.bao.bias import MIN_BIAS, with_biases
from wtheta.bao.estimators import PERCENTILES, Estimates, alpha_grid, from_percentiles
from wtheta.bao.fitter import Fitter
from wtheta.bao.mcmc import BaoChain, sample_posterior
from wtheta.bao.result import BaoFit, Solution
from wtheta.bao.selection import choose_rows, mean_redshifts, warn_of_ranges
from wtheta.bao.settings import ALPHA_MARGIN, FitSettings
from wtheta.covariance import invert_covariance
from wtheta.survey import DataVector
from wtheta.theory import Cosmology, linear_theory
from wtheta.threads import serial_blas

logger = logging.getLogger(__name__)

_PROFILE_STEP = 0.001
_POOR_FIT = 1e-3


@serial_blas()
def fit_bao(vector: DataVector, cosmology: Cosmology, **options: Any) -> BaoFit:
    """Fit each tracer's bias, then the dilation alpha (Chan et al., sections 2.1 and 3.1).

    Every tracer needs its n(z). A vector with no covariance gets the Gaussian one, which needs
    its area and densities. `options` are the fields of `FitSettings`.
    """
    return fit_source(Fitter.build(vector, cosmology, FitSettings(**options)))


def check_fit(vector: DataVector, cosmology: Cosmology, **options: Any) -> None:
    """Refuse, before w is measured, the rows or the covariance that `fit_bao` would refuse."""
    selection = choose_rows(vector, cosmology, FitSettings(**options))
    if vector.survey_terms:
        invert_covariance(selection.vector.select(selection.inside))


def fit_source(fitter: Fitter) -> BaoFit:
    """Fit the data vector that a fitter was built for."""
    settings, inside = fitter.settings, fitter.inside
    warn_of_ranges(fitter.selection, fitter.cosmology, settings)
    batch = fit_samples(fitter, fitter.source.w)
    w, (biases,), (best,) = fitter.vector.w, batch.biases, batch.estimates["mle"].alpha
    chain = sample_posterior(fitter, w, biases) if settings.estimator == "mcmc" else None
    if chain:
        batch = _with_chain(batch, chain)
    (equations,) = fitter.equations(w[None], batch.biases, [best])
    amplitudes = equations.minimum()[1][:, 0, 0]
    solution = _solution(fitter, batch, amplitudes, chain)
    offsets = _offsets(float(batch.estimates["mle"].sigma[0]) if batch.detected[0] else 0)
    rise = fitter.chi2(w[None], batch.biases, best + offsets)[0] if offsets.size else offsets
    z_mean = mean_redshifts(fitter.vector)
    z_pivot = fitter.weighted(z_mean, biases)
    z_eff = settings.z_eff or z_pivot
    fit = BaoFit(
        settings=settings,
        cosmology=fitter.cosmology,
        solution=None if settings.blind else solution,
        sigma=float(batch.sigma[0]) if batch.detected[0] else None,
        chi2=float(batch.chi2[0]),
        chi2_no_wiggles=float(batch.chi2_no_wiggles[0]),
        significance=float(batch.significance[0]),
        p_value=float(batch.p_value[0]),
        dof=batch.dof,
        offsets=offsets,
        chi2_rise=rise - batch.chi2[0],
        vector=with_biases(fitter.vector, biases).select(inside),
        bins=fitter.selection.bins,
        rows=fitter.rows[inside],
        residuals=w[inside] - solution.model,
        amplitudes=amplitudes,
        biases=biases,
        z_mean=z_mean,
        z_pivot=z_pivot,
        z_eff=z_eff,
        dm_over_rd_fiducial=linear_theory(fitter.cosmology).dm_over_rd(z_eff),
        hartlap=fitter.precision.hartlap,
        error_factor=batch.error_factor,
        convergence=chain.convergence if chain else None,
    )
    _warn_of_misfit(fit)
    return fit


def _with_chain(batch: BaoBatch, chain: BaoChain) -> BaoBatch:
    sampled = from_percentiles(np.quantile(chain.alpha, PERCENTILES)[:, None])
    scaled = Estimates(sampled.alpha, sampled.sigma * batch.error_factor)
    return replace(batch, estimates={**batch.estimates, batch.estimator: scaled})


def _solution(
    fitter: Fitter, batch: BaoBatch, amplitudes: Floats, chain: BaoChain | None
) -> Solution:
    model, smooth, w = fitter.model, fitter.changed(wiggles=False), fitter.vector.w[None]
    (biases,), (best,) = batch.biases, batch.estimates["mle"].alpha
    signal = model.signal(fitter.template(biases, best), amplitudes)
    terms = model.solver @ (w[0, fitter.inside] - signal)
    alphas = alpha_grid(fitter.settings.alpha_range, _PROFILE_STEP)
    return Solution(
        alpha=float(batch.alpha[0]) if batch.detected[0] else None,
        alpha_grid=alphas,
        chi2_profile=fitter.chi2(w, batch.biases, alphas)[0],
        chi2_profile_no_wiggles=smooth.chi2(w, smooth.biases(w), alphas)[0],
        model=signal + model.basis @ terms,
        smooth=model.signal(smooth.template(biases, best), amplitudes) + model.basis @ terms,
        broadband=model.powers(terms),
        chain=chain,
    )


def _offsets(sigma: float) -> Floats:
    """Three errors to each side. The ends of the search interval would give alpha away."""
    return np.linspace(-1, 1, 121 if sigma else 0) * min(3 * sigma, ALPHA_MARGIN)


def _warn_of_misfit(fit: BaoFit) -> None:
    for tracer in fit.vector.tracers:
        if tracer.bias == MIN_BIAS:
            logger.warning("%s shows no clustering: its bias is held at %g.", tracer.name, MIN_BIAS)
    if fit.p_value < _POOR_FIT:
        logger.warning(
            "The fit is poor: chi2 is %.1f for %d degrees of freedom. Do not trust its error. "
            "Check the covariance, and that the data are in the order of the n(z).",
            *(fit.chi2, fit.dof),
        )
    elif fit.p_value > 1 - _POOR_FIT:
        logger.warning(
            "chi2 is only %.1f for %d degrees of freedom. Unless the data are a theory or a mean "
            "of mocks (--mean-of), the covariance is too large, or is an inverse covariance.",
            *(fit.chi2, fit.dof),
        )
