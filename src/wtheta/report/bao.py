"""Figures of one BAO fit. Those of a blind fit do not show where the feature lies."""

from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wtheta.bao import BaoFit, DampingFit, Robustness
from wtheta.report.style import BLUE, COLOURS, GREY, RED, name_panel, panels

DELTA_CHI2 = r"$\Delta\chi^2$"
SINGLE = (4.8, 3.6)


def feature_figure(fit: BaoFit) -> Figure:
    """The data and the fit without their smooth part, or the residuals of a blind fit."""
    vector, solution = fit.vector, fit.solution
    assert vector.covariance is not None
    sigma = np.sqrt(np.diag(vector.covariance) / fit.settings.mean_of)
    count = len(vector.tracer_pairs)
    figure, grid = panels(count, columns=2 if count == 4 else 3)
    for axes, pair in zip(grid, vector.tracer_pairs, strict=True):
        rows = vector.rows(*pair)
        rows = rows[np.argsort(vector.theta_deg[rows])]
        theta, shown = vector.theta_deg[rows], fit.residuals[rows]
        if solution:
            wiggle = (solution.model - solution.smooth)[rows]
            axes.plot(theta, 1e3 * wiggle, c=RED)
            shown = shown + wiggle
        axes.errorbar(theta, 1e3 * shown, 1e3 * sigma[rows], fmt="o", ms=3, lw=0.8, c=BLUE)
        axes.axhline(0, c="black", lw=0.5)
        removed = r"\mathrm{no\ BAO}" if solution else r"\mathrm{fit}"
        axes.set(xlabel=r"$\theta$ [deg]", ylabel=rf"$10^3\,(w - w_{removed})$")
        name_panel(axes, vector.pair_name(*pair))
    figure.suptitle(f"{_verdict(fit)}. Neighbouring points are correlated.", fontsize="medium")
    return figure


def profile_figure(fit: BaoFit) -> Figure:
    figure, (axes,) = panels(1, size=SINGLE)
    draw_profile(axes, fit)
    return figure


def draw_profile(axes: Axes, fit: BaoFit) -> None:
    """chi2(alpha) with and without wiggles. A blind fit's is drawn about its own minimum."""
    if solution := fit.solution:
        alphas, smooth = solution.alpha_grid, solution.chi2_profile_no_wiggles - fit.chi2
        axes.plot(alphas, solution.chi2_profile - fit.chi2, c=RED, label="with BAO")
        axes.plot(alphas, smooth, "--", c=BLUE, label="without BAO")
        axes.set(xlabel=r"$\alpha$", xlim=alphas[[0, -1]])
        axes.legend(frameon=False, fontsize="small")
    else:
        axes.plot(fit.offsets, fit.chi2_rise, c=RED)
        axes.set_xlabel(r"$\alpha - \alpha_\mathrm{best}$")
    if fit.alpha is not None and fit.sigma is not None:
        axes.axvspan(fit.alpha - fit.sigma, fit.alpha + fit.sigma, color=RED, alpha=0.12, lw=0)
    axes.axhline(1, c=GREY, lw=0.6, ls=":")
    axes.set_ylabel(DELTA_CHI2)
    axes.set_title(_verdict(fit), fontsize="medium")


def robustness_figure(robustness: Robustness) -> Figure:
    """Each variant's alpha against the fiducial one, less the change that is predicted."""
    rows, sigma = robustness.rows, robustness.fit.sigma
    figure, (axes,) = panels(1, size=(6.0, 1.0 + 0.21 * len(rows)))
    groups = groupby(enumerate(rows), key=lambda item: item[1]["group"])
    for number, (_, members) in enumerate(groups):
        for height, row in members:
            if np.isfinite(row["shift"]):
                colour = (RED, BLUE)[number % 2]
                axes.errorbar(
                    row["shift"], height, xerr=row["sigma"], fmt="o", ms=4, lw=1, c=colour
                )
            elif not row["detected"]:
                text = "not fitted" if row["note"] else "no detection"
                axes.text(0, height, text, c="dimgrey", ha="center", va="center", fontsize="small")
    axes.axvspan(-(sigma or 0), sigma or 0, color=GREY, alpha=0.2, lw=0)
    axes.axvline(0, c="black", lw=0.5)
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows], parse_math=False, size="small")
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.set_xlabel(r"$\alpha\,/\,(\alpha_\mathrm{fiducial} \times \mathrm{prediction}) - 1$")
    return figure


def damping_figure(damping: DampingFit) -> Figure:
    """chi2 against the damping scale, for each redshift bin (Chan et al., Figure 5)."""
    figure, (axes,) = panels(1, size=SINGLE)
    scales = np.linspace(0, min(damping.largest, 2 * float(damping.best.max()) + 1), 200)
    rises = damping.curves.at(scales[:, None]) - damping.curves.least
    for index, (name, rise) in enumerate(zip(damping.names, rises.T, strict=True)):
        colour = COLOURS[index % len(COLOURS)]
        axes.plot(scales, rise, c=colour, label=name)
        axes.axvline(damping.computed[index], c=colour, lw=0.7, ls=":")
    for text in axes.legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)
    axes.set(xlabel=r"$\Sigma$ [Mpc/$h$]", ylabel=DELTA_CHI2, xlim=scales[[0, -1]], ylim=(0, None))
    axes.set_title("Dotted: the computed damping", fontsize="medium")
    return figure


def _verdict(fit: BaoFit) -> str:
    if not fit.detected:
        return "No detection"
    value = r"\mathrm{blind}" if fit.blind else f"{fit.alpha:.3f}"
    return rf"$\alpha = {value} \pm {fit.sigma:.3f}$, BAO at ${fit.significance:.1f}\,\sigma$"
