"""The galaxy density against each map, before and after the fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.special import chdtrc

from wtheta import progress
from wtheta.arrays import Complexes, Floats
from wtheta.weights.prepared import PreparedMaps
from wtheta.weights.result import WeightsFit

_MOST_BINS, _LEAST_PIXELS = 10, 30
# A mode that keeps less than this share of its variance was taken out by the fit.
_FITTED_AWAY = 0.05


@dataclass(frozen=True, eq=False)
class Densities:
    """The overdensity in each bin of a map, and its chi2 against no trend with clustering allowed
    for. The errors are correlated."""

    overdensity: Floats
    sigma: Floats
    chi2: float
    dof: int

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.dof, self.chi2)) if self.dof else np.nan


@dataclass(frozen=True, eq=False)
class Trend:
    """Up to ten bins of equal area in one map. `values` is the map's mean in each."""

    name: str
    values: Floats
    before: Densities
    after: Densities


def density_trends(fits: Sequence[WeightsFit]) -> list[list[Trend]]:
    """For each fit, a trend for each map in it, on the fit's pixels."""
    trends: list[list[Trend]] = [[] for _ in fits]
    groups = {id(fit.prepared): fit.prepared for fit in fits}.values()
    with progress.task("Density trends", sum(len(each.used) for each in groups)) as advance:
        for prepared in groups:
            for index in prepared.used:
                values, fields = _bins(prepared, index)
                alm = prepared.design.harmonics(fields)
                for own, fit in zip(trends, fits, strict=True):
                    if fit.prepared is prepared:
                        own.append(Trend(prepared.names[index], values, *_both(fit, fields, alm)))
                advance(1)
    return trends


def _bins(prepared: PreparedMaps, index: int) -> tuple[Floats, Floats]:
    """Each bin's mean value, and the field that gives its overdensity less the survey's."""
    # Rounding keeps tied values tied.
    values = prepared.scale[index] * (prepared.rotation[index] @ prepared.modes).round(9)
    coverage = prepared.coarse.fraction
    shares = np.linspace(0, 1, np.clip(values.size // _LEAST_PIXELS, 2, _MOST_BINS) + 1)[1:-1]
    edges = np.unique(np.quantile(values, shares, weights=coverage, method="inverted_cdf"))
    labels = np.searchsorted(edges, values)
    if labels.max() == 0:  # Most of the area has the highest value.
        labels = values == values.max()
    members = (labels == np.unique(labels)[:, None]) * coverage
    members /= members.sum(axis=1, keepdims=True)
    return members @ values + prepared.mean[index], members - coverage / coverage.sum()


def _both(fit: WeightsFit, fields: Floats, alm: Complexes) -> tuple[Densities, Densities]:
    pixels, posterior, linear = fit.pixel_covariance, fit.posterior, fit.choice.fit
    before, covariance = fields @ fit.overdensity, pixels.between(fields, alm)
    response = fields @ fit.prepared.modes.T
    shared = response @ posterior.gain @ pixels.across(linear.fields, linear.alm, fields, alm)
    left = covariance - shared - shared.T + response @ posterior.covariance @ response.T
    after = before - response @ posterior.mean
    return _densities(before, covariance, covariance), _densities(after, left, covariance)


def _densities(overdensity: Floats, covariance: Floats, unfitted: Floats) -> Densities:
    # The bins sum to zero, so the last follows from the others.
    variances, axes = eigh(covariance[:-1, :-1], unfitted[:-1, :-1])
    free = variances > _FITTED_AWAY
    chi2 = np.sum((overdensity[:-1] @ axes[:, free]) ** 2 / variances[free])
    sigma = np.sqrt(np.maximum(np.diag(covariance), 0))
    return Densities(overdensity, sigma, float(chi2), int(free.sum()))
