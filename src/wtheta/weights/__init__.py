"""Systematics weights from survey-property maps (Wagoner et al., section 3)."""

from wtheta.weights.estimators import METHODS, Method
from wtheta.weights.fit import choose_nside, fit_prepared, fit_samples, fit_weights
from wtheta.weights.prepared import PreparedMaps, prepare_maps
from wtheta.weights.result import WeightsFit, shared_footprint
from wtheta.weights.transforms import log_map

__all__ = [
    "METHODS",
    "Method",
    "PreparedMaps",
    "WeightsFit",
    "choose_nside",
    "fit_prepared",
    "fit_samples",
    "fit_weights",
    "log_map",
    "prepare_maps",
    "shared_footprint",
]
