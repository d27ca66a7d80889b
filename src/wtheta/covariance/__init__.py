"""Covariances of w(theta), from theory, mocks or both, and the one place that inverts them."""

from wtheta.covariance.comparison import Comparison
from wtheta.covariance.gaussian import gaussian_covariance, gaussian_matrix
from wtheta.covariance.layout import bin_edges_deg, with_mask, with_resolution
from wtheta.covariance.precision import Precision, invert_covariance
from wtheta.covariance.sampled import (
    Modes,
    composite_modes,
    corrected_covariance,
    eigenmode_covariance,
    eigenmodes,
    mock_covariance,
)

__all__ = [
    "Comparison",
    "Modes",
    "Precision",
    "bin_edges_deg",
    "composite_modes",
    "corrected_covariance",
    "eigenmode_covariance",
    "eigenmodes",
    "gaussian_covariance",
    "gaussian_matrix",
    "invert_covariance",
    "mock_covariance",
    "with_mask",
    "with_resolution",
]
