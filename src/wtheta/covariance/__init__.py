"""Covariances of w(theta), and the one place that inverts them."""

from wtheta.covariance.gaussian import gaussian_covariance, gaussian_matrix
from wtheta.covariance.precision import Precision, invert_covariance

__all__ = ["Precision", "gaussian_covariance", "gaussian_matrix", "invert_covariance"]
