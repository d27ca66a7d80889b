"""One figure for a run: w(theta) of each redshift bin, and the BAO fit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wtheta.bao import BaoFit
from wtheta.report.bao import draw_profile
from wtheta.survey import DataVector

_COLUMNS = 3
_DATA, _RAW, _MODEL = "#1f4e8c", "#999999", "#d1495b"


def summary_figure(vector: DataVector, raw: DataVector | None, fit: BaoFit | None) -> Figure:
    """A panel for each auto-correlation, with and without weights, then one for chi2(alpha)."""
    count = len(vector.tracers) + (fit is not None)
    columns = min(count, _COLUMNS)
    rows = -(-count // columns)
    figure = Figure(figsize=(4.2 * columns, 3.2 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for index, axes in enumerate(panels[: len(vector.tracers)]):
        _correlation(axes, vector, index, raw, fit)
    panels[0].legend(frameon=False, fontsize="small")
    if fit:
        draw_profile(panels[-1], fit)
    return figure


def _correlation(
    axes: Axes, vector: DataVector, index: int, raw: DataVector | None, fit: BaoFit | None
) -> None:
    rows, name = vector.rows(index, index), vector.tracers[index].name
    theta, covariance = vector.theta_deg[rows], vector.covariance
    is_log = theta[-1] > 20 * theta[0] and np.diff(theta).max() > 2 * np.diff(theta).min()
    power = 1 if is_log else 2
    scale = 100 * theta**power
    if raw:
        axes.plot(
            theta, scale * raw.w[rows], "o", ms=3, mfc="none", c=_RAW, label="without weights"
        )
    sigma = None if covariance is None else scale * np.sqrt(np.diag(covariance)[rows])
    label = "weighted" if raw else "measured"
    axes.errorbar(theta, scale * vector.w[rows], sigma, fmt="o", ms=3, lw=0.8, c=_DATA, label=label)
    if fit and fit.solution and (shown := np.isin(fit.rows, rows)).any():
        angles = fit.vector.theta_deg[shown]
        axes.plot(angles, 100 * angles**power * fit.model[shown], c=_MODEL, label="BAO fit")
    axes.axhline(0, c="black", lw=0.4)
    axes.set_xscale("log" if is_log else "linear")
    axes.set_xlabel(r"$\theta$ [deg]")
    axes.set_ylabel(r"$100\,\theta\,w$ [deg]" if is_log else r"$100\,\theta^2 w$ [deg$^2$]")
    axes.set_title(name, parse_math=False, fontsize="medium")
