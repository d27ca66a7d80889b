"""The colours and the layout that all figures share."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wtheta.arrays import Floats

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
BLUE, RED, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
PURPLE, SKY, GREY = "#cc79a7", "#56b4e9", "#8c8c8c"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, "black", GREY)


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


def name_panel(axes: Axes, name: str) -> None:
    """Title a panel with a user's name, which is never read as mathematics."""
    axes.set_title(name, parse_math=False, fontsize="medium")


def angle_scale(theta: Floats) -> Literal["log", "linear"]:
    """The axis that suits increasing angles."""
    steps = np.diff(theta)
    return "log" if theta[-1] > 20 * theta[0] and steps.max() > 2 * steps.min() else "linear"
