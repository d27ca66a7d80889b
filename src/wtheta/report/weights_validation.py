"""Figures 2-6 of Wagoner et al., from weighted mocks."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import chi2

from wtheta.arrays import Floats
from wtheta.debias.validation import KINDS, WeightsValidation
from wtheta.report import style
from wtheta.report.style import BLUE, GREEN, GREY, ORANGE, RED
from wtheta.report.text import text_table
from wtheta.survey.datavector import STAT, SYS

_Curve = tuple[str, str, Floats, Floats | None]  # label, colour, values, half width
_KIND_COLOURS = (GREEN, ORANGE)


def correction_figure(validation: WeightsValidation) -> Figure:
    """Figure 2: what the weights change in the mocks, with their scatter, and in the data."""
    change = validation.offsets["change"]
    curves: list[_Curve] = [
        (f"{kind} mocks", colour, change[:, i].mean(axis=0), change[:, i].std(axis=0, ddof=1))
        for i, (kind, colour) in enumerate(zip(KINDS, _KIND_COLOURS, strict=True))
    ]
    if validation.data_change is not None:
        curves.append(("data", BLUE, validation.data_change / validation.fits.sigma, None))
    return _curves(validation, curves, r"$(w_\mathrm{weighted} - w_\mathrm{raw})\,/\,\sigma$")


def chi2_figure(validation: WeightsValidation) -> Figure:
    """Figure 3: chi2 of the fitted coefficients against the true ones, with no rescaling."""
    figure, (axes,) = style.panels(1, size=(4.6, 3.3))
    values, dof = validation.fits.chi2.ravel(), validation.fits.dof.ravel()
    axes.hist(values, "auto", density=True, color=BLUE, alpha=0.5, label=f"{values.size:,} mocks")
    grid = np.linspace(0, 1.1 * values.max(), 300)[1:]
    axes.plot(grid, chi2.pdf(grid[:, None], dof).mean(axis=1), c=RED, label="expected")
    axes.set(xlabel=r"$\chi^2$ of the coefficients", ylabel="probability density", xlim=(0, None))
    axes.legend(frameon=False)
    return figure


def bias_figure(validation: WeightsValidation) -> Figure:
    """Figure 4: the contaminated mocks' mean offset from the truth, at each step."""
    steps = {
        "raw": ("raw", ORANGE),
        "weighted": ("weighted", BLUE),
        "debiased": ("de-biased", GREEN),
    }
    curves: list[_Curve] = [
        (label, colour, *validation.of_kind(name, 1)) for name, (label, colour) in steps.items()
    ]
    return _curves(validation, curves, r"$\langle w - w_\mathrm{true}\rangle\,/\,\sigma$")


def over_correction_figure(validation: WeightsValidation) -> Figure:
    """Figure 5: the over-correction in both kinds of mock, and in closed form."""
    curves: list[_Curve] = [
        (f"{kind} mocks", colour, *validation.of_kind("weighted", i))
        for i, (kind, colour) in enumerate(zip(KINDS, _KIND_COLOURS, strict=True))
    ]
    curves.append(("closed form", "black", validation.mean("closed_form")[0].mean(axis=0), None))
    label = r"$\langle w_\mathrm{weighted} - w_\mathrm{true}\rangle\,/\,\sigma$"
    return _curves(validation, curves, label)


def variance_figure(validation: WeightsValidation) -> Figure:
    """Figure 6: the variance that the weights add, over the survey's own."""
    stat, sys = (validation.variance_ratios[key] for key in (STAT, SYS))
    curves: list[_Curve] = [
        ("both", BLUE, stat + sys, None),
        ("statistical", ORANGE, stat, None),
        ("systematic", GREEN, sys, None),
    ]
    return _curves(validation, curves, r"added variance$\,/\,\sigma^2$")


FIGURES: dict[str, Callable[[WeightsValidation], Figure]] = {
    "correction": correction_figure,
    "chi2": chi2_figure,
    "bias": bias_figure,
    "over-correction": over_correction_figure,
    "variance": variance_figure,
}


def weights_validation_text(validation: WeightsValidation) -> str:
    """The main numbers, for a person."""
    summary = validation.summary()
    columns = {
        "tracer": ("redshift bin", ""),
        "chi2_per_coefficient": ("chi2/coefficient", ".3f"),
        "map_error": ("map error", ".2%"),
        "share_least_squares": ("least squares", ".0%"),
        "max_bias_sigma": ("worst bias/sigma", ".2f"),
    }
    return "\n".join(
        [
            f"Weights, from {summary['single_bin_mocks']:,} single-bin mocks:",
            text_table(validation.by_tracer(), columns),
            f"chi2 per coefficient is {summary['chi2_per_coefficient']:.3f} +- "
            f"{summary['chi2_per_coefficient_error']:.3f}.",
            f"The worst bias of w is {validation.worst('raw'):.2f} sigma with no weights, "
            f"{validation.worst('weighted'):.2f} with them, and {summary['max_bias_sigma']:.2f} "
            f"de-biased. The mocks' own noise is up to {summary['bias_standard_error']:.2f}.",
        ]
    )


def _curves(validation: WeightsValidation, curves: list[_Curve], label: str) -> Figure:
    layout, names = validation.layout, [name for name, *_ in curves]
    figure, every = style.fixed_panels(len(layout.tracers), (2.8, 2.2), legend=names)
    for index, axes in enumerate(every):
        rows = layout.rows(index, index)
        theta = 60 * layout.theta_deg[rows]
        axes.axhline(0, c=GREY, lw=0.6)
        for name, colour, values, width in curves:
            axes.plot(theta, values[rows], c=colour, label=name)
            if width is not None:
                low, high = (values - width)[rows], (values + width)[rows]
                axes.fill_between(theta, low, high, color=colour, alpha=0.2, lw=0)
        axes.set_ylabel(label)
        style.angle_axis(axes, theta, "arcmin")
        style.name_panel(axes, layout.tracers[index].name)
    style.legend_above(figure, every[0].get_legend_handles_labels()[0], names)
    return figure
