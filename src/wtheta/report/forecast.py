"""A forecast's scans, as in Figures 9, 10 and 12 of Chan et al."""

import numpy as np
from matplotlib.figure import Figure

from wtheta.bao.forecast import Forecast
from wtheta.report.bao import DELTA_CHI2
from wtheta.report.style import COLOURS, GREY, name_panel, panels


def forecast_figure(forecast: Forecast) -> Figure:
    """chi2(alpha) in a panel for each scan. The legends give the error on alpha."""
    every = [each for each in forecast.scans or [forecast.survey] if each.chi2 is not None]
    scans = list(dict.fromkeys(each.scan for each in every))
    figure, grid = panels(len(scans), columns=2, size=(4.6, 3.5))
    reach = 4 * forecast.survey.sigma_fisher
    ends = np.clip([1 - reach, 1 + reach], *forecast.alphas[[0, -1]])
    shown = np.abs(forecast.alphas - 1) <= reach + 0.002
    for axes, scan in zip(grid, scans, strict=True):
        for index, each in enumerate(each for each in every if each.scan == scan):
            assert each.chi2 is not None
            error = "open" if np.isnan(each.sigma) else f"{each.sigma:.4f}"
            label, colour = f"{each.value}: {error}", COLOURS[index % len(COLOURS)]
            axes.plot(forecast.alphas[shown], each.chi2[shown], label=label, c=colour, lw=1.1)
        axes.axhline(1, c=GREY, lw=0.6, ls=":")
        axes.set(xlabel=r"$\alpha$", ylabel=DELTA_CHI2, xlim=ends, ylim=(0, None))
        axes.legend(frameon=False, fontsize="small", loc="upper center")
        name_panel(axes, scan)
    return figure
