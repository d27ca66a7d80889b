"""The fits of a run's weights, from each redshift bin's stored model."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter, MaxNLocator

from wtheta.arrays import Floats
from wtheta.report import style
from wtheta.report.style import BLUE, COLOURS, GREY, RED
from wtheta.report.weights_tables import Model, map_rows, map_trends, short_names
from wtheta.survey import DataVector

_WHEN = {"before": RED, "after": BLUE}
_MARKERS = "osD^v"
_ROW_INCHES, _COLUMN_INCHES = 1.05, 1.6
# Row i of the trends has its zero at -i, its ticks at _REACH from there, and its top at _TOP.
_REACH, _TOP = 0.3, 0.58


def redshift_figure(vector: DataVector, models: Sequence[Model] = ()) -> Figure:
    """dN/dz before and after the cut (Wagoner et al., Figure 1), or else the tracers' n(z)."""
    is_stacked = has_stacked_nz(models)
    tracers = [(i, each) for i, each in enumerate(vector.tracers) if is_stacked or each.nz]
    names = [each.name for _, each in tracers] + ["before the cut"] * is_stacked
    figure, (axes,) = style.fixed_panels(1, (5.2, 2.6), around=(0.8, 0.2, 0.52, 0.2), legend=names)
    handles, before, held = [], [], []
    for index, tracer in tracers:
        if is_stacked:
            curves = [_counted(models[index][f"{when}_cut"]) for when in _WHEN]
            before = axes.plot(*curves[0], c="dimgrey", ls="-.", lw=0.8, zorder=3)
            z, density = curves[1]
        elif tracer.nz:
            z, density = tracer.nz.z, tracer.nz.density
        handles += axes.plot(z, density, c=COLOURS[index % len(COLOURS)])
        held += list(z[density > 1e-3 * density.max()][[0, -1]])
    margin = 0.05 * np.ptp(held) + 0.01
    axes.set(xlim=(max(min(held) - margin, 0), max(held) + margin), ylim=(0, None))
    axes.ticklabel_format(axis="y", scilimits=(-3, 4), useMathText=True)
    axes.locator_params("x", nbins=8)
    axes.set(xlabel="redshift z", ylabel="dN / dz" if is_stacked else "n(z)")
    style.legend_above(figure, handles + before, names)
    return figure


def has_stacked_nz(models: Sequence[Model]) -> bool:
    return bool(models) and all(each[f"{when}_cut"]["nz"] for each in models for when in _WHEN)


def _counted(census: Model) -> tuple[Floats, Floats]:
    return np.array(census["nz"]["z"]), census["count"] * np.array(census["nz"]["density"])


def slopes_figure(vector: DataVector, models: Sequence[Model]) -> Figure:
    """Each map's slope over its error, in each redshift bin."""
    maps = [style.shortened(name, 40) for name in short_names(models[0])]
    names = [tracer.name for tracer in vector.tracers]
    figure, (axes,) = style.fixed_panels(
        1,
        (4.8, 0.3 + 0.27 * len(maps)),
        around=(0.3 + 0.08 * max(map(len, maps)), 0.2, 0.52, 0.05),
        legend=names,
    )
    handles = []
    for index, model in enumerate(models):
        values = [row["slope"] / row["error"] for row in map_rows(model)]
        heights = np.arange(len(maps)) + 0.6 * ((index + 0.5) / len(models) - 0.5)
        marker, colour = _MARKERS[index % len(_MARKERS)], COLOURS[index % len(COLOURS)]
        handles += axes.plot(values, heights, marker, ms=4, c=colour)
    axes.axvspan(-2, 2, color=GREY, alpha=0.2, lw=0)
    axes.axvline(0, c="black", lw=0.5)
    axes.hlines(
        np.arange(1, len(maps)) - 0.5, 0, 1, "#dddddd", lw=0.5, transform=axes.get_yaxis_transform()
    )
    axes.set_yticks(range(len(maps)), maps, parse_math=False)
    axes.tick_params("y", length=0, right=False)
    axes.locator_params("x", nbins=8)
    axes.set(ylim=(len(maps) - 0.5, -0.5), xlabel="slope / error")
    style.legend_above(figure, handles, names)
    return figure


def trends_figure(
    vector: DataVector, models: Sequence[Model], maps: Sequence[int] | None = None
) -> Figure:
    """The galaxies' overdensity against each of `maps`, before and after the weights.

    A column is a map, and a row a redshift bin. The numbers are chi2 / dof against no trend.
    """
    names = short_names(models[0])
    maps = range(len(names)) if maps is None else maps
    trends = [[each[index] for index in maps] for each in map(map_trends, models)]
    ticks = np.array([_tick(row) for row in trends])
    figure, every = style.fixed_panels(
        len(maps),
        (_COLUMN_INCHES, _ROW_INCHES * len(models)),
        columns=len(maps),
        around=(0.07, 0.07, 0.38, 0.3),
        border=(0.7, 1.35, 0.15, 0),
        legend=list(_WHEN),
    )
    for column, axes in enumerate(every):
        _trend_column(axes, [row[column] for row in trends], ticks)
        style.name_panel(axes, names[maps[column]])
    # The rows of a column share one Axes: an Axes for each would take five times as long.
    places = (np.array([-_REACH, 0, _REACH]) - np.arange(len(models))[:, None]).ravel()
    labels = [Formatter.fix_minus(f"{each:zg}") for each in np.outer(ticks, [-100, 0, 100]).flat]
    every[0].set_yticks(places, labels)
    every[0].tick_params(right=False)
    every[0].set_ylabel("overdensity [%]")
    middle = (every[0].get_position().x0 + every[-1].get_position().x1) / 2
    figure.text(middle, 0.08 / figure.get_figheight(), "value of the map", ha="center")
    beside = every[-1].get_yaxis_transform()
    for row, tracer in enumerate(vector.tracers):
        name = style.shortened(tracer.name, 18)
        every[-1].text(
            1.04, -row, name, va="center", size="small", parse_math=False, transform=beside
        )
    handles = [Line2D([], [], c=colour, marker="o", ms=3, lw=0.8) for colour in _WHEN.values()]
    style.legend_above(figure, handles, list(_WHEN))
    return figure


def _tick(trends: Sequence[Model | None]) -> float:
    """The round overdensity at _REACH, for which a row holds its points and their errors."""
    sizes = [
        np.max(np.abs(trend[when]["overdensity"]) + np.array(trend[when]["sigma"]))
        for trend in filter(None, trends)
        for when in _WHEN
    ]
    least = 0.85 * max(sizes, default=0.01)
    rounded = 10 ** np.floor(np.log10(least)) * np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10])
    return float(rounded[rounded >= least][0])


def _trend_column(axes: Axes, trends: Sequence[Model | None], ticks: Floats) -> None:
    across, rows = axes.get_yaxis_transform(), np.arange(len(trends))
    for when, colour in _WHEN.items():
        points, bars = [], []
        for row, trend in enumerate(trends):
            if not trend:
                continue
            x, own, scale = np.array(trend["values"]), trend[when], _REACH / ticks[row]
            y, sigma = scale * np.array(own["overdensity"]) - row, scale * np.array(own["sigma"])
            points += [np.column_stack([x, y]), np.full((1, 2), np.nan)]
            bars += list(np.transpose([[x, y - sigma], [x, y + sigma]], (2, 0, 1)))
            place, side = (0.04, "left") if when == "before" else (0.96, "right")
            text = f"{own['chi2']:.1f}/{own['dof']}"
            axes.text(
                place,
                _TOP - 0.05 - row,
                text,
                c=colour,
                ha=side,
                va="top",
                size=7.5,
                transform=across,
            )
        if points:
            axes.plot(*np.concatenate(points).T, c=colour, marker="o", ms=2.2, lw=0.6)
            axes.add_collection(LineCollection(bars, colors=colour, lw=0.7), autolim=False)
    for row in rows[[not each for each in trends]]:
        axes.text(0.5, 0.05 - row, "left out", c="dimgrey", ha="center", size=8, transform=across)
    axes.hlines(-rows, 0, 1, GREY, lw=0.5, transform=across, zorder=1)
    axes.hlines(_TOP - rows[1:], 0, 1, "black", lw=0.8, transform=across)
    axes.set(ylim=(_TOP - len(trends), _TOP), yticks=[])
    axes.margins(x=0.08)
    # A label near the frame would run into the next column's.
    low, high = axes.get_xlim()
    inside = low + 0.1 * (high - low), high - 0.1 * (high - low)
    places = MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(*inside) if any(trends) else []
    axes.set_xticks([each for each in places if inside[0] <= each <= inside[1]])
    axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    axes.xaxis.get_offset_text().set_fontsize("x-small")
