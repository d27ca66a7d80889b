"""The BAO fit of Chan et al.: from w(theta) to alpha and D_M / r_d."""

from wtheta.bao.fit import fit_bao
from wtheta.bao.result import BaoFit

__all__ = ["BaoFit", "fit_bao"]
