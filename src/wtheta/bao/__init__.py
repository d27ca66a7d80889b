"""The BAO fit of Chan et al.: from w(theta) to alpha and D_M / r_d."""

from wtheta.bao.batch import BaoBatch, fit_bao_batch
from wtheta.bao.bias import attach_gaussian_covariance
from wtheta.bao.damping import DampingFit, fit_damping
from wtheta.bao.fit import check_fit, fit_bao
from wtheta.bao.result import BaoFit
from wtheta.bao.robustness import Robustness, check_robustness
from wtheta.bao.settings import CHAN_ET_AL, FitSettings
from wtheta.bao.variants import Variant

__all__ = [
    "CHAN_ET_AL",
    "BaoBatch",
    "BaoFit",
    "DampingFit",
    "FitSettings",
    "Robustness",
    "Variant",
    "attach_gaussian_covariance",
    "check_fit",
    "check_robustness",
    "fit_bao",
    "fit_bao_batch",
    "fit_damping",
]
