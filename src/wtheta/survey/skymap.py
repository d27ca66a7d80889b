"""Maps of a survey property, and maps of galaxy counts."""

from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.sphere.frames import Frame, rotate
from wtheta.survey.footprint import Footprint
from wtheta.survey.pixelset import sorted_pixels

_SAMPLES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class SkyMap:
    """Values on sorted NEST pixels. Pixels whose value is not finite are left out.

    `frame` is None where the source does not state it. `name` labels the map in results.
    """

    nside: int
    pixels: Ints
    values: Floats
    frame: Frame | None = "equatorial"
    name: str = "map"

    def __post_init__(self) -> None:
        pixels, values = np.asarray(self.pixels), np.asarray(self.values)
        if pixels.shape == values.shape and not (known := np.isfinite(values)).all():
            pixels, values = pixels[known], values[known]
        pixels, values = sorted_pixels(self.nside, pixels, values, self.name)
        object.__setattr__(self, "nside", int(self.nside))
        object.__setattr__(self, "pixels", pixels)
        object.__setattr__(self, "values", values)

    @property
    def is_full_sky(self) -> bool:
        return self.pixels.size == 12 * self.nside**2

    def on(self, footprint: Footprint) -> Floats:
        """The value in each of the footprint's pixels, or NaN where the map has none.

        A finer map is averaged over the pixel. A map in another frame is read at the pixel's
        centre, or at the centres of its parts if the map is finer. Where either frame is
        unstated, the two agree.
        """
        if self.frame and footprint.frame and self.frame != footprint.frame:
            return self._resampled(footprint, self.frame, footprint.frame)
        if self.nside == footprint.nside and np.array_equal(self.pixels, footprint.pixels):
            return self.values
        if self.nside <= footprint.nside:
            return self._at(hp.parents(footprint.pixels, footprint.nside, self.nside))
        coarse, starts = hp.group_by_parent(self.pixels, self.nside, footprint.nside)
        total = np.add.reduceat(self.values, starts, dtype=np.float64)
        mean = total / np.diff(starts, append=self.pixels.size)
        return hp.lookup(coarse, mean, footprint.pixels, np.nan)

    def _at(self, pixels: Ints) -> Floats:
        if self.is_full_sky:
            return self.values[pixels]
        return hp.lookup(self.pixels, self.values, pixels, np.nan)

    def _resampled(self, footprint: Footprint, own_frame: Frame, frame: Frame) -> Floats:
        nside = max(self.nside, footprint.nside)
        parts = (nside // footprint.nside) ** 2
        step = max(1, _SAMPLES_AT_ONCE // parts)
        means = []
        for start in range(0, len(footprint), step):
            fine = hp.children(footprint.pixels[start : start + step], footprint.nside, nside)
            centres = rotate(hp.pixel_centres(nside, fine), frame, own_frame)
            samples = self._at(hp.pixels_of(self.nside, centres)).reshape(-1, parts)
            with np.errstate(invalid="ignore"):
                means.append(np.nansum(samples, 1, np.float64) / np.isfinite(samples).sum(1))
        return np.concatenate(means)


@dataclass(frozen=True, eq=False)
class CountMap(SkyMap):
    """The number of galaxies in each pixel, in place of a catalog."""

    name: str = "counts"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.values.min() < 0 or not self.values.any():
            raise InputError(
                f"{self.name}: the values run from {self.values.min():g} to "
                f"{self.values.max():g}. Give numbers of galaxies, not overdensities."
            )
