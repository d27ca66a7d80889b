"""Pairs of clean and contaminated mocks, each fitted, weighted and measured (section 4)."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property

import numpy as np

from wtheta.arrays import Floats
from wtheta.debias.basis import LEAST_DENSITY
from wtheta.debias.closed_form import Debiaser
from wtheta.debias.ensemble import STAT_MOCKS, MockFits
from wtheta.measure import measure_weightings
from wtheta.mocks import Contamination, MockSurvey
from wtheta.survey import Catalog
from wtheta.weights import FitOptions, PreparedMaps, WeightsFit, fit_prepared


@dataclass(frozen=True, eq=False)
class MockBin:
    """One redshift bin's maps and kind of fit, and its true slopes in the contaminated mocks.

    `additive` lists the maps that truly add objects, whatever the fit assumes.
    """

    prepared: PreparedMaps
    options: FitOptions
    slope: Floats
    additive: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class WeightedMocks:
    """A job from a realisation's number to its `MockFits`, as one array.

    The survey's footprint is the debiaser's mask, which is not cut again.
    """

    survey: MockSurvey
    bins: Sequence[MockBin]
    debiaser: Debiaser

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def _contaminations(self) -> list[Contamination]:
        made: dict[bytes, Contamination] = {}
        for each in self.bins:
            if (key := each.slope.tobytes()) not in made:
                parts = each.prepared.split(each.slope, each.additive)
                kept = [np.asarray(p, np.float32)[self.debiaser.kept] for p in parts if np.ndim(p)]
                made[key] = Contamination(*kept)
        return [made[each.slope.tobytes()] for each in self.bins]

    def __call__(self, number: int) -> Floats:
        densities = self.survey.fields.draw(self.survey.seed, number)
        return np.concatenate([self._analyse(number, densities, kind) for kind in (False, True)])

    def _analyse(self, number: int, densities: Floats, contaminated: bool) -> Floats:
        catalogs, fits, weights = [], [], []
        for index, (each, density) in enumerate(zip(self.bins, densities, strict=True)):
            contamination = self._contaminations[index] if contaminated else None
            catalogs.append(catalog := self.survey.galaxies(number, index, density, contamination))
            fits.append(fit_prepared(catalog, each.prepared, min_overlap=0, **asdict(each.options)))
            rows = each.prepared.stack.footprint.locate(catalog)[0]
            true = each.prepared.split(contaminated * each.slope, each.additive, rows)[0]
            weights.append(
                1 / np.maximum(1 + np.array([true, fits[-1].parts(rows)[0]]), LEAST_DENSITY)
            )

        weightings: dict[str, Sequence[Floats | None]] = {
            "raw": [None] * len(catalogs),
            "fitted": [each[1] for each in weights],
        }
        if contaminated:
            weightings["true"] = [each[0] for each in weights]
        w = self._measure(catalogs, weightings)
        true = w.get("true", w["raw"])
        if contaminated and any(each.additive for each in self.bins):
            parts = [each.prepared.split(each.slope, each.additive) for each in self.bins]
            true = true + self.debiaser.subtraction(_weighted(catalogs, weightings["true"]), parts)
        correction = self.debiaser.correction(
            fits,
            _weighted(catalogs, weightings["fitted"]),
            statistical=contaminated and number < STAT_MOCKS,
        )
        scores = [
            _scores(fit, contaminated * each.slope)
            for fit, each in zip(fits, self.bins, strict=True)
        ]
        return MockFits(
            w["raw"],
            true,
            w["fitted"] + correction.subtracted,
            correction.over_correction(w["fitted"]),
            np.diag(correction.statistical),
            *np.transpose(scores),
        ).packed()

    def _measure(
        self, catalogs: Sequence[Catalog], weightings: Mapping[str, Sequence[Floats | None]]
    ) -> dict[str, Floats]:
        survey = self.survey
        results = measure_weightings(
            catalogs, weightings, survey.footprint, survey.bins, cross=survey.cross, min_overlap=0
        )
        return {name: result.w for name, result in results.items()}


def _weighted(catalogs: Sequence[Catalog], weights: Sequence[Floats | None]) -> list[Catalog]:
    return [replace(c, weights=each) for c, each in zip(catalogs, weights, strict=True)]


def _scores(fit: WeightsFit, true_slope: Floats) -> tuple[float, float, float, float]:
    """Eq. 14 and its degrees of freedom, the fitted map's mean squared error, and if it is OLS."""
    prepared = fit.prepared
    truth = prepared.from_slopes @ true_slope
    # A ridge prior's errors hold over the prior, so one set of true slopes cannot test them.
    chi2, error = fit.plain.chi2(truth), fit.posterior.mean - truth
    squared = np.average((error @ prepared.modes) ** 2, weights=prepared.coarse.fraction)
    return chi2, fit.dof, squared, fit.choice.estimator == "ols"
