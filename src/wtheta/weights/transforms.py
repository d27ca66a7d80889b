"""Functions of a map, for properties that do not act linearly."""

from dataclasses import replace

import numpy as np

from wtheta.errors import InputError
from wtheta.survey import SkyMap


def log_map(sky_map: SkyMap) -> SkyMap:
    """The natural logarithm of a long-tailed map. Pixels that are not positive become missing."""
    if sky_map.values.max() <= 0:
        raise InputError(f"{sky_map.name} has no positive value, so no logarithm. Fit it as it is.")
    values = np.log(np.where(sky_map.values > 0, sky_map.values, np.nan))
    return replace(sky_map, values=values, name=f"ln({sky_map.name})")
