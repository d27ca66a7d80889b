"""Fits of many data vectors at once, and their statistics (Chan et al., section 3.1.4)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from wtheta.arrays import Bools, Floats
from wtheta.bao.estimators import PERCENTILES, Estimates
from wtheta.bao.fitter import Fitter
from wtheta.bao.selection import warn_of_ranges
from wtheta.bao.settings import FitSettings
from wtheta.errors import InputError
from wtheta.survey import DataVector
from wtheta.theory import Cosmology
from wtheta.threads import serial_blas

_ONE_SIGMA = np.ptp(PERCENTILES)


@dataclass(frozen=True, eq=False, kw_only=True)
class BaoBatch:
    """Arrays with one entry for each data vector. The fields that `BaoFit` has mean the same.

    estimates: of "mle" and "profile", and of "marginal" if the settings ask for the posterior. They
        hold the non-detections too.
    """

    settings: FitSettings
    estimates: Mapping[str, Estimates]
    chi2: Floats
    chi2_no_wiggles: Floats
    biases: Floats
    dof: int
    error_factor: float

    @property
    def estimator(self) -> str:
        """The key of `estimates` that gives `alpha` and `sigma`."""
        return self.settings.batch_estimator

    @property
    def detected(self) -> Bools:
        """Both criteria, and a feature. The other estimators give an interval even if chi2 is flat.

        If no BAO at all fits better by over 1, no alpha is within Delta chi2 = 1 of the best fit.
        """
        has_feature = self.settings.wiggles & (self.chi2 < self.chi2_no_wiggles + 1)
        return has_feature & self.passes(self.estimator, 1) & self.passes(self.estimator, 2)

    @property
    def p_value(self) -> Floats:
        return chdtrc(self.dof, np.maximum(self.chi2, 0))

    @property
    def alpha(self) -> Floats:
        """NaN without a detection."""
        return np.where(self.detected, self.estimates[self.estimator].alpha, np.nan)

    @property
    def sigma(self) -> Floats:
        """NaN without a detection."""
        return np.where(self.detected, self.estimates[self.estimator].sigma, np.nan)

    @property
    def significance(self) -> Floats:
        return np.sqrt(np.maximum(self.chi2_no_wiggles - self.chi2, 0))

    def passes(self, estimator: str, criterion: int) -> Bools:
        """Whether alpha +- sigma is inside the search: 1 the estimator's own, 2 that of "mle"."""
        judged = self.estimates["mle" if criterion == 2 else estimator]
        return judged.inside(*self.settings.alpha_range)

    def detections(self, estimator: str | None = None, criterion: int = 1) -> Estimates:
        """Those of `detected`, or else those of one estimator under one criterion."""
        kept, estimates = (
            self._kept(estimator, criterion),
            self.estimates[estimator or self.estimator],
        )
        return Estimates(estimates.alpha[kept], estimates.sigma[kept])

    def statistics(
        self, estimator: str | None = None, criterion: int = 1, *, truth: float = 1.0
    ) -> dict[str, float]:
        """Over `detections`. What too few of them leave undefined is NaN.

        `error_scale` is the factor on the errors with which 68% of them would cover `truth`.
        """
        kept, found = self._kept(estimator, criterion), self.detections(estimator, criterion)
        mean, scatter = _mean(found.alpha), _scatter(found.alpha)
        pulls, misses = (found.alpha - mean) / found.sigma, abs(found.alpha - truth) / found.sigma
        return {
            "detected_fraction": _mean(kept),
            "alpha_mean": mean,
            "alpha_mean_error": scatter / max(found.alpha.size, 1) ** 0.5,
            "alpha_scatter": scatter,
            "sigma_mean": _mean(found.sigma),
            "sigma_over_scatter": _mean(found.sigma) / (scatter or np.nan),
            "coverage": _mean(misses < 1),
            "error_scale": float(np.quantile(misses, _ONE_SIGMA)) if misses.size else np.nan,
            "coverage_of_mean": _mean(np.abs(pulls) < 1),
            "pull_mean": _mean(pulls),
            "pull_scatter": _scatter(pulls),
            "chi2_per_dof": _mean(self.chi2[kept]) / self.dof,
            "significance_mean": _mean(self.significance[kept]),
        }

    def _kept(self, estimator: str | None, criterion: int) -> Bools:
        return self.detected if estimator is None else self.passes(estimator, criterion)


@serial_blas()
def fit_bao_batch(
    vector: DataVector, samples: ArrayLike, cosmology: Cosmology, **options: Any
) -> BaoBatch:
    """Fit each row of `samples` as `fit_bao` would fit `vector` with that w, but run no chain.

    If `vector` has no covariance, all get the Gaussian one of the biases of their mean.
    """
    settings = FitSettings(**options)
    if settings.blind:
        raise InputError("A batch is for mocks, and is not blinded. Fit blind data with fit_bao.")
    samples = np.atleast_2d(samples)
    if samples.size and samples.shape[1:] == vector.w.shape:
        vector = replace(vector, w=samples.mean(axis=0))
    fitter = Fitter.build(vector, cosmology, settings)
    warn_of_ranges(fitter.selection, cosmology, settings)
    return fit_samples(fitter, samples)


def fit_samples(fitter: Fitter, samples: ArrayLike) -> BaoBatch:
    """Fit one or more w(theta) in the rows of the fitter's source."""
    w, smooth, factor = fitter.take(samples), fitter.changed(wiggles=False), fitter.error_factor
    biases = fitter.biases(w)
    profiles = fitter.profiles(w, biases)
    estimates = {"mle": profiles.maximum_likelihood(), "profile": profiles.moments()}
    if fitter.settings.batch_estimator == "marginal":
        estimates["marginal"] = fitter.posteriors(w, biases).percentiles()
    return BaoBatch(
        settings=fitter.settings,
        estimates={key: Estimates(e.alpha, e.sigma * factor) for key, e in estimates.items()},
        chi2=profiles.least,
        chi2_no_wiggles=smooth.profiles(w, smooth.biases(w)).least,
        biases=biases,
        dof=fitter.dof,
        error_factor=factor,
    )


def join_batches(batches: Sequence[BaoBatch]) -> BaoBatch:
    """One batch from several with the same settings."""
    estimates = {
        key: Estimates(
            np.concatenate([each.estimates[key].alpha for each in batches]),
            np.concatenate([each.estimates[key].sigma for each in batches]),
        )
        for key in batches[0].estimates
    }
    arrays: dict[str, Any] = {
        key: np.concatenate([getattr(each, key) for each in batches])
        for key in ("chi2", "chi2_no_wiggles", "biases")
    }
    return replace(batches[0], estimates=estimates, **arrays)


def _mean(values: Floats | Bools) -> float:
    return float(values.mean()) if values.size else np.nan


def _scatter(values: Floats) -> float:
    return float(values.std(ddof=1)) if values.size > 1 else np.nan
