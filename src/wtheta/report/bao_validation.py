"""The BAO fit on mocks, as in Figures 1-4, 6 and 21-23 of Chan et al."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wtheta.arrays import Floats
from wtheta.bao import BaoBatch
from wtheta.bao.validation import MockFits
from wtheta.report.bao import DELTA_CHI2, SINGLE
from wtheta.report.style import BLUE, GREEN, ORANGE, RED, name_panel, panels

_ESTIMATORS = {"mle": ("MLE", BLUE), "profile": ("profile", RED), "marginal": ("posterior", ORANGE)}
_STANDARD = (-4.0, 4.0)


def gaussianity_figure(validation: MockFits) -> Figure:
    """The distribution of each auto-correlation at one angle, a third of the way up its range."""
    vector, count = validation.vector, len(validation.vector.tracers)
    figure, grid = panels(count, columns=2 if count == 4 else 3)
    for index, axes in enumerate(grid):
        rows = vector.rows(index, index)
        row = rows[np.argsort(vector.theta_deg[rows])[rows.size // 3]]
        w = validation.samples[:, row]
        _histogram(axes, (w - w.mean()) / w.std(ddof=1), _STANDARD, BLUE)
        _gaussian(axes, 0, 1, _STANDARD, "black")
        angle = f"{vector.theta_deg[row]:.2g}"
        axes.set(xlabel=rf"$(w - \bar w)/\sigma_w$ at {angle} deg", ylabel="density")
        name_panel(axes, vector.tracers[index].name)
    return figure


def distributions_figure(batch: BaoBatch) -> Figure:
    """The detections' alpha, error and pull, for each estimator under its own criterion."""
    figure, (best, errors, pulls) = panels(3)
    found = {key: batch.detections(key) for key in batch.estimates}
    largest = max(float(each.sigma.max(initial=0)) for each in found.values()) or 0.1
    reach = 5 * largest
    low, high = batch.settings.alpha_range
    ends = max(low, 1 - reach), min(high, 1 + reach)
    for key, each in found.items():
        (label, colour), statistics = _ESTIMATORS[key], batch.statistics(key)
        mean, scatter = statistics["alpha_mean"], statistics["alpha_scatter"]
        _histogram(best, each.alpha, ends, colour)
        _gaussian(best, mean, scatter, ends, colour)
        _histogram(errors, each.sigma, (0, 1.05 * largest), colour)
        errors.axvline(scatter, c=colour, ls="--", lw=0.9)
        _histogram(pulls, (each.alpha - mean) / each.sigma, _STANDARD, colour)
        pulls.plot([], c=colour, label=label)
    _gaussian(pulls, 0, 1, _STANDARD, "black")
    best.set(xlabel=r"$\alpha$", ylabel="density")
    errors.set_xlabel(r"$\sigma_\alpha$ (dashed: the scatter of $\alpha$)")
    errors.locator_params("x", nbins=5)
    pulls.set_xlabel(r"$(\alpha - \langle\alpha\rangle)/\sigma_\alpha$")
    pulls.legend(frameon=False, fontsize="small")
    return figure


def templates_figure(validation: MockFits) -> Figure:
    """chi2(alpha) of the mocks' mean with one survey's errors, with and without damping and BAO."""
    figure, (axes,) = panels(1, size=SINGLE)
    least = validation.mean_chi2["damped"].min()
    styles = zip(validation.mean_chi2.items(), (GREEN, BLUE, RED), ("-", "--", ":"), strict=True)
    for (name, chi2), colour, line in styles:
        axes.plot(validation.alphas, chi2 - least, line, c=colour, label=name)
    axes.set(xlabel=r"$\alpha$", ylabel=DELTA_CHI2, xlim=validation.alphas[[0, -1]])
    axes.legend(frameon=False, fontsize="small")
    return figure


def _histogram(axes: Axes, values: Floats, ends: tuple[float, float], colour: str) -> None:
    counts, edges = np.histogram(values, int(np.clip(values.size**0.5, 8, 36)), ends)
    axes.stairs(counts / max(values.size, 1) / np.diff(edges), edges, color=colour, lw=1.1)
    axes.set_xlim(ends)


def _gaussian(
    axes: Axes, mean: float, sigma: float, ends: tuple[float, float], colour: str
) -> None:
    x = np.linspace(*ends, 300)
    density = np.exp(-(((x - mean) / sigma) ** 2) / 2) / (sigma * np.sqrt(2 * np.pi))
    axes.plot(x, density, c=colour, lw=0.7)
