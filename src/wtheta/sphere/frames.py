"""The equatorial (ICRS) and Galactic frames."""

from typing import Literal

import numpy as np

from wtheta.arrays import Floats
from wtheta.sphere.pixels import unit_vectors

Frame = Literal["equatorial", "galactic"]
FRAMES: tuple[Frame, Frame] = ("equatorial", "galactic")


def _galactic_axes() -> Floats:
    """Rows are the Galactic x, y and z in ICRS, from the Hipparcos catalogue's three angles."""
    pole_ra_deg, pole_dec_deg, node_lon_deg = 192.85948, 27.12825, 32.93192
    pole, node = unit_vectors(
        np.array([pole_ra_deg, pole_ra_deg + 90]), np.array([pole_dec_deg, 0.0])
    )
    ahead = np.cross(pole, node)
    cos, sin = np.cos(np.radians(node_lon_deg)), np.sin(np.radians(node_lon_deg))
    return np.array([cos * node - sin * ahead, sin * node + cos * ahead, pole])


def rotate(vectors: Floats, source: Frame, target: Frame) -> Floats:
    """Express vectors of shape (n, 3) in another frame. Agrees with astropy to 0.03 arcsec."""
    if source == target:
        return vectors
    axes = _galactic_axes()
    return vectors @ (axes.T if target == "galactic" else axes)
