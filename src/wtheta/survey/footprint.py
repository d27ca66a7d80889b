"""The part of the sky that a survey covers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.sphere import pixels as hp
from wtheta.sphere.frames import Frame
from wtheta.sphere.region import Region
from wtheta.survey.catalog import Catalog
from wtheta.survey.pixelset import check_pixel_count, sorted_pixels

# Fractions that were summed in single precision can exceed 1 by rounding.
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class Footprint:
    """Sorted NEST pixels, each with its covered fraction in (0, 1].

    Pixels may be given in any order, and those with a fraction of 0 are left out. Coverage is
    taken as uniform within a pixel. `frame` is None where the source does not state it.
    A `region` is the sharp boundary that the fractions came from. Objects beyond it are outside.
    """

    nside: int
    pixels: Ints
    fraction: Floats
    frame: Frame | None = "equatorial"
    name: str = "mask"
    region: Region | None = None

    def __post_init__(self) -> None:
        pixels, fraction = np.asarray(self.pixels), np.asarray(self.fraction)
        if fraction.size and not 0 <= fraction.min() <= fraction.max() <= 1 + _ROUNDING:
            raise InputError(
                f"{self.name}: the values run from {fraction.min():g} to {fraction.max():g}. "
                "A mask holds each pixel's covered fraction, 0 to 1. Check the column."
            )
        if pixels.shape == fraction.shape and not fraction.all():
            covered = fraction > 0
            pixels, fraction = pixels[covered], fraction[covered]
        pixels, fraction = sorted_pixels(self.nside, pixels, fraction, self.name)
        object.__setattr__(self, "nside", int(self.nside))
        object.__setattr__(self, "pixels", pixels)
        object.__setattr__(self, "fraction", fraction)

    def __len__(self) -> int:
        return self.pixels.size

    @cached_property
    def area_sr(self) -> float:
        return float(self.fraction.sum(dtype=np.float64)) * hp.pixel_area_sr(self.nside)

    @property
    def area_deg2(self) -> float:
        return self.area_sr * hp.DEG2_PER_SR

    def locate(self, catalog: Catalog) -> tuple[Ints, Bools]:
        """The index of each object's pixel (arbitrary for those outside), and which are inside."""
        vectors = catalog.vectors(self.frame)
        index, inside = hp.locate(self.pixels, hp.pixels_of(self.nside, vectors))
        if self.region is not None:
            inside &= self.region.contains(vectors)
        return index, inside

    def select(self, keep: Bools) -> Self:
        """The footprint of the chosen pixels."""
        return replace(self, pixels=self.pixels[keep], fraction=self.fraction[keep])

    def at_nside(self, nside: int) -> Self:
        """The same area on other pixels. A coarser pixel has its parts' mean fraction."""
        hp.check_nside(nside, self.name)
        if nside == self.nside:
            return self
        if nside > self.nside:
            parts = (nside // self.nside) ** 2
            check_pixel_count(len(self) * parts, f"{self.name} at nside {nside}")
            pixels = hp.children(self.pixels, self.nside, nside)
            fraction = np.repeat(self.fraction, parts)
        else:
            pixels, starts = hp.group_by_parent(self.pixels, self.nside, nside)
            total = np.add.reduceat(self.fraction, starts, dtype=np.float64)
            fraction = total / (self.nside // nside) ** 2
        return replace(self, nside=nside, pixels=pixels, fraction=fraction)
