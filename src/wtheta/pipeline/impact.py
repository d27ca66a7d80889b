"""From one or two 3x2pt files to best fits, chains and contours in a folder."""

import importlib.util
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from wtheta.errors import InputError
from wtheta.impact import HEADLINE, Analysis, Impact, Posterior, assess_impact
from wtheta.io.chains import SUFFIXES, write_chain
from wtheta.io.cuts import read_cuts
from wtheta.io.folder import OutputFolder
from wtheta.io.joint import read_joint_vector
from wtheta.io.priors import read_priors

FORMAT, VERSION = "wtheta-impact", 1
MANIFEST, FIGURES = "impact.json", ("contours.pdf", "contours.png")

_LATEX = {
    "omega_m": r"\Omega_\mathrm{m}",
    "a_s": r"A_\mathrm{s}",
    "omega_b": r"\Omega_\mathrm{b}",
    "h": "h",
    "n_s": r"n_\mathrm{s}",
    "sigma8": r"\sigma_8",
    "s8": "S_8",
}


def run_impact(
    before: str | Path,
    after: str | Path | None = None,
    *,
    priors: str | Path,
    cuts: str | Path | None = None,
    best_fit_only: bool = False,
    out: str | Path | None = None,
    theta_unit: str | None = None,
    n_mocks: int | None = None,
    **sampling: int,
) -> Impact:
    """Read the files, the priors and the cuts, run `assess_impact`, and write to `out` if given."""
    paths = [Path(each) for each in (before, after) if each is not None]
    folder = None if out is None else _folder(Path(out), paths, contours=not best_fit_only)
    named_priors, scale_cuts = read_priors(priors), read_cuts(cuts) if cuts else ()
    first, *second = (read_joint_vector(p, theta_unit=theta_unit, n_mocks=n_mocks) for p in paths)
    # The folder is opened first, so that one that cannot be written costs no wait.
    with folder.drafts() if folder else nullcontext(Path()) as drafts:
        impact = assess_impact(
            first,
            second[0] if second else None,
            priors=named_priors,
            cuts=scale_cuts,
            best_fit_only=best_fit_only,
            **sampling,
        )
        if folder is None:
            return impact
        if not best_fit_only:
            _write_posteriors(drafts, impact)
        used = impact.before.likelihood.parameters.priors
        settings = {
            "priors": {name: asdict(prior) for name, prior in used.items()},
            "cuts": cuts and str(cuts),
            "n_mocks": n_mocks,
            **sampling,
        }
        folder.publish(drafts, describe_impact(impact) | {"settings": settings})
    return impact


def describe_impact(impact: Impact) -> dict[str, Any]:
    """The numbers, for JSON. What needs a second file or a posterior is None without it."""
    change, shifts = impact.change, impact.shifts
    terms = change and {key: getattr(change, key) for key in ("data", "covariance", "remainder")}
    return {
        "before": _describe(impact.before),
        "after": impact.after and _describe(impact.after),
        "delta_chi2": change and change.total,
        "delta_chi2_terms": terms,
        "shift_sigma": shifts and {name: shifts[name] for name in HEADLINE},
        "shift_sigma_error": impact.shift_error,
    }


def _describe(analysis: Analysis) -> dict[str, Any]:
    joint, fit, posterior = analysis.likelihood.joint, analysis.fit, analysis.posterior
    return {
        "file": joint.name,
        **{name: fit.values[name] for name in (*HEADLINE, "sigma8")},
        "chi2": fit.chi2,
        "chi2_priors": fit.chi2_priors,
        "n_points": len(joint),
        "n_parameters": fit.point.size,
        "lenses": [tracer.name for tracer in joint.lenses],
        "sources": [tracer.name for tracer in joint.sources],
        "best_fit": fit.values,
        "at_bounds": fit.at_bounds,
        "posterior": posterior and _describe_posterior(posterior),
    }


def _describe_posterior(posterior: Posterior) -> dict[str, Any]:
    return {
        "mean": {name: posterior.mean(name) for name in posterior.samples},
        "sigma": {name: posterior.sigma(name) for name in posterior.samples},
        "n_effective": posterior.n_effective,
        "r_minus_1": posterior.r_minus_1,
        "emulator_chi2_rms": posterior.emulator_rms,
        "emulator_chi2_max": np.abs(posterior.emulator_errors).max(),
        "emulator_checks": posterior.emulator_errors.size,
    }


def _folder(path: Path, inputs: Sequence[Path], *, contours: bool) -> OutputFolder:
    if contours and not importlib.util.find_spec("getdist"):
        raise InputError(
            "The contours need GetDist. Install wtheta[cosmology], or use --best-fit-only."
        )
    chains = [key + suffix for key in ("before", "after") for suffix in SUFFIXES]
    outputs = [*chains, *FIGURES]
    return OutputFolder(
        path, outputs, inputs, manifest=MANIFEST, format_name=FORMAT, format_version=VERSION
    )


def _write_posteriors(folder: Path, impact: Impact) -> None:
    from wtheta.report.impact import contour_figure

    for key, analysis in impact.analyses.items():
        posterior = analysis.posterior
        assert posterior is not None
        labels = {n + "*" * (n not in posterior.ranges): _latex(n) for n in posterior.samples}
        samples = np.column_stack(list(posterior.samples.values()))
        write_chain(folder / key, samples, posterior.minus_log_posterior, labels, posterior.ranges)
    figure = contour_figure(impact)
    for name in FIGURES:
        figure.savefig(folder / name, dpi=150)


def _latex(name: str) -> str:
    return _LATEX.get(name) or "\\mathrm{" + name.replace("_", "\\ ") + "}"
