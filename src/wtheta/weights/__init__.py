"""Systematics weights from survey-property maps (Wagoner et al., section 3)."""

from wtheta.weights.estimators import METHODS, Method
from wtheta.weights.fit import choose_nside, fit_prepared, fit_samples, fit_weights
from wtheta.weights.model import WeightMap
from wtheta.weights.options import FitOptions
from wtheta.weights.prepared import PreparedMaps, prepare_maps
from wtheta.weights.result import WeightsFit, on_shared_area
from wtheta.weights.transforms import log_map
from wtheta.weights.trends import Trend, density_trends

__all__ = [
    "METHODS",
    "FitOptions",
    "Method",
    "PreparedMaps",
    "Trend",
    "WeightMap",
    "WeightsFit",
    "choose_nside",
    "density_trends",
    "fit_prepared",
    "fit_samples",
    "fit_weights",
    "log_map",
    "on_shared_area",
    "prepare_maps",
]
