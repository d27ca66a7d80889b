"""w(theta) at each step of a run (Wagoner et al., Figure 7), and its error budget."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wtheta.arrays import Floats, Ints
from wtheta.bao import BaoFit
from wtheta.bao.selection import peaks_deg
from wtheta.errors import InputError
from wtheta.report import style
from wtheta.report.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from wtheta.survey import DataVector
from wtheta.survey.datavector import STAT, SYS

_STEPS: dict[str, dict[str, Any]] = {
    "raw": {"label": "raw", "c": "dimgrey", "ls": "--", "lw": 1.2},
    "weighted": {"label": "weighted", "c": GREEN, "lw": 1.0},
    "compared": {"label": "catalog's weights", "c": ORANGE, "lw": 1.2},
}
_TERMS = {STAT: "weights, statistical", SYS: "weights, systematic"}
_TOTAL, _WEIGHTING, _DEBIASING = "total", "change by weights", "change by de-biasing"
_LOOKS: dict[str, dict[str, Any]] = {
    _TERMS[STAT]: {"c": ORANGE},
    _TERMS[SYS]: {"c": GREEN},
    _TOTAL: {"c": "black", "ls": ":"},
    _WEIGHTING: {"c": GREY, "ls": "--", "lw": 1},
    _DEBIASING: {"c": RED, "ls": "-.", "lw": 1},
}
_WIDTH, _LOWER_SHARE, _DECADES = 2.8, 0.33, 4


def correlation_figure(
    vector: DataVector,
    measured: Mapping[str, DataVector],
    fit: BaoFit | None,
    *,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> Figure:
    """The final w(theta) of each pair of tracers, by default the auto-correlations.

    `measured` may hold the "raw", "weighted" and "compared" w. Lower panels then give their
    differences from the final one. If `fit` is blind, w itself ends at half the BAO angle.
    """
    pairs = pairs or auto_pairs(vector)
    others = {key: measured[key].w for key in _STEPS if key in measured}
    names = [_STEPS[key]["label"] for key in others] + ["de-biased"]
    size, legend = ((_WIDTH, 2.7), names) if others else ((_WIDTH, 2.0), [])
    figure, every = style.fixed_panels(len(pairs), size, legend=legend)
    sigma, ends = _sigma(vector), np.full(len(vector.tracers), np.inf)
    if fit and fit.blind:
        ends = peaks_deg(vector, fit.cosmology) / 2
    for axes, pair in zip(every, pairs, strict=True):
        rows = _rows(vector, pair)
        theta, end = vector.theta_deg[rows], ends[list(pair)].min()
        is_log = style.is_logarithmic(theta)
        scale = 100 * vector.theta_deg ** (1 if is_log else 2)
        shown = rows[theta < end]
        handles: list[Any] = [
            axes.plot(vector.theta_deg[shown], (scale * w)[shown], **_STEPS[key])[0]
            for key, w in others.items()
        ]
        errors = None if sigma is None else (scale * sigma)[shown]
        points = vector.theta_deg[shown], (scale * vector.w)[shown], errors
        handles.append(axes.errorbar(*points, fmt="o", ms=3, lw=0.8, c=BLUE))
        axes.axhline(0, c="black", lw=0.4)
        axes.set_ylabel("100 θ w [deg]" if is_log else "100 θ² w [deg²]")
        style.name_panel(axes, vector.pair_name(*pair))
        style.angle_axis(axes, theta, "deg")
        if theta[-1] >= end:
            _mark_blind(axes, end, is_empty=not shown.size)
        if others:
            unit = 1 / scale if sigma is None else sigma
            changes = {key: (w - vector.w)[rows] / unit[rows] for key, w in others.items()}
            _differences(_split(figure, axes), theta, changes, in_sigmas=sigma is not None)
    if others:
        style.legend_above(figure, handles, names)
    return figure


def budget_figure(
    vector: DataVector,
    measured: Mapping[str, DataVector],
    *,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> Figure:
    """The error from each covariance term, and the corrections' sizes. See `correlation_figure`."""
    if not vector.covariances:
        raise InputError("This w(theta) has no covariance, so no error budget. Give it one.")
    colours = cycle((BLUE, SKY, PURPLE))
    curves = _budget(vector, measured)
    if len(vector.covariances) == 1:
        del curves[_TOTAL]
    looks = [_LOOKS.get(name) or {"c": next(colours)} for name in curves]
    pairs, names = pairs or auto_pairs(vector), list(curves)
    figure, every = style.fixed_panels(len(pairs), (_WIDTH, 2.0), legend=names)
    for axes, pair in zip(every, pairs, strict=True):
        rows = _rows(vector, pair)
        theta = vector.theta_deg[rows]
        values = np.array([each[rows] for each in curves.values()])
        handles = [axes.plot(theta, y, **look)[0] for y, look in zip(values, looks, strict=True)]
        if (values := values[values > 0]).size:
            low = max(values.min(), values.max() / 10**_DECADES)
            axes.set(ylim=(low / 1.5, values.max() * 1.5), yscale="log")
            style.plain_log_ticks(axes.yaxis)
        axes.set_ylabel("error or change of w" if measured else "error of w")
        style.name_panel(axes, vector.pair_name(*pair))
        style.angle_axis(axes, theta, "deg")
    style.legend_above(figure, handles, names)
    return figure


def budget_rows(vector: DataVector, measured: Mapping[str, DataVector]) -> list[dict[str, object]]:
    """For each auto-correlation, the largest ratio of each error and correction to the total."""
    parts = _budget(vector, measured)
    total = parts.pop(_TOTAL)
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = {name: values / total for name, values in parts.items()}
    return [
        {"tracer": vector.pair_name(*pair)}
        | {name: float(np.fmax.reduce(each[vector.rows(*pair)])) for name, each in ratios.items()}
        for pair in auto_pairs(vector)
    ]


def auto_pairs(vector: DataVector) -> list[tuple[int, int]]:
    return [(a, b) for a, b in vector.tracer_pairs if a == b]


def _sigma(vector: DataVector) -> Floats | None:
    if (covariance := vector.covariance) is None:
        return None
    sigma = np.sqrt(np.diag(covariance))
    return np.where(sigma > 0, sigma, np.nan)


def _budget(vector: DataVector, measured: Mapping[str, DataVector]) -> dict[str, Floats]:
    """By their labels: each term's error, the total one, and the absolute corrections."""
    variances = {_TERMS.get(k, k): np.diag(term.matrix) for k, term in vector.covariances.items()}
    variances[_TOTAL] = np.sum(list(variances.values()), axis=0)
    parts = {name: np.sqrt(each) for name, each in variances.items()}
    if {"raw", "weighted"} <= measured.keys():
        parts[_WEIGHTING] = np.abs(measured["weighted"].w - measured["raw"].w)
        parts[_DEBIASING] = np.abs(vector.w - measured["weighted"].w)
    return parts


def _rows(vector: DataVector, pair: tuple[int, int]) -> Ints:
    rows = vector.rows(*pair)
    return rows[np.argsort(vector.theta_deg[rows])]


def _mark_blind(axes: Axes, start: float, *, is_empty: bool) -> None:
    low, high = axes.get_xlim()
    axes.axvspan(max(start, low), high, color="#eeeeee", lw=0, zorder=0)
    axes.text(0.96, 0.92, "blind", c="dimgrey", ha="right", va="top", transform=axes.transAxes)
    if is_empty:
        axes.set_yticks([])


def _split(figure: Figure, axes: Axes) -> Axes:
    """Give the lower part of a panel to a new one."""
    left, bottom, width, height = axes.get_position().bounds
    lower = _LOWER_SHARE * height
    axes.set_position((left, bottom + 1.1 * lower, width, height - 1.1 * lower))
    axes.tick_params(labelbottom=False)
    axes.set_xlabel("")
    return style.add_panel(figure, (left, bottom, width, lower))


def _differences(
    axes: Axes, theta: Floats, changes: Mapping[str, Floats], *, in_sigmas: bool
) -> None:
    if in_sigmas:
        axes.axhspan(-1, 1, color=BLUE, alpha=0.12, lw=0)
    axes.axhline(0, c=BLUE, lw=0.6)
    for key, change in changes.items():
        axes.plot(theta, change, **_STEPS[key])
    axes.locator_params("y", nbins=4)
    axes.set_ylabel("Δw / \N{GREEK SMALL LETTER SIGMA}" if in_sigmas else "difference")
    style.angle_axis(axes, theta, "deg")
