"""The steps of a BAO fit, in order."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wtheta.arrays import Bools, Floats, Ints, frozen
from wtheta.bao.bias import (
    BIAS_RANGE_DEG,
    MIN_BIAS,
    bias_rows,
    fit_biases,
    with_gaussian_covariance,
)
from wtheta.bao.estimators import ESTIMATORS, maximum_likelihood
from wtheta.bao.likelihood import BROADBAND_TERMS, LinearModel
from wtheta.bao.result import BaoFit
from wtheta.bao.selection import (
    check_finite,
    check_peaks,
    check_pixels,
    check_row_counts,
    choose_tracers,
)
from wtheta.covariance import Precision, invert_covariance
from wtheta.covariance.gaussian import bin_edges_deg
from wtheta.errors import InputError
from wtheta.survey import DataVector
from wtheta.theory import Cosmology, Damping, Templates, build_templates, linear_theory
from wtheta.theory.spectra import distributions

logger = logging.getLogger(__name__)

ALPHA_RANGE = (0.8, 1.2)
_ALPHAS = frozen(np.linspace(*ALPHA_RANGE, 401))
_POOR_FIT = 1e-3


def fit_bao(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    theta_range_deg: tuple[float, float] = (0.5, 5.0),
    tomo_bins: Sequence[int] | None = None,
    damping: Damping = "auto",
    amplitude_prior: float | None = 0.4,
    bias_range_deg: tuple[float, float] = BIAS_RANGE_DEG,
    estimator: str = "mle",
    wiggles: bool = True,
) -> BaoFit:
    """Fit each tracer's bias, then the dilation alpha (Chan et al., sections 2.1 and 3.1).

    Every tracer needs its n(z). A vector with no covariance gets the Gaussian one, which needs
    its area and densities. Ranges keep the midpoints strictly inside them. `tomo_bins` counts
    from 0. `amplitude_prior` is the width of a Gaussian about B = 1, or None. `estimator` is "mle"
    or "profile". Without `wiggles` the template has no BAO.
    """
    _check_options(estimator, amplitude_prior)
    vector, rows, inside, for_bias = _choose_rows(
        vector, cosmology, theta_range_deg, tomo_bins, bias_range_deg
    )
    used = inside | for_bias
    edges = None if vector.covariances else bin_edges_deg(vector)[used]
    vector, rows, inside, for_bias = vector.select(used), rows[used], inside[used], for_bias[used]
    check_finite(vector)

    templates = build_templates(
        vector, cosmology, alpha_range=ALPHA_RANGE, damping=damping, wiggles=wiggles
    )
    parts = templates.parts()
    if edges is not None:
        binned = replace(vector, edges_deg=edges)
        binned = with_gaussian_covariance(binned, cosmology, damping, parts, for_bias)
        vector = replace(vector, covariances=binned.covariances)
    precision = invert_covariance(vector.select(inside))
    biases = fit_biases(vector, parts, for_bias)
    tracers = [replace(t, bias=float(b)) for t, b in zip(vector.tracers, biases, strict=True)]
    vector = replace(vector, tracers=tracers).select(inside)
    templates, rows = templates.select(inside), rows[inside]
    fit = _fit_alpha(vector, rows, precision, templates, cosmology, amplitude_prior, estimator)
    _warn_of_misfit(fit)
    return fit


def check_fit(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    theta_range_deg: tuple[float, float],
    tomo_bins: Sequence[int] | None,
    bias_range_deg: tuple[float, float],
) -> None:
    """Refuse, before w is measured, the rows or the covariance that `fit_bao` would refuse."""
    vector, _, inside, _ = _choose_rows(
        vector, cosmology, theta_range_deg, tomo_bins, bias_range_deg
    )
    if vector.covariances:
        invert_covariance(vector.select(inside))


def _choose_rows(
    vector: DataVector,
    cosmology: Cosmology,
    theta_range_deg: tuple[float, float],
    tomo_bins: Sequence[int] | None,
    bias_range_deg: tuple[float, float],
) -> tuple[DataVector, Ints, Bools, Bools]:
    """The chosen tracers, where their rows were, and which rows serve alpha and the biases."""
    vector, rows = choose_tracers(vector, tomo_bins)
    inside = vector.inside(*theta_range_deg)
    check_peaks(vector, inside, linear_theory(cosmology), ALPHA_RANGE)
    check_pixels(vector, inside)
    check_row_counts(vector, inside, BROADBAND_TERMS + 3)
    return vector, rows, inside, bias_rows(vector, bias_range_deg)


def _fit_alpha(
    vector: DataVector,
    rows: Ints,
    precision: Precision,
    templates: Templates,
    cosmology: Cosmology,
    amplitude_prior: float | None,
    estimator: str,
) -> BaoFit:
    biases = np.array([tracer.bias for tracer in vector.tracers])
    model = LinearModel.build(vector, precision.whitener, amplitude_prior)
    profile, _ = model.minimise(templates.w(biases, _ALPHAS), vector.w)
    best, estimate = maximum_likelihood(_ALPHAS, profile), ESTIMATORS[estimator](_ALPHAS, profile)
    # The profile estimator gives numbers even for a flat chi2, so it takes the other's verdict.
    detected = not np.isnan(best.sigma)
    template = templates.w(biases, best.alpha)
    (chi2,), (amplitudes,) = model.minimise(template[None], vector.w)
    curve, broadband = model.best_model(template, amplitudes, vector.w)
    error_factor = precision.variance_factor(model.n_parameters) ** 0.5
    z_mean = np.array([nz.mean for nz in distributions(vector.tracers)])
    z_eff = float(_shares(model, templates, biases) @ z_mean[vector.tracer_pairs].mean(axis=1))
    return BaoFit(
        alpha=estimate.alpha if detected else None,
        sigma=estimate.sigma * error_factor if detected else None,
        chi2=float(chi2),
        dof=len(vector) - model.n_parameters,
        estimator=estimator,
        alpha_grid=_ALPHAS,
        chi2_profile=profile,
        vector=vector,
        rows=rows,
        model=curve,
        amplitudes=amplitudes,
        broadband=broadband,
        biases=biases,
        z_mean=z_mean,
        z_eff=z_eff,
        dm_over_rd_fiducial=linear_theory(cosmology).dm_over_rd(z_eff),
        hartlap=precision.hartlap,
        error_factor=error_factor,
    )


def _shares(model: LinearModel, templates: Templates, biases: Floats) -> Floats:
    below, centre, above = templates.w(biases, [0.999, 1.0, 1.001])
    return model.shares(centre, (above - below) / 0.002)


def _check_options(estimator: str, amplitude_prior: float | None) -> None:
    if estimator not in ESTIMATORS:
        raise InputError(f"There is no estimator {estimator!r}. Use {' or '.join(ESTIMATORS)}.")
    if amplitude_prior is not None and not 0 < amplitude_prior < np.inf:
        raise InputError(f"The amplitude prior is {amplitude_prior}. Give a width above 0 or none.")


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
