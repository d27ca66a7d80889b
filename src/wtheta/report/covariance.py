"""Figures that compare covariances, after Chan et al., Figures 13-20."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wtheta.arrays import Floats, Ints
from wtheta.covariance.comparison import Comparison
from wtheta.report.style import COLOURS, GREY, name_panel, panels

# The shares of the modes that Chan et al. keep in their Figure 18: 19, 53 and 112 of 156.
_KEPT_MODES = (0.12, 0.34, 0.72)
_ROWS_SHOWN = 4
_LEGEND_INCHES = 2.0


def correlation_figure(comparison: Comparison) -> Figure:
    """Each covariance, scaled by the reference's errors (Figure 13)."""
    figure, axes = panels(len(comparison.terms), size=(3.4, 3.0))
    sigma = np.sqrt(np.diag(comparison.terms[comparison.reference].matrix))
    for panel, (name, term) in zip(axes, comparison.terms.items(), strict=True):
        _show_matrix(panel, term.matrix / np.outer(sigma, sigma), name)
    figure.colorbar(axes[0].images[0], ax=axes, label=r"$C_{ab} / \sigma_a \sigma_b$", shrink=0.9)
    return figure


def covariance_rows_figure(comparison: Comparison) -> Figure:
    """Some rows of each covariance (Figures 14 and 19)."""
    matrices = {name: term.matrix for name, term in comparison.terms.items()}
    return _rows_figure(comparison, matrices, r"$C_{ab}$")


def precision_rows_figure(comparison: Comparison) -> Figure:
    """The same rows of each inverse (Figure 20)."""
    return _rows_figure(comparison, comparison.precisions, r"$\Psi_{ab}$")


def chi2_figure(comparison: Comparison, chi2_per_dof: Mapping[str, Floats]) -> Figure:
    """The distribution over mocks of the BAO fit's chi2 per degree of freedom (Figure 15)."""
    figure, (axes,) = panels(1, size=(5.4, 3.8))
    edges = np.histogram_bin_edges(np.concatenate(list(chi2_per_dof.values())), 40).tolist()
    for name, values in chi2_per_dof.items():
        colour = _colour(comparison, name)
        axes.hist(values, edges, density=True, histtype="step", color=colour, label=name)
    axes.axvline(1, color=GREY, linewidth=0.6)
    axes.set(xlabel=r"$\chi^2_\mathrm{min}$ per degree of freedom", ylabel="Density over mocks")
    _legend(figure, axes)
    return figure


def eigenvalue_figure(comparison: Comparison) -> Figure:
    """The eigenvalues (Figure 16), and their ratio to the reference's."""
    figure, (values, ratios) = panels(2, size=(4.4, 3.6))
    reference = comparison.eigenvalues(comparison.reference)
    rank = np.arange(1, reference.size + 1)
    for name in comparison.terms:
        own, colour = comparison.eigenvalues(name), _colour(comparison, name)
        own = np.where(own > 1e-13 * own[0], own, np.nan)  # Too few mocks leave null modes.
        values.semilogy(rank, own, color=colour, label=name)
        ratios.plot(rank, own / reference, color=colour)
    values.set(xlabel="Mode", ylabel="Eigenvalue")
    ratios.set(xlabel="Mode", ylabel="Over the reference's eigenvalue")
    _legend(figure, values)
    return figure


def overlap_figure(comparison: Comparison) -> Figure:
    """The dot products of the reference's modes with each other covariance's (Figure 17)."""
    names = list(comparison.terms)[1:] or [comparison.reference]
    figure, axes = panels(len(names), size=(3.4, 3.0))
    for panel, name in zip(axes, names, strict=True):
        panel.imshow(comparison.overlaps(name), cmap="Blues", vmin=0, vmax=1, interpolation="none")
        panel.set(xlabel="Mode", ylabel="The reference's mode")
        name_panel(panel, name)
    figure.colorbar(axes[0].images[0], ax=axes, label="Overlap", shrink=0.9)
    return figure


def truncation_figure(comparison: Comparison, name: str) -> Figure:
    """One covariance and its inverse, whole and from its largest modes alone (Figure 18)."""
    values, modes = comparison.eigenvalues(name), comparison.modes(name)
    counts = [values.size, *(max(1, round(share * values.size)) for share in _KEPT_MODES)]
    figure, axes = panels(2 * len(counts), columns=len(counts), size=(2.9, 2.8))
    for row, (label, power) in enumerate((("Covariance", 1.0), ("Precision", -1.0))):
        scaled = modes * values ** (power / 2)
        scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
        for panel, count in zip(axes[row * len(counts) :], counts, strict=False):
            _show_matrix(panel, scaled[:, :count] @ scaled[:, :count].T, f"{label}, {count} modes")
    figure.colorbar(axes[0].images[0], ax=axes, label="Over the whole matrix's diagonal")
    figure.suptitle(name, parse_math=False, fontsize="medium")
    return figure


def _rows_figure(comparison: Comparison, matrices: Mapping[str, Floats], label: str) -> Figure:
    vector, rows = comparison.vector, _rows_shown(len(comparison.vector))
    figure, axes = panels(len(rows), columns=2, size=(5.0, 3.0))
    for panel, row in zip(axes, rows, strict=True):
        for name, matrix in matrices.items():
            style = "." if name == comparison.reference else "-"
            colour = _colour(comparison, name)
            panel.plot(matrix[row], style, color=colour, label=name, linewidth=1, markersize=4)
        tracers = vector.pair_name(*vector.pairs[row])
        name_panel(panel, f"a = {row}: {tracers}, {vector.theta_deg[row]:.3g} deg")
        panel.set(xlabel="b", ylabel=label)
        panel.ticklabel_format(axis="y", scilimits=(-2, 3), useMathText=True)
    _legend(figure, axes[0])
    return figure


def _rows_shown(size: int) -> Ints:
    """Spread over the vector, and out of step with its blocks so that the angles differ too."""
    return np.unique(np.linspace(0.04 * size, 0.95 * size, _ROWS_SHOWN).astype(int))


def _show_matrix(axes: Axes, matrix: Floats, name: str) -> None:
    axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
    axes.set(xlabel="b", ylabel="a")
    name_panel(axes, name)


def _colour(comparison: Comparison, name: str) -> str:
    """Black for the reference."""
    others, index = (
        [each for each in COLOURS if each != "black"],
        list(comparison.terms).index(name),
    )
    return others[(index - 1) % len(others)] if index else "black"


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    columns = int(figure.get_figwidth() // _LEGEND_INCHES)
    legend = figure.legend(
        handles, labels, loc="outside upper center", ncols=columns, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
