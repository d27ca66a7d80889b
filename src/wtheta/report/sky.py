"""The footprint, and maps of the galaxies' density and of their weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from wtheta.arrays import Floats, Ints
from wtheta.measure.samples import coverage_of
from wtheta.report.graticule import Graticule
from wtheta.report.projection import View, views_of
from wtheta.report.style import RED, fixed_panels, name_panel
from wtheta.sphere import pixels as hp
from wtheta.sphere.frames import Frame
from wtheta.survey import Catalog, Footprint, SkyMap

_AXIS_NAMES: dict[Frame | None, tuple[str, str]] = {
    "equatorial": ("RA", "Dec"),
    "galactic": ("Galactic longitude", "Galactic latitude"),
    None: ("longitude", "latitude"),
}
_DOTS_PER_INCH, _FOOTER = 150, 0.72
_SATURATED_SHARE = 0.005
# With few colours the images compress to half the size.
_COLOURS = 21


def footprint_figure(coverage: Footprint | Catalog, kept: Footprint | None = None) -> Figure:
    """A mask's covered fraction, or the density of randoms. Area that `kept` lacks is red."""
    mask, label = coverage_of(coverage).outline, "covered fraction"
    if isinstance(coverage, Catalog):
        mask, label = mask.select(mask.fraction > 1e-6), "density of the randoms, over its highest"
    sky = _Sky.of(mask.nside, mask.pixels, 1)
    mask = mask.at_nside(min(mask.nside, sky.nside))
    values = mask.fraction
    if kept is not None:
        left = _as_map(kept.at_nside(min(kept.nside, mask.nside))).on(mask)
        values = np.where(left > values / 2, values, -1)
    colours = ListedColormap(colormaps["Blues"](np.linspace(0.05, 0.65, 20))).with_extremes(
        under=RED
    )
    shown = SkyMap(mask.nside, mask.pixels, values, mask.frame)
    return sky.figure({"": shown}, ScalarMappable(Normalize(0, 1), colours), label, "neither")


def density_figure(maps: Mapping[str, SkyMap]) -> Figure:
    """The overdensity of each named redshift bin, from `wtheta.measure.density.density_map`."""
    return _about(0, maps, "galaxy overdensity")


def weights_figure(maps: Mapping[str, SkyMap]) -> Figure:
    """The weights of each named redshift bin."""
    return _about(1, maps, "weight")


def _about(centre: float, maps: Mapping[str, SkyMap], label: str) -> Figure:
    finest = max(maps.values(), key=lambda each: each.nside)
    sky = _Sky.of(finest.nside, finest.pixels, len(maps))
    maps = {name: _averaged(each, sky.nside) for name, each in maps.items()}
    distances = np.abs(np.concatenate([each.values for each in maps.values()]) - centre)
    reach = np.quantile(distances, 1 - _SATURATED_SHARE) or 0.01
    colours = colormaps["RdYlBu_r"].resampled(_COLOURS)
    scale = ScalarMappable(Normalize(centre - reach, centre + reach), colours)
    return sky.figure(maps, scale, label, "both")


def _as_map(mask: Footprint) -> SkyMap:
    return SkyMap(mask.nside, mask.pixels, mask.fraction, mask.frame)


def _averaged(sky_map: SkyMap, nside: int) -> SkyMap:
    if sky_map.nside <= nside:
        return sky_map
    cells = hp.group_by_parent(sky_map.pixels, sky_map.nside, nside)[0]
    values = sky_map.on(Footprint(nside, cells, np.ones(cells.size), sky_map.frame))
    return SkyMap(nside, cells, values, sky_map.frame)


@dataclass(frozen=True, eq=False)
class _Sky:
    """Views of one shape, each `width` inches wide, for a figure of `columns` columns."""

    views: list[View]
    columns: int
    width: float
    aspect: float

    @classmethod
    def of(cls, nside: int, pixels: Ints, maps: int) -> Self:
        views = views_of(nside, pixels)
        aspect = float(np.clip(np.median([v.size[1] / v.size[0] for v in views]), 0.22, 1.2))
        columns = min(maps, 2 if aspect < 0.75 or maps == 4 else 3)
        if len(views) > 1:
            columns = len(views) if len(views) <= 4 else 3
        width = min(9.6 / columns - 0.9, 7.0, 4.2 / aspect)
        return cls([each.shaped(aspect) for each in views], columns, width, aspect)

    @property
    def dots(self) -> int:
        return round(self.width * _DOTS_PER_INCH)

    @property
    def nside(self) -> int:
        """The finest pixels that the images can show."""
        dot_deg = np.degrees(min(each.size[0] for each in self.views)) / self.dots
        return min(hp.nside_at_least(hp.pixel_width_deg(1) / dot_deg / 2), hp.MAX_NSIDE)

    def figure(
        self, maps: Mapping[str, SkyMap], scale: ScalarMappable, label: str, extend: str
    ) -> Figure:
        fields = [_Field(each, self) for each in self.views]
        is_titled = len(fields) > 1 or any(maps)
        figure, every = fixed_panels(
            len(maps) * len(fields),
            (self.width, self.width * self.aspect),
            columns=self.columns,
            around=(0.72, 0.18, 0.48, 0.32 if is_titled else 0.12),
            border=(0, 0, _FOOTER, 0),
        )
        scale.set_cmap(scale.get_cmap().with_extremes(bad="white"))
        for axes, (name, field) in zip(every, product(maps, fields), strict=True):
            (left, bottom), (right, top) = field.view.low, field.view.high
            image = scale.to_rgba(field.image(maps[name]), bytes=True)[..., :3]
            field.graticule.draw(axes)
            extent = (left, right, bottom, top)
            axes.imshow(image, origin="lower", extent=extent, interpolation="none", aspect="auto")
            across, up = _AXIS_NAMES[maps[name].frame]
            axes.set(xlabel=across, ylabel=up, xlim=(left, right), ylim=(bottom, top))
            number = f"field {fields.index(field) + 1}" * (len(fields) > 1)
            name_panel(axes, ", ".join(filter(None, (name, number))))
        width, height = figure.get_size_inches()
        bar = figure.add_axes((0.5 - 1.5 / width, 0.5 / height, 3.5 / width, 0.12 / height))
        figure.colorbar(scale, bar, orientation="horizontal", label=label, extend=extend)
        bar.tick_params(labelsize="small")
        bar.locator_params("x", nbins=6)
        return figure


class _Field:
    """What the images of all maps in one view share."""

    def __init__(self, view: View, sky: _Sky) -> None:
        self.view, self.graticule, self._nside = view, Graticule.of(view, sky.width), sky.nside
        vectors = view.raster(sky.dots)
        self._on_sky = np.isfinite(vectors).all(axis=2)
        pixels = hp.pixels_of(sky.nside, vectors[self._on_sky])
        self._pixels, self._index = np.unique(pixels, return_inverse=True)

    def image(self, sky_map: SkyMap) -> Floats:
        pixels = hp.parents(self._pixels, self._nside, sky_map.nside)
        image = np.full(self._on_sky.shape, np.nan)
        image[self._on_sky] = hp.lookup(sky_map.pixels, sky_map.values, pixels, np.nan)[self._index]
        return image
