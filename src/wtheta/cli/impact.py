"""Fit one or two 3x2pt files, and show what the change between them does to the cosmology."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from wtheta.cli.data_options import add_theta_unit
from wtheta.cli.outcome import Outcome

if TYPE_CHECKING:
    from wtheta.impact import Impact

# Each parameter's heading, its factor and its format.
_SHOWN = {"omega_m": ("Omega_m", 1, ".3f"), "a_s": ("1e9 A_s", 1e9, ".2f"), "s8": ("S8", 1, ".3f")}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("before", type=Path, metavar="BEFORE", help="a SACC or CosmoSIS two-point file")
    add("after", type=Path, nargs="?", metavar="AFTER", help="the same, after wtheta update")
    add("--priors", required=True, metavar="des-y1|FILE.toml", help="for every parameter")
    add("--cuts", metavar="auto|FILE.toml", help="auto keeps the scales where the model holds")
    add("--best-fit-only", action="store_true", help="skip the posteriors")
    add("--out", type=Path, metavar="DIR", help="write the numbers, the chains and the contours")
    add(
        "--samples",
        type=int,
        default=5000,
        metavar="N",
        help="independent samples of each posterior, at least (default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="of the chains (default: %(default)s)")
    add("--cov-mocks", type=int, metavar="N", help="the number of mocks behind the covariances")
    add_theta_unit(add)


def run(arguments: Namespace) -> Outcome:
    from wtheta.pipeline.impact import describe_impact, run_impact

    impact = run_impact(
        arguments.before,
        arguments.after,
        priors=arguments.priors,
        cuts=arguments.cuts,
        best_fit_only=arguments.best_fit_only,
        out=arguments.out,
        theta_unit=arguments.theta_unit,
        n_mocks=arguments.cov_mocks,
        samples=arguments.samples,
        seed=arguments.seed,
    )
    lines = _best_fits(impact) + _posteriors(impact)
    lines += [f"Wrote {arguments.out}."] if arguments.out else []
    return Outcome(describe_impact(impact), "\n".join(lines))


def _best_fits(impact: Impact) -> list[str]:
    from wtheta.report.text import text_table

    fits = {key: analysis.fit for key, analysis in impact.analyses.items()}
    rows = [
        {"file": key, "chi2": fit.chi2, "bounds": ", ".join(fit.at_bounds)}
        | {name: factor * fit.values[name] for name, (_, factor, _) in _SHOWN.items()}
        for key, fit in fits.items()
    ]
    columns = {"file": ("best fit", "")} | {key: (x[0], x[2]) for key, x in _SHOWN.items()}
    columns |= {"chi2": ("chi2", ".2f"), "bounds": ("on a prior's edge", "")}
    first = impact.before.fit
    lines = [
        text_table(rows, columns),
        f"{first.model.size} points, {first.point.size} parameters.",
    ]
    if change := impact.change:
        lines.append(
            f"Delta chi2 = {change.total:+.2f}: data vector {change.data:+.2f}, covariance "
            f"{change.covariance:+.2f}, remainder {change.remainder:+.2f}."
        )
    return lines


def _posteriors(impact: Impact) -> list[str]:
    from wtheta.report.text import text_table

    posteriors = {key: each.posterior for key, each in impact.analyses.items() if each.posterior}
    if not posteriors:
        return []
    rows = [
        {"file": key}
        | {
            name: f"{factor * each.mean(name):{spec}} +- {factor * each.sigma(name):{spec}}"
            for name, (_, factor, spec) in _SHOWN.items()
        }
        for key, each in posteriors.items()
    ]
    notes = []
    if shifts := impact.shifts:
        rows.append({"file": "shift"} | {name: f"{shifts[name]:+.2f} sigma" for name in _SHOWN})
        notes.append(f"The chains' noise in a shift is {impact.shift_error:.2f} sigma.")
    columns = {"file": ("posterior", "")} | {key: (x[0], "s") for key, x in _SHOWN.items()}
    error = max(each.emulator_rms for each in posteriors.values())
    notes.append(f"At samples checked with CAMB, the emulator's chi2 is off by {error:.2f} (rms).")
    return ["", text_table(rows, columns), *notes]
