"""The BAO fit of Chan et al.: from w(theta) to alpha and D_M / r_d."""

from wtheta.bao.bias import attach_gaussian_covariance
from wtheta.bao.fit import check_fit, fit_bao
from wtheta.bao.result import BaoFit

__all__ = ["BaoFit", "attach_gaussian_covariance", "check_fit", "fit_bao"]
