"""Lognormal-Poisson mock surveys (Wagoner et al., section 4.1)."""

from wtheta.mocks.galaxies import Contamination, GalaxySampler
from wtheta.mocks.lognormal import LognormalFields
from wtheta.mocks.survey import MockSurvey

__all__ = ["Contamination", "GalaxySampler", "LognormalFields", "MockSurvey"]
