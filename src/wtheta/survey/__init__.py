"""The core types. Each is frozen, is checked once when built, and holds read-only native arrays."""

from wtheta.survey.angles import AngularBins, parse_angle_deg
from wtheta.survey.catalog import Catalog
from wtheta.survey.datavector import CovarianceTerm, DataVector
from wtheta.survey.footprint import Footprint
from wtheta.survey.polygon import polygon_footprint
from wtheta.survey.skymap import CountMap, SkyMap
from wtheta.survey.stacking import stack_redshifts
from wtheta.survey.tracer import RedshiftDistribution, Tracer

__all__ = [
    "AngularBins",
    "Catalog",
    "CountMap",
    "CovarianceTerm",
    "DataVector",
    "Footprint",
    "RedshiftDistribution",
    "SkyMap",
    "Tracer",
    "parse_angle_deg",
    "polygon_footprint",
    "stack_redshifts",
]
