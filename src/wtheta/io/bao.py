"""A BAO fit as JSON, its likelihood as tables for cosmology codes, and its chain for GetDist."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np

from wtheta.arrays import Floats
from wtheta.bao import BaoFit
from wtheta.errors import InputError
from wtheta.io.atomic import atomic_file
from wtheta.io.chains import write_chain
from wtheta.io.vectors import write_document

FIT, FORMAT, FORMAT_VERSION = "bao.json", "wtheta-bao-fit", 1
# A likelihood stays above zero, since its readers take the logarithm.
_LARGEST_CHI2 = 1200.0


def write_bao_fit(path: str | Path, fit: BaoFit) -> None:
    """Write `BaoFit.as_dict`, the settings, and the curves needed to plot the fit."""
    vector, solution = fit.vector, fit.solution
    assert vector.covariance is not None
    points = {
        "row": fit.rows,
        "pairs": vector.pairs,
        "theta_deg": vector.theta_deg,
        "sigma": np.sqrt(np.diag(vector.covariance) / fit.settings.mean_of),
        "residual": fit.residuals,
    }
    content = fit.as_dict() | {
        "camb_version": version("camb"),
        "settings": asdict(fit.settings) | {"cosmology": asdict(fit.cosmology)},
        "about_minimum": {"alpha_offset": fit.offsets, "chi2_rise": fit.chi2_rise},
    }
    if solution:
        points |= {"w": vector.w, "model": solution.model, "smooth": solution.smooth}
        content["broadband"] = solution.broadband
        content["profile"] = {
            "alpha": solution.alpha_grid,
            "chi2": solution.chi2_profile,
            "chi2_no_wiggles": solution.chi2_profile_no_wiggles,
        }
    write_document(path, FORMAT, FORMAT_VERSION, content | {"points": points})


def write_profile(path: Path, fit: BaoFit) -> None:
    """Comma-separated alpha, Delta chi2 and D_M / r_d, under one line of header."""
    alphas = fit.alpha_grid
    columns = {
        "alpha": alphas,
        "delta_chi2": _delta_chi2(fit),
        "dm_over_rd": alphas * fit.dm_over_rd_fiducial,
    }
    _write_columns(path, "wtheta-bao-profile", columns, ",", fit)


def write_likelihood(path: Path, fit: BaoFit) -> None:
    """D_M / r_d and its likelihood, as the `grid_file` of Cobaya's bao.generic."""
    columns = {
        "dm_over_rd": fit.alpha_grid * fit.dm_over_rd_fiducial,
        "likelihood": np.exp(-np.minimum(_delta_chi2(fit), _LARGEST_CHI2) / 2),
    }
    _write_columns(path, "wtheta-bao-likelihood", columns, " ", fit)


def write_bao_chain(root: Path, fit: BaoFit) -> None:
    """Write alpha, each pair's B and A_i, and the derived D_M / r_d. See `write_chain`."""
    if (chain := fit.unblinded.chain) is None:
        raise InputError('This fit has no chain. Fit with estimator="mcmc".')
    pairs = [[fit.bins[index] for index in pair] for pair in fit.vector.tracer_pairs]
    amplitudes = {f"B_{i}_{j}": f"B^{{{i},{j}}}" for i, j in pairs}
    terms = range(fit.settings.broadband_terms)
    broadband = {f"A{n}_{i}_{j}": f"A_{{{n}}}^{{{i},{j}}}" for i, j in pairs for n in terms}
    labels = {"alpha": r"\alpha", **amplitudes, **broadband, "dm_over_rd*": "D_M/r_d"}
    columns = [chain.alpha, chain.amplitudes, chain.broadband.reshape(chain.alpha.size, -1)]
    samples = np.column_stack([*columns, chain.alpha * fit.dm_over_rd_fiducial])
    ranges = {"alpha": fit.settings.prior_range} | dict.fromkeys(amplitudes, (0.0, np.inf))
    write_chain(root, samples, -chain.log_posterior, labels, ranges)


def _delta_chi2(fit: BaoFit) -> Floats:
    """Widened by the Percival factor, so that it gives the fit's own error."""
    return np.maximum(fit.chi2_profile - fit.chi2, 0) / fit.error_factor**2


def _write_columns(
    path: Path, name: str, columns: dict[str, Floats], delimiter: str, fit: BaoFit
) -> None:
    header = f"{delimiter.join(columns)} | {name} 1 | z_eff = {fit.z_eff:.6g}"
    with atomic_file(path) as draft:
        np.savetxt(draft, np.transpose(list(columns.values())), "%.9g", delimiter, header=header)
