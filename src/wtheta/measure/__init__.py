"""Measuring w(theta)."""

from wtheta.measure.estimator import measure, measure_weightings
from wtheta.measure.harmonic import measure_harmonic
from wtheta.measure.pairs import PairCounts, count_pairs
from wtheta.measure.patches import Patches
from wtheta.measure.result import Jackknife, Measurement

__all__ = [
    "Jackknife",
    "Measurement",
    "PairCounts",
    "Patches",
    "count_pairs",
    "measure",
    "measure_harmonic",
    "measure_weightings",
]
