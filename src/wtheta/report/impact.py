"""Posterior contours before and after an update, as in Figure 8 of Wagoner et al."""

import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from wtheta.impact import HEADLINE, Impact, Posterior
from wtheta.report.style import RED

_LABELS = {"omega_m": r"$\Omega_\mathrm{m}$", "a_s": r"$10^9 A_\mathrm{s}$", "s8": "$S_8$"}
_FACTORS = {"a_s": 1e9}
_STYLES: dict[str, tuple[str, Any]] = {"before": ("black", "--"), "after": (RED, "-")}


def contour_figure(impact: Impact) -> Figure:
    """The 68% and 95% regions of Omega_m, A_s and S8. Each curve's 68% interval is shaded."""
    figure, size = Figure(figsize=(6.6, 6.6), layout="constrained"), len(HEADLINE)
    grid = figure.subplots(size, size, sharex="col")
    shown = {key: each.posterior for key, each in impact.analyses.items() if each.posterior}
    for key, posterior in shown.items():
        samples, (colour, style) = _smoothed(posterior), _STYLES[key]
        for row, name in enumerate(HEADLINE):
            _curve(grid[row, row], samples.get1DDensity(name), colour, style)
            for column in range(row):
                density = samples.get2DDensity(HEADLINE[column], name)
                _contours(grid[row, column], density, colour, style, filled=style == "-")
    limits = [_limits(list(shown.values()), name) for name in HEADLINE]
    for (row, column), axes in np.ndenumerate(grid):
        axes.set_visible(column <= row)
        axes.set_xlim(limits[column])
        axes.tick_params(direction="in", top=True, right=True, labelleft=column == 0)
        axes.xaxis.set_major_locator(MaxNLocator(4, prune="both"))
        if column < row:
            axes.set(ylim=limits[row], ylabel=_LABELS[HEADLINE[row]] if column == 0 else None)
            axes.yaxis.set_major_locator(MaxNLocator(4, prune="both"))
        else:
            axes.set(yticks=[], ylim=(0, 1.08))
        if row == size - 1:
            axes.set_xlabel(_LABELS[HEADLINE[column]])
    for index, name in enumerate(HEADLINE):
        if impact.shifts:
            title = rf"shift ${impact.shifts[name]:+.2f}\,\sigma$"
            grid[index, index].set_title(title, fontsize="medium")
    lines = [Line2D([], [], color=_STYLES[key][0], linestyle=_STYLES[key][1]) for key in shown]
    labels = [rf"{key}: $\chi^2$ = {impact.analyses[key].fit.chi2:.1f}" for key in shown]
    figure.legend(lines, labels, loc="upper right", bbox_to_anchor=(0.98, 0.95), frameon=False)
    return figure


def _values(posterior: Posterior, name: str) -> Any:
    return posterior.samples[name] * _FACTORS.get(name, 1)


def _limits(posteriors: list[Posterior], name: str) -> tuple[float, float]:
    low, high = np.percentile(np.concatenate([_values(p, name) for p in posteriors]), [0.2, 99.8])
    return low - 0.08 * (high - low), high + 0.08 * (high - low)


def _smoothed(posterior: Posterior) -> Any:
    """GetDist's kernel estimates, which allow for the priors' edges."""
    from getdist import MCSamples

    ranges = {
        name: [end * _FACTORS.get(name, 1) for end in posterior.ranges[name]]
        for name in HEADLINE
        if name in posterior.ranges
    }
    columns = np.column_stack([_values(posterior, name) for name in HEADLINE])
    with redirect_stdout(io.StringIO()):
        return MCSamples(samples=columns, names=list(HEADLINE), ranges=ranges)


def _curve(axes: Axes, density: Any, colour: str, style: str) -> None:
    height = density.P / density.P.max()
    axes.plot(
        density.x, height, color=colour, linestyle=style, linewidth=1.2, zorder=len(style) + 1
    )
    inside = density.getContourLevels([0.68])[0] < density.P
    axes.fill_between(density.x, height, where=inside, color=colour, alpha=0.15, linewidth=0)


def _contours(axes: Axes, density: Any, colour: str, style: str, *, filled: bool) -> None:
    grid, levels = (density.x, density.y, density.P), density.getContourLevels([0.95, 0.68])
    if filled:
        shades = [to_rgba(colour, alpha) for alpha in (0.2, 0.5)]
        axes.contourf(*grid, [*levels, 2 * density.P.max()], colors=shades, zorder=0)
    axes.contour(*grid, levels, colors=colour, linestyles=style, linewidths=1, zorder=2 - filled)
