"""The choices that define a BAO fit, with their defaults."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wtheta.errors import InputError
from wtheta.theory.damping import Damping, check_damping

ESTIMATORS = ("mle", "profile", "mcmc", "marginal")
CROSS = ("all", "adjacent", "none")
CHAN_ET_AL: dict[str, Any] = {"damping": 5.2, "amplitude_prior": None}

# The templates, and by default the prior on alpha, reach this far beyond the search interval.
ALPHA_MARGIN = 0.2
_ALPHA_LIMITS, _PRIOR_LIMITS = (0.4, 2.5), (0.2, 3.0)
_MIN_SEARCH = 0.01
# A much narrower prior on B would drown chi2 in rounding.
_FIXED = 1e-3


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """The keyword options of `fit_bao`. Ranges of angle keep the midpoints strictly inside them.

    bias_range_deg: by default 0.5-2.5 deg, or the lowest third of data that start beyond that.
    tomo_bins: the redshift bins to fit, counted from 0. By default all.
    cross: which of the data's cross-correlations to fit: "all", "adjacent" or "none".
    damping: "auto", or S in Mpc/h.
    amplitude_prior: the width of a Gaussian about B = 1, or None.
    broadband_terms: the number of A_i, which multiply 1, 1 / theta, 1 / theta^2 and so on.
    alpha_range: the search interval, inside which a detection's interval must lie.
    alpha_prior: the ends of the posterior's flat prior. By default 0.2 beyond `alpha_range`.
    estimator: "mle", "profile", "mcmc", or "marginal" for the same posterior with no chain.
    wiggles: without them the template has no BAO.
    mean_of: the data are the mean of this many surveys, each of which has the given covariance.
    z_eff: where D_M / r_d is quoted. By default the redshift at which the fit measures it.
    blind: leave alpha, and all that shows it, out of the result.
    seed: of the chain.
    """

    theta_range_deg: tuple[float, float] = (0.5, 5.0)
    bias_range_deg: tuple[float, float] | None = None
    tomo_bins: Sequence[int] | None = None
    cross: str = "all"
    damping: Damping = "auto"
    amplitude_prior: float | None = 0.4
    broadband_terms: int = 3
    alpha_range: tuple[float, float] = (0.8, 1.2)
    alpha_prior: tuple[float, float] | None = None
    estimator: str = "mle"
    wiggles: bool = True
    mean_of: int = 1
    z_eff: float | None = None
    blind: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for what, value, known in (
            ("estimator", self.estimator, ESTIMATORS),
            ("choice of cross-correlations", self.cross, CROSS),
        ):
            if value not in known:
                raise InputError(f"There is no {what} {value!r}. Use {', '.join(known)}.")
        for what, count, least in (
            ("number of broadband terms", self.broadband_terms, 0),
            ("number of surveys in the mean", self.mean_of, 1),
            ("seed", self.seed, 0),
        ):
            if not isinstance(count, int | np.integer) or count < least:
                raise InputError(f"The {what} is {count}. Give a whole number, {least} or more.")
        if self.amplitude_prior is not None and not _FIXED <= self.amplitude_prior < np.inf:
            raise InputError(
                f"The amplitude prior is {self.amplitude_prior}. Give none, or a width of "
                f"{_FIXED:g} or more. That width already fixes the amplitudes."
            )
        check_damping(self.damping)
        self._check_alphas()

    def _check_alphas(self) -> None:
        (low, high), (least, most) = self.alpha_range, _ALPHA_LIMITS
        if not least <= low <= high - _MIN_SEARCH <= most - _MIN_SEARCH:
            raise InputError(
                f"The search for alpha runs from {low:g} to {high:g}. Templates reach from "
                f"{least:g} to {most:g}: give an interval within that, at least {_MIN_SEARCH:g} "
                "wide (--alpha-range)."
            )
        (first, last), (least, most) = self.prior_range, _PRIOR_LIMITS
        if not (least <= first <= low and high <= last <= most):
            raise InputError(
                f"The prior on alpha runs from {first:g} to {last:g}. It must hold the search "
                f"interval, {low:g}-{high:g}, and lie within {least:g}-{most:g} (--alpha-prior)."
            )

    @property
    def prior_range(self) -> tuple[float, float]:
        return self.alpha_prior or self._widened

    @property
    def template_range(self) -> tuple[float, float]:
        ends = (*self.prior_range, *self._widened)
        return min(ends), max(ends)

    @property
    def batch_estimator(self) -> str:
        """The estimator that gives the same numbers without a chain."""
        return "marginal" if self.estimator == "mcmc" else self.estimator

    def moved(self, offset: float) -> Self:
        """With the search interval and the prior moved, as far as the templates reach."""

        def shifted(ends: tuple[float, float], limits: tuple[float, float]) -> tuple[float, float]:
            return max(ends[0] + offset, limits[0]), min(ends[1] + offset, limits[1])

        prior = self.alpha_prior and shifted(self.alpha_prior, _PRIOR_LIMITS)
        return replace(
            self, alpha_range=shifted(self.alpha_range, _ALPHA_LIMITS), alpha_prior=prior
        )

    @property
    def _widened(self) -> tuple[float, float]:
        low, high = self.alpha_range
        return round(low - ALPHA_MARGIN, 12), round(high + ALPHA_MARGIN, 12)
