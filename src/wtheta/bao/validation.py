"""The BAO fit tried on mocks whose alpha is 1: Tables 1-7 of Chan et al. for any survey."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from wtheta.arrays import Floats
from wtheta.bao.batch import BaoBatch, fit_samples, join_batches
from wtheta.bao.damping import DampingFit, fit_source_damping
from wtheta.bao.estimators import alpha_grid
from wtheta.bao.fitter import Fitter
from wtheta.bao.selection import choose_rows, warn_of_ranges
from wtheta.bao.settings import CHAN_ET_AL, FitSettings
from wtheta.bao.variants import (
    Variant,
    cosmology_variant,
    other_preset,
    shift_variant,
    stretch_variant,
    vary,
)
from wtheta.covariance import Comparison, gaussian_covariance, mock_covariance
from wtheta.errors import InputError
from wtheta.progress import task
from wtheta.survey import CovarianceTerm, DataVector
from wtheta.theory import Cosmology
from wtheta.theory.spectra import biases
from wtheta.threads import serial_blas

logger = logging.getLogger(__name__)

# In the order of Tables 1-7. Each is the group of some variants.
TABLES = (
    *("estimators", "template cosmology", "n(z)", "redshift bins"),
    *("broadband", "covariance", "wide search"),
)
_FOLDS = 10
# With fewer mocks for each point, fits with their covariance show little but its noise.
_MOCKS_PER_POINT = 2


@dataclass(frozen=True, eq=False)
class Case:
    """The fits of all mocks, and of their mean, under one variant that should give `predicted`."""

    table: str
    name: str
    predicted: float
    mocks: BaoBatch
    mean: BaoBatch

    def rows(self) -> Iterator[dict[str, Any]]:
        for criterion, (estimator, of_mean) in product((1, 2), self.mean.estimates.items()):
            yield {
                "case": self.name,
                "estimator": estimator,
                "criterion": criterion,
                "predicted": self.predicted,
                "mean_fit_alpha": float(of_mean.alpha[0]),
                "mean_fit_sigma": float(of_mean.sigma[0]),
                **self.mocks.statistics(estimator, criterion, truth=self.predicted),
            }


@dataclass(frozen=True, eq=False)
class MockFits:
    """The first of `cases` has the given settings, and the analytic covariance.

    vector, samples: the fitted rows, with the mocks' mean, and each mock in them.
    analytic_chi2_per_dof: of the mocks about their mean. The `unresolved` one has all small-scale
        power in its covariance, as that of real data does, also what the mocks lack.
    alphas, mean_chi2: chi2 of the mean, with one survey's covariance, for some templates.
    """

    settings: FitSettings
    vector: DataVector
    samples: Floats
    cases: Sequence[Case]
    analytic_chi2_per_dof: float
    unresolved_chi2_per_dof: float
    damping: DampingFit
    alphas: Floats
    mean_chi2: Mapping[str, Floats]

    def table(self, name: str) -> list[dict[str, Any]]:
        """One of `TABLES`, from the fiducial case on: each estimator under each criterion."""
        own = [case for case in self.cases[1:] if case.table == name]
        return [row for case in (self.cases[0], *own) for row in case.rows()]

    def summary(self) -> dict[str, object]:
        """The statistics of what `fit_bao` gives with these settings, then the tables."""
        return replace(self.cases[0].mocks, settings=self.settings).statistics() | {
            "analytic_chi2_per_dof": self.analytic_chi2_per_dof,
            "unresolved_chi2_per_dof": self.unresolved_chi2_per_dof,
            "estimator": self.settings.estimator,
            "damping": self.damping.rows(),
            "bao_tables": {name: self.table(name) for name in TABLES},
        }


@serial_blas()
def validate_fit(
    theory: DataVector,
    samples: Floats,
    cosmology: Cosmology,
    *,
    nonlinear: bool = True,
    **options: Any,
) -> MockFits:
    """Fit two or more mocks of `cosmology`, which are the rows of `samples`, in every way.

    `theory` has their rows, their tracers with the true biases, and their mask. `nonlinear` is that
    of their spectra. `options` are those of `fit_bao`. The posteriors are found without chains.
    """
    samples = np.asarray(samples, dtype=np.float64)
    if samples.shape[1:] != (len(theory),) or len(samples) < 2:
        raise InputError(
            f"The mocks have shape {samples.shape}. A validation needs 2 or more, each with the "
            f"{len(theory)} points of their theory."
        )
    given = FitSettings(**options)
    chosen = choose_rows(theory, cosmology, given)
    warn_of_ranges(chosen, cosmology, given)
    vector, settings = chosen.used_alone(replace(given, estimator="marginal", blind=False))
    samples = samples[:, chosen.rows[chosen.used]]
    vector = replace(vector, w=samples.mean(axis=0))

    def analytic(vector: DataVector, **form: Any) -> CovarianceTerm:
        return gaussian_covariance(vector, cosmology, nonlinear=nonlinear, **form)

    terms = {"own": analytic(vector), "unresolved": analytic(replace(vector, resolved_power=None))}
    fitter = Fitter.build(_covered(vector, terms["own"]), cosmology, settings)
    cases = _cases(fitter, samples, chosen.bins, analytic(vector, form="fsky"))
    both = replace(vector, covariances=terms).select(fitter.inside)
    comparison = Comparison(both, both.covariances, samples[:, fitter.inside])
    alphas = alpha_grid(settings.alpha_range, 0.002)
    return MockFits(
        given,
        comparison.vector_with("own"),
        samples[:, fitter.inside],
        cases,
        comparison.chi2_per_point("own"),
        comparison.chi2_per_point("unresolved"),
        fit_source_damping(fitter.changed(mean_of=len(samples))),
        alphas,
        _mean_chi2(fitter, alphas),
    )


def _cases(fitter: Fitter, samples: Floats, bins: list[int], f_sky: CovarianceTerm) -> list[Case]:
    """`bins` are the user's numbers of the fitter's tracers."""
    enough = len(samples) >= _MOCKS_PER_POINT * (len(fitter.vector) + 5)
    own = [Variant("covariance", "mock covariance")] * enough
    own += [Variant("estimators", "Chan et al., mock covariance", CHAN_ET_AL)] * enough
    area_only = Variant("covariance", "f_sky covariance")
    variants, cases = [*_variants(fitter, bins), area_only, *own], []
    with task("Fitting the mocks", len(variants)) as advance:
        for variant in variants:
            try:
                other, predicted = vary(fitter, biases(fitter.vector.tracers), variant)
                if variant is area_only or variant in own:
                    other = _with_covariance(
                        other, mock_covariance(samples) if variant in own else f_sky
                    )
                mocks = (_cross_validated if variant in own else fit_samples)(other, samples)
                mean = fit_samples(other.changed(mean_of=len(samples)), fitter.source.w)
                cases.append(Case(variant.group, variant.name, predicted, mocks, mean))
            except InputError as error:
                if not cases:
                    raise
                logger.warning("The case of %s is left out. %s", variant.name, error)
            advance(1)
    return cases


def _variants(fitter: Fitter, bins: list[int]) -> Iterator[Variant]:
    settings, count = fitter.settings, len(bins)
    yield Variant("estimators", "fiducial")
    yield Variant("estimators", "Chan et al., analytic covariance", CHAN_ET_AL)
    yield cosmology_variant(other_preset(fitter.cosmology))
    yield from (shift_variant(fitter.source, 0.03), stretch_variant(1.2))
    for first in sorted({1, count // 2} - {0, count}):
        name = f"bins {', '.join(map(str, bins[first:]))}"
        yield Variant("redshift bins", name, {"tomo_bins": range(first, count)})
    for terms in sorted({1, 2, 3} - {settings.broadband_terms}):
        yield Variant("broadband", f"broadband terms: {terms}", {"broadband_terms": terms})
    low, high = wide = settings.prior_range
    options = {"alpha_range": wide, "alpha_prior": wide}
    yield Variant("wide search", f"alpha in {low:g}-{high:g}", options)


def _cross_validated(fitter: Fitter, samples: Floats) -> BaoBatch:
    """Fit each mock with a covariance of others. Its own share would hide part of its scatter."""
    batches = []
    for fold in np.array_split(np.arange(len(samples)), _FOLDS):
        others = mock_covariance(np.delete(samples, fold, axis=0))
        batches.append(fit_samples(_with_covariance(fitter, others), samples[fold]))
    return join_batches(batches)


def _mean_chi2(fitter: Fitter, alphas: Floats) -> dict[str, Floats]:
    templates = {
        "damped": fitter,
        "undamped": fitter.changed(damping=0.0),
        "without BAO": fitter.changed(wiggles=False),
    }
    w = fitter.vector.w[None]
    return {name: each.chi2(w, each.biases(w), alphas)[0] for name, each in templates.items()}


def _covered(vector: DataVector, term: CovarianceTerm) -> DataVector:
    return replace(vector, covariances={"validation": term})


def _with_covariance(fitter: Fitter, term: CovarianceTerm) -> Fitter:
    return Fitter.build(_covered(fitter.source, term), fitter.cosmology, fitter.settings)
