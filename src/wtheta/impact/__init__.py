"""The best fit and the posterior of a 3x2pt vector, before and after an update of w(theta)."""

from wtheta.impact.analysis import HEADLINE, Analysis, Chi2Change, Impact, assess_impact
from wtheta.impact.bestfit import BestFit
from wtheta.impact.joint import JointVector
from wtheta.impact.posterior import Posterior
from wtheta.impact.priors import DES_Y1, BinPriors, Prior, Priors
from wtheta.impact.scales import Cut

__all__ = [
    "DES_Y1",
    "HEADLINE",
    "Analysis",
    "BestFit",
    "BinPriors",
    "Chi2Change",
    "Cut",
    "Impact",
    "JointVector",
    "Posterior",
    "Prior",
    "Priors",
    "assess_impact",
]
