"""Made-up ingredients of a survey: a footprint, property maps and redshift distributions."""

import hpgeom
import numpy as np
from scipy.special import ndtr

from wtheta.errors import InputError
from wtheta.mocks.streams import Purpose, stream
from wtheta.sphere import pixels as hp
from wtheta.sphere.harmonics import PixelTransform, alm_degrees
from wtheta.survey import Footprint, RedshiftDistribution, SkyMap

_MAP_NSIDE = 512
_SHARED_FIELDS = 4


def box_footprint(
    nside: int,
    ra_deg: tuple[float, float],
    dec_deg: tuple[float, float],
    *,
    holes: int = 0,
    hole_radius_arcmin: tuple[float, float] = (1.0, 6.0),
    least_coverage: float = 1.0,
    seed: int = 0,
) -> Footprint:
    """A range of RA and Dec with round holes, whose radii are uniform in the logarithm.

    Each pixel's coverage is uniform from `least_coverage` to 1.
    """
    hp.check_nside(nside, "The simulated footprint")
    if not (0 < ra_deg[1] - ra_deg[0] <= 360 and -90 <= dec_deg[0] < dec_deg[1] <= 90):
        raise InputError(
            f"The simulated footprint has RA {ra_deg} and Dec {dec_deg}. Give increasing ranges in "
            "degrees. RA may be negative."
        )
    rng = stream(seed, Purpose.GEOMETRY, 0)
    ends = (0.0, 360.0) if ra_deg[1] - ra_deg[0] == 360 else np.mod(ra_deg, 360)
    pixels = hpgeom.query_box(nside, *ends, *dec_deg)
    box = Footprint(nside, pixels, np.ones(pixels.size, np.float32), name="the simulated footprint")
    fraction = rng.uniform(least_coverage, 1, pixels.size).astype(np.float32)
    centres = hp.lon_lat_deg(hp.pixel_centres(nside, rng.choice(box.pixels, holes)))
    smallest, largest = hole_radius_arcmin
    radii_deg = smallest * (largest / smallest) ** rng.uniform(size=holes) / 60
    for ra, dec, radius in zip(*centres, radii_deg, strict=True):
        index, inside = hp.locate(box.pixels, hpgeom.query_circle(nside, ra, dec, radius))
        fraction[index[inside]] = 0
    return Footprint(nside, box.pixels, fraction, name=box.name)


def property_maps(footprint: Footprint, count: int, *, seed: int = 0) -> list[SkyMap]:
    """Correlated maps of unit scatter that vary on scales of one to tens of degrees.

    Each mixes a field of its own with a few that all share, as a survey's bands share its weather.
    Every third is skewed, as dust and stars are.
    """
    cells = footprint.at_nside(min(footprint.nside, _MAP_NSIDE))
    lmax = 2 * cells.nside
    transform, ell = PixelTransform(cells.nside, cells.pixels, lmax), alm_degrees(lmax)
    rng = stream(seed, Purpose.GEOMETRY, 1)

    def field() -> np.ndarray:
        knee = np.exp(rng.uniform(np.log(10), np.log(100)))
        noise = rng.standard_normal(2 * ell.size).view(complex)
        values = transform.synthesise(noise * (1 + (ell / knee) ** 2) ** -0.75)
        return (values - values.mean()) / values.std()

    shared = np.array([field() for _ in range(_SHARED_FIELDS)])
    maps = []
    for index in range(count):
        values = field() + rng.normal(0, 0.5, _SHARED_FIELDS) @ shared
        if index % 3 == 2:
            values = np.exp(0.3 * values / values.std())
        values = ((values - values.mean()) / values.std()).astype(np.float32)
        maps.append(SkyMap(cells.nside, cells.pixels, values, cells.frame, f"map{index}"))
    return maps


def photo_z_bin(low: float, high: float, error: float) -> RedshiftDistribution:
    """The true redshifts of a photo-z bin, for Gaussian errors of `error` times (1 + z)."""
    if not (0 <= low < high and error > 0):
        raise InputError(
            f"A photo-z bin runs from {low} to {high} with an error of {error}. Give an increasing "
            "range and an error above 0."
        )
    sigma = error * (1 + (low + high) / 2)
    z = np.linspace(max(low - 5 * sigma, 0), high + 5 * sigma, 201)
    return RedshiftDistribution(z, ndtr((z - low) / sigma) - ndtr((z - high) / sigma))
