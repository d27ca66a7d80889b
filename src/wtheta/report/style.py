"""The colours and the layout that all figures share."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from wtheta.arrays import Floats

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
BLUE, RED, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
PURPLE, SKY, GREY = "#cc79a7", "#56b4e9", "#8c8c8c"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, "black", GREY)

Box = tuple[float, float, float, float]

_LETTERS_PER_INCH, _LONGEST_ENTRY = 13, 40
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def panels(
    count: int, *, columns: int = 3, size: tuple[float, float] = (3.8, 2.9)
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels in rows, each of `size` inches."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for each in axes:
        each.tick_params(which="both", direction="in", top=True, right=True)
    return figure, axes


def fixed_panels(
    count: int,
    size: tuple[float, float],
    *,
    columns: int = 3,
    around: Box = (0.8, 0.12, 0.52, 0.32),
    border: Box = (0, 0, 0, 0),
    legend: Sequence[str] = (),
) -> tuple[Figure, list[Axes]]:
    """Like `panels`, but placed by arithmetic, which draws about three times as fast.

    In inches: `size` is each panel's frame, and `around` its room to the left, right, below and
    above. `border` is the same for all of them together. Room is left for a `legend_above` with
    the entries `legend`. Four panels make a square.
    """
    columns = 2 if (count, columns) == (4, 3) else min(count, columns)
    rows, (left, right, below, above) = -(-count // columns), around
    cell = np.add(size, (left + right, below + above))
    whole = cell * (columns, rows) + (border[0] + border[1], border[2] + border[3])
    if legend:
        whole[1] += 0.1 + 0.19 * -(-len(legend) // _legend_columns(legend, whole[0]))
    figure, every = Figure(figsize=tuple(whole)), []
    for index in range(count):
        corner = cell * (index % columns, rows - 1 - index // columns)
        corner += (border[0] + left, border[2] + below)
        every.append(add_panel(figure, (*corner / whole, *size / whole)))
    return figure, every


def add_panel(figure: Figure, bounds: Box) -> Axes:
    axes = figure.add_axes(bounds)
    axes.tick_params(direction="in", top=True, right=True, labelsize="small")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
    return axes


def name_panel(axes: Axes, name: str) -> None:
    """Title a panel with a user's name, which is never read as mathematics."""
    inches = axes.bbox.width / axes.figure.dpi
    size, most = "medium", int(_LETTERS_PER_INCH * inches)
    if len(name) > most:
        size, most = "x-small", int(1.4 * most)
        name = "\n".join(
            textwrap.wrap(shortened(name, 2 * most), most, max_lines=2, placeholder="…")
        )
    axes.set_title(name, parse_math=False, fontsize=size, y=1, pad=4)


def shortened(name: str, most: int) -> str:
    """Without its middle, if it has more than `most` letters."""
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"


def legend_above(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """One legend for all of `fixed_panels`. Names stay text."""
    legend = figure.legend(
        handles,
        [shortened(name, _LONGEST_ENTRY) for name in names],
        loc="upper center",
        ncols=_legend_columns(names, figure.get_figwidth()),
        frameon=False,
        fontsize="small",
        columnspacing=1.4,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _legend_columns(names: Sequence[str], width: float) -> int:
    longest = min(max(map(len, names)), _LONGEST_ENTRY)
    return int(np.clip(width // (0.5 + longest / 14), 1, len(names)))


def is_logarithmic(theta: Floats) -> bool:
    """Whether a logarithmic axis suits increasing angles."""
    steps = np.diff(theta)
    return bool(theta[-1] > 5 * theta[0] and steps.max() > 2 * steps.min())


def angle_axis(axes: Axes, theta: Floats, unit: str) -> None:
    if is_logarithmic(theta):
        axes.set(xlim=(theta[0] / 1.25, theta[-1] * 1.25), xscale="log")
        plain_log_ticks(axes.xaxis)
    else:
        margin = 0.05 * (np.ptp(theta) or theta[0])
        axes.set_xlim(theta[0] - margin, theta[-1] + margin)
    axes.set_xlabel(f"θ [{unit}]")


def plain_log_ticks(axis: Axis) -> None:
    """Few ticks, in plain text. Minor ticks and typeset powers would double a panel's cost."""
    low, high = np.log10(axis.get_view_interval())
    is_plain = low > -3 and high < 4
    subs = (1, 2, 5) if high - low < 1.3 else (1, 3) if high - low < 2 + is_plain else (1,)
    axis.set_major_locator(LogLocator(subs=subs, numticks=8))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}" if is_plain else _power_of_ten)


def _power_of_ten(value: float, _position: float) -> str:
    factor, exponent = f"{value:.0e}".split("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return power if factor == "1" else f"{factor}\N{MULTIPLICATION SIGN}{power}"
