"""Equal-area views of the part of the sky that a survey covers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wtheta.arrays import Bools, Floats, Ints
from wtheta.sphere import pixels as hp

_OUTLINE_PIXELS, _MARGIN = 4000, 0.03
# Beyond this distance from its centre, the azimuthal projection distorts shapes too much.
_AZIMUTHAL_DEG = 85
# Fields that fill less than this share of a common view get a view each.
_SPARSE, _MOST_FIELDS, _FIELD_NSIDE = 0.02, 6, 32
_ROOT_2 = np.sqrt(2)
_AUXILIARY = np.linspace(-np.pi / 2, np.pi / 2, 2001)


@dataclass(frozen=True)
class Azimuthal:
    """Lambert's projection about a point. North is up there, and east to the left."""

    lon_deg: float
    lat_deg: float

    @property
    def _axes(self) -> Floats:
        """Rows: towards the west, the north and the centre."""
        lon, lat = self.lon_deg, self.lat_deg
        return hp.unit_vectors(np.array([lon - 90, lon, lon]), np.array([0, lat + 90, lat]))

    def to_plane(self, vectors: Floats) -> Floats:
        """Shape (n, 2). An area on the plane is the solid angle in steradians."""
        own = vectors @ self._axes.T
        return own[:, :2] * np.sqrt(2 / np.maximum(1 + own[:, 2:], 1e-12))

    def to_sky(self, points: Floats) -> Floats:
        """Unit vectors, or NaN for points that are not on the sky."""
        squared = np.sum(points**2, axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return np.hstack([points * np.sqrt(1 - squared / 4), 1 - squared / 2]) @ self._axes


@dataclass(frozen=True)
class Mollweide:
    """Mollweide's projection about a meridian, with the conventions of `Azimuthal`."""

    lon_deg: float

    def to_plane(self, vectors: Floats) -> Floats:
        lon, lat = hp.lon_lat_deg(vectors)
        angle = np.interp(lat, _mollweide_lat_deg(_AUXILIARY), _AUXILIARY)
        west = (self.lon_deg - lon + 180) % 360 - 180
        return _ROOT_2 * np.column_stack([west / 90 * np.cos(angle), np.sin(angle)])

    def to_sky(self, points: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            angle = np.arcsin(points[:, 1] / _ROOT_2)
        west = 90 * points[:, 0] / (_ROOT_2 * np.cos(angle))
        lon = np.where(np.abs(west) <= 180, self.lon_deg - west, np.nan)
        return hp.unit_vectors(lon, _mollweide_lat_deg(angle))


def _mollweide_lat_deg(angle: Floats) -> Floats:
    return np.degrees(np.arcsin(np.clip((2 * angle + np.sin(2 * angle)) / np.pi, -1, 1)))


@dataclass(frozen=True, eq=False)
class View:
    """A projection, and the lower left and upper right corners of the part that is shown."""

    projection: Azimuthal | Mollweide
    low: Floats
    high: Floats

    @classmethod
    def of(cls, nside: int, pixels: Ints) -> Self:
        """The view that holds these pixels whole."""
        centres = hp.pixel_centres(nside, pixels)
        projection = _projection(centres)
        points = projection.to_plane(centres)
        low, high = points.min(axis=0), points.max(axis=0)
        margin = 1.5 * np.radians(hp.pixel_width_deg(nside)) + _MARGIN * np.max(high - low)
        limit = 1.02 * _ROOT_2 * np.array([2, 1])
        return cls(projection, np.maximum(low - margin, -limit), np.minimum(high + margin, limit))

    @property
    def size(self) -> Floats:
        return self.high - self.low

    def shaped(self, aspect: float) -> Self:
        """Widened or heightened, until its height is `aspect` times its width."""
        width = max(self.size[0], self.size[1] / aspect)
        extra = (width * np.array([1, aspect]) - self.size) / 2
        return type(self)(self.projection, self.low - extra, self.high + extra)

    def holds(self, points: Floats, *, margin: float = 0.0) -> Bools:
        """Which points are shown, and more than a share `margin` of the view from its edges."""
        return np.all(np.abs((points - self.low) / self.size - 0.5) <= 0.5 - margin, axis=-1)

    def raster(self, columns: int) -> Floats:
        """The direction of each cell of an image, shape (rows, columns, 3), from the bottom up."""
        shape = columns, max(round(columns * self.size[1] / self.size[0]), 1)
        x, y = (
            low + size * (np.arange(count) + 0.5) / count
            for low, size, count in zip(self.low, self.size, shape, strict=True)
        )
        points = np.stack(np.meshgrid(x, y), axis=-1)
        return self.projection.to_sky(points.reshape(-1, 2)).reshape(len(y), len(x), 3)


def views_of(nside: int, pixels: Ints) -> list[View]:
    """One view of sorted NEST pixels, or one of each field if they are small and far apart."""
    area_sr = pixels.size * hp.pixel_area_sr(nside)
    nside, pixels = _outline(nside, pixels)
    whole = View.of(nside, pixels)
    if area_sr > _SPARSE * np.prod(whole.size):
        return [whole]
    coarse = min(nside, _FIELD_NSIDE)
    count, fields = _fields(coarse, hp.parents(pixels, nside, coarse))
    if count > _MOST_FIELDS:
        return [whole]
    return [View.of(nside, pixels[fields == index]) for index in range(count)]


def _outline(nside: int, pixels: Ints) -> tuple[int, Ints]:
    while pixels.size > _OUTLINE_PIXELS:
        coarse = nside // hp.nside_at_least(np.sqrt(pixels.size / _OUTLINE_PIXELS))
        nside, pixels = coarse, hp.group_by_parent(pixels, nside, coarse)[0]
    return nside, pixels


def _fields(nside: int, pixels: Ints) -> tuple[int, Ints]:
    """The number of groups of touching pixels, and each pixel's group. Pixels may repeat."""
    cells, cell_of = np.unique(pixels, return_inverse=True)
    index, found = hp.locate(cells, hp.grid(nside).neighbors(cells).ravel())
    links = (np.arange(cells.size).repeat(8)[found], index[found])
    graph = coo_array((np.ones(found.sum()), links), shape=(cells.size, cells.size))
    count, labels = connected_components(graph, directed=False)
    return count, labels[cell_of]


def _projection(centres: Floats) -> Azimuthal | Mollweide:
    mean = centres.mean(axis=0)
    if np.min(centres @ mean) > np.cos(np.radians(_AZIMUTHAL_DEG)) * np.linalg.norm(mean) > 1e-3:
        lon, lat = hp.lon_lat_deg(mean[None])
        return Azimuthal(0.0 if abs(lat[0]) > 89 else lon[0], lat[0])
    # The map is cut along the widest gap in longitude.
    lon = np.sort(hp.lon_lat_deg(centres)[0])
    gaps = np.diff(lon, append=lon[0] + 360)
    return Mollweide(lon[gaps.argmax()] + gaps.max() / 2 + 180 if gaps.max() > 15 else 0.0)
