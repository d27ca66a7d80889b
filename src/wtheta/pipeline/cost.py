"""The time and the memory of a run and of a mock, from their sizes alone.

The constants suit one core of an AMD EPYC. benchmarks/check_accuracy.py tests them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wtheta.measure.coverage import Coverage
from wtheta.measure.pairs import pair_seconds
from wtheta.measure.resolution import band_seconds, plan_bands
from wtheta.mocks.pixel_route import PixelRoute
from wtheta.mocks.survey import usual_nside
from wtheta.pipeline.config import Config
from wtheta.sphere.pixels import pixel_area_sr
from wtheta.survey import AngularBins
from wtheta.survey.datavector import tracer_pairs

_START_GB = 0.3


@dataclass(frozen=True)
class Fitting:
    """The maps with their second-order terms, on the finest grid of all; and each fit's nside."""

    templates: int
    pixels: int
    finest_nside: int
    nsides: Sequence[int]


@dataclass(frozen=True)
class Workload:
    """`counts` has each redshift bin's number of galaxies."""

    coverage: Coverage
    counts: Sequence[int]
    input_bytes: int
    fitting: Fitting | None


@dataclass(frozen=True)
class Need:
    """The time of all threads together, and the peak memory of one process."""

    cpu_seconds: float
    memory_gb: float


@dataclass(frozen=True)
class Cost:
    """`steps` has the run's CPU seconds. A `weighted_mock` validates or calibrates the weights.

    Randoms allow no mocks.
    """

    run: Need
    steps: Mapping[str, float]
    mock: Need | None
    weighted_mock: Need | None


def estimate_cost(config: Config, work: Workload) -> Cost:
    """For a run that finds nothing stored, with the kernels compiled."""
    model = _Model(config, work)
    mock = model.mock() if work.coverage.is_mask else None
    weighted = model.weighted_mock(work.fitting) if work.fitting else None
    steps = {"reading": model.reading()}
    if work.fitting:
        steps["weights"] = model.weights(work.fitting)
    steps["w(theta)"] = model.measurement()
    if weighted and config.weights and config.weights.mocks:
        steps["calibration"] = config.weights.mocks * weighted.cpu_seconds
    steps["covariance, fit and report"] = model.rest()
    return Cost(Need(sum(steps.values()), model.run_gb()), steps, mock, weighted)


class _Model:
    def __init__(self, config: Config, work: Workload) -> None:
        self._config, self._work, self._coverage = config, work, work.coverage
        self._bins = AngularBins.parse(config.measure.bins)
        self._pairs = tracer_pairs(len(work.counts), config.measure.cross)
        self._tracers, self._galaxies = len(work.counts), sum(work.counts)
        self._area_sr, self._size = work.coverage.area_sr, len(work.coverage.source)
        self._field_nside = config.mocks.nside or usual_nside(self._bins)

    def reading(self) -> float:
        """With the start, the checksums, and the drawing of a simulated survey."""
        seconds = 1.5 + 4e-9 * self._work.input_bytes + 1e-7 * self._galaxies
        if self._config.tracers[0].has_data:
            return seconds
        maps = self._config.weights.simulated_maps if self._config.weights else 0
        return seconds + 2 + 3 * self._drawing + 1.5e-7 * maps * self._size

    def weights(self, fit: Fitting) -> float:
        """Stacking the maps, the fits with their correction and trends, and writing them."""
        stacking = 1e-7 * fit.templates * fit.pixels
        shared = sum((2.4 + 0.09 * fit.templates) * _transforms(each) for each in set(fit.nsides))
        writing = 4e-7 * self._tracers * fit.pixels + 8e-7 * self._galaxies
        errors = 0.2 * fit.templates * self._tracers * _transforms(min(fit.finest_nside, 512) // 2)
        return stacking + shared + self._fits(fit) + errors + writing

    def _fits(self, fit: Fitting) -> float:
        return sum(0.05 + (1.7 + 0.08 * fit.templates) * _transforms(n) for n in fit.nsides)

    def measurement(self) -> float:
        config, patches = self._config, self._config.measure.jackknife or 1
        weightings = 1 + bool(config.weights) + bool(config.tracers[0].compare_weight)
        if config.tracers[0].counts:
            pixels = [min(count, self._size) for count in self._work.counts]
            return weightings * (self._galaxy_pairs(pixels) + self._counted_terms(pixels))
        terms = self._integrated_terms(weightings, patches)
        if not self._coverage.is_mask:
            terms = min(terms, self._counted_terms(self._work.counts))
        return self._catalog_pairs(weightings) + terms

    def _catalog_pairs(self, weightings: int) -> float:
        is_weighted = weightings > 1 or any(each.weight for each in self._config.tracers)
        pairs = self._galaxy_pairs(self._work.counts) * (1 + 0.5 * is_weighted)
        return pairs + 5e-7 * weightings * self._galaxies

    def _galaxy_pairs(self, counts: Sequence[int]) -> float:
        return sum(self._between(counts[a], counts[b], a == b) for a, b in self._pairs)

    def _between(self, n_a: int, n_b: int, auto: bool) -> float:
        return pair_seconds(max(n_a, 1), n_b, self._area_sr, self._bins.edges_rad, auto)

    def _counted_terms(self, counts: Sequence[int]) -> float:
        size = self._size
        return self._between(size, size, True) + sum(self._between(size, n, False) for n in counts)

    def _integrated_terms(self, weightings: int, patches: int = 1) -> float:
        number = max(*self._work.counts, 1)
        return (self._tracers * weightings + 1) * sum(
            band_seconds(band, self._coverage, number, each) / 2
            for each in {1, patches}
            for band in plan_bands(self._coverage, self._bins.edges_rad, number, each)
        )

    def rest(self) -> float:
        config, points = self._config, len(self._pairs) * len(self._bins)
        fits = (1 + 2 * config.bao.robustness) if config.bao else 0
        report = 2.5 + self._tracers * (0.5 + bool(config.weights))
        return config.has_theory + 0.3 * fits * len(self._pairs) + report + 4e-6 * points**2

    def run_gb(self) -> float:
        fit, points = self._work.fitting, len(self._pairs) * len(self._bins)
        held = 100 * self._galaxies + 40 * self._size + 150 * points**2
        if not fit:
            return _START_GB + (held + 100 * self._galaxies) / 2**30
        fitting = fit.pixels * (4 * fit.templates + 16 * self._tracers + 40)
        return _START_GB + (held + max(fitting + 2e8, 300 * self._galaxies)) / 2**30

    @cached_property
    def _cells(self) -> float:
        return self._area_sr / pixel_area_sr(self._field_nside)

    @cached_property
    def _drawing(self) -> float:
        """The density fields of one mock."""
        return self._tracers * (0.11 * (self._field_nside / 1024) ** 2.3 + 5e-8 * self._cells)

    def mock(self) -> Need:
        fields_gb = (
            _START_GB + self._tracers * (30 * self._field_nside**2 + 8 * self._cells) / 2**30
        )
        resolves = PixelRoute.resolves(self._field_nside, self._bins)
        if resolves and self._config.mocks.route != "points":
            return Need(2 * self._drawing, fields_gb)
        seconds = self._drawing + self._catalog_pairs(1) + self._integrated_terms(1) / 2
        return Need(seconds, fields_gb + (150 * self._galaxies + 40 * self._size) / 2**30)

    def weighted_mock(self, fit: Fitting) -> Need:
        """A clean and a contaminated survey, each fitted and measured."""
        each = self._fits(fit) + self._catalog_pairs(3) + self._integrated_terms(2)
        return Need(self._drawing + 2 * each, self.run_gb())


def _transforms(nside: int) -> float:
    """The time of harmonic transforms, over that at nside 256."""
    return float(np.power(nside / 256, 2.4))
