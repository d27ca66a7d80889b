"""Lines of longitude and latitude over a view of the sky, with their labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import Formatter

from wtheta.arrays import Floats
from wtheta.report.projection import Azimuthal, Mollweide, View
from wtheta.sphere import pixels as hp

_STEPS_DEG = (*np.outer(10.0 ** np.arange(-4, 1), (1, 2, 5)).flat, 10, 15, 20, 30, 60)
_POINTS, _MOST_LINES, _HAIR_DEG = 400, 6, 1e-6
# South of this, Mollweide's meridians meet the lower edge far from where the map has them.
_CONVERGING_DEG = -60
_LABEL_GAPS_INCHES = (0.42, 0.16)


@dataclass(frozen=True, eq=False)
class Graticule:
    """`ticks` has the places and labels of the meridians on the lower edge, then of the parallels
    on the left one. Lines that do not reach their edge, as about a pole, have `inner` labels."""

    lines: list[Floats]
    ticks: tuple[dict[float, str], dict[float, str]]
    inner: list[tuple[Floats, str]]

    @classmethod
    def of(cls, view: View, width: float) -> Self:
        """For a panel that is `width` inches wide."""
        lon, lat = _spans(view)
        meridians, parallels = _round_values(*lon), _round_values(*lat)

        def line(lon_deg: Floats | float, lat_deg: Floats | float) -> Floats:
            vectors = hp.unit_vectors(*np.broadcast_arrays(lon_deg, lat_deg))
            return view.projection.to_plane(vectors)

        along_lon, along_lat = (np.linspace(*span, _POINTS) for span in (lon, lat))
        families = (
            {_label(each % 360, ""): line(each, along_lat) for each in meridians},
            {_label(each, "+" if each else ""): line(along_lon, each) for each in parallels},
        )
        lines = [each for family in families for each in family.values()]
        gaps = np.multiply(_LABEL_GAPS_INCHES, view.size[0] / width)
        below, left = (_ticks(view, families[axis], axis, gaps[axis]) for axis in (0, 1))
        if isinstance(view.projection, Mollweide):
            lines += [line(limb, along_lat) for limb in lon]
            heights = {each[0, 1]: name for name, each in families[1].items()}
            left = {y: name for y, name in heights.items() if view.low[1] < y < view.high[1]}
            below = below if lat[0] > _CONVERGING_DEG else {}
        elif lon[1] - lon[0] > 180:  # A pole is near.
            below, left = {}, {}
        inner = []
        if len(below) < 2:
            rings = [line(meridians, each) for each in sorted(parallels, key=abs)]
            below, inner = {}, _inner_labels(view, families[0], rings)
        if isinstance(view.projection, Azimuthal):
            lacks = [name not in left.values() for name in families[1]]
            between = meridians[:-1] + np.diff(meridians) / 2
            spokes = [line(each, parallels[lacks]) for each in between]
            names = ["equator" if name == "0°" else name for name in compress(families[1], lacks)]
            inner += _inner_labels(view, names, spokes)
        return cls(lines, (below, left), inner)

    def draw(self, axes: Axes) -> None:
        lines = LineCollection(self.lines, colors="black", linewidths=0.35, alpha=0.45)
        axes.add_collection(lines, autolim=False)
        for axis, ticks in zip((axes.xaxis, axes.yaxis), self.ticks, strict=True):
            axis.set_ticks(list(ticks), list(ticks.values()))
        axes.tick_params(length=0, top=False, right=False)
        box = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.8}
        for (x, y), name in self.inner:
            axes.text(x, y, name, ha="center", va="center", fontsize="x-small", bbox=box)


def _spans(view: View) -> tuple[tuple[float, float], tuple[float, float]]:
    """The ranges of longitude and latitude in a view, a little widened."""
    centre, vectors = view.projection.lon_deg, view.raster(60).reshape(-1, 3)
    lon, lat = hp.lon_lat_deg(vectors[np.isfinite(vectors).all(axis=1)])
    east = (lon - centre + 180) % 360 - 180
    low, high = np.array([[east.min(), lat.min()], [east.max(), lat.max()]])
    low, high = low - 0.05 * (high - low), high + 0.05 * (high - low)
    lat_span = max(low[1], -90 + _HAIR_DEG), min(high[1], 90 - _HAIR_DEG)
    if isinstance(view.projection, Mollweide):
        return (centre - 180 + _HAIR_DEG, centre + 180 - _HAIR_DEG), lat_span
    is_about_pole = high[0] - low[0] > 300
    return (0, 360) if is_about_pole else (centre + low[0], centre + high[0]), lat_span


def _round_values(low: float, high: float) -> Floats:
    """Above `low`, and up to `high`."""
    step = next(each for each in _STEPS_DEG if high - low <= _MOST_LINES * each)
    return step * np.arange(np.floor(low / step) + 1, np.floor(high / step) + 1)


def _label(degrees: float, sign: str) -> str:
    return Formatter.fix_minus(f"{round(degrees, 5):{sign}z.8g}°")


def _inner_labels(
    view: View, names: Iterable[str], options: list[Floats]
) -> list[tuple[Floats, str]]:
    """Each option has a place for each name. The first of those that show the most is taken."""
    shown = [view.holds(places, margin=0.04) for places in options]
    best = int(np.argmax(np.sum(shown, axis=1)))
    return list(compress(zip(options[best], names, strict=True), shown[best]))


def _ticks(view: View, lines: dict[str, Floats], along: int, gap: float) -> dict[float, str]:
    """Where lines cross the lower edge, or the left one if `along` is 1, less the crowded ones."""
    crossings = []
    for name, line in lines.items():
        depth, place = line[:, 1 - along] - view.low[1 - along], line[:, along]
        for i in np.flatnonzero(depth[:-1] * depth[1:] < 0):
            share = depth[i] / (depth[i] - depth[i + 1])
            crossings.append((place[i] + share * (place[i + 1] - place[i]), name))
    ticks, last = {}, -np.inf
    for place, name in sorted(crossings):
        if place - last > gap and view.low[along] < place < view.high[along]:
            ticks[place], last = name, place
    return ticks
