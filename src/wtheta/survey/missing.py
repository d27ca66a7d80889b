"""Accounting for the part of a footprint where a map has no value."""

import logging

from wtheta.arrays import Bools
from wtheta.errors import InputError
from wtheta.survey.footprint import Footprint

logger = logging.getLogger(__name__)

MAX_MISSING = 0.2


def area_deg2(footprint: Footprint, chosen: Bools) -> float:
    """The covered area of some of a footprint's pixels."""
    share = footprint.fraction[chosen].sum(dtype=float) / footprint.fraction.sum(dtype=float)
    return footprint.area_deg2 * float(share)


def check_loss(footprint: Footprint, known: Bools, name: str, lost: float, most: float) -> None:
    """Report the area in deg2 where one map has no value, and refuse a large loss in all."""
    if not lost:
        return
    share = area_deg2(footprint, ~known) / footprint.area_deg2
    if share > most:
        raise InputError(
            f"{name} has no value on {lost:,.4g} deg2 of {footprint.name}, which brings the area "
            f"without values to {share:.0%}. Check the map's ordering and frame, leave it out, or "
            f"raise --max-missing from {most:g}."
        )
    logger.warning(f"{name} has no value on {lost:,.4g} deg2 of the mask. That area is left out.")
