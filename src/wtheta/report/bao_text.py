"""BAO results for a terminal."""

from wtheta.bao import BaoFit, DampingFit, Robustness
from wtheta.bao.forecast import Forecast
from wtheta.bao.robustness import Row
from wtheta.bao.validation import MockFits
from wtheta.report.text import text_table


def fit_text(fit: BaoFit) -> str:
    lines = [
        *_result(fit),
        f"chi2     {fit.chi2:.1f} for {fit.dof} degrees of freedom, p = {fit.p_value:.2g}",
    ]
    if fit.settings.wiggles:
        lines.append(
            f"BAO      {fit.significance:.1f} sigma: without it chi2 is {fit.chi2_no_wiggles:.1f}"
        )
    if fit.detected and not fit.significance:
        lines.append("A template without BAO fits as well, so this alpha may be that of noise.")
    if fit.hartlap != 1:
        lines.append(
            f"For the covariance's sampling noise, chi2 is scaled by {fit.hartlap:.3f} "
            f"and the error by {fit.error_factor:.3f}."
        )
    if chain := fit.convergence:
        lines.append(
            f"The chain converged: {chain['walkers']} walkers, {chain['steps']:,} steps, "
            f"{chain['steps_per_sample']:.1f} for each sample, R - 1 = {chain['r_minus_1']:.1g}."
        )
    bins = [
        {"z": z, "bias": tracer.bias, "name": tracer.name}
        for tracer, z in zip(fit.vector.tracers, fit.z_mean, strict=True)
    ]
    columns = {"z": ("mean z", ".4f"), "bias": ("bias", ".2f"), "name": ("redshift bin", "")}
    return "\n".join([*lines, "", text_table(bins, columns)])


def _result(fit: BaoFit) -> list[str]:
    if not fit.detected:
        low, high = fit.settings.alpha_range
        cause = f"the interval of alpha does not lie within {low:g}-{high:g}"
        if not fit.significance:
            cause = "a template without BAO fits as well or better"
        return [f"No detection: {cause}."]
    alpha, distance = ("blind",) * 2 if fit.blind else (f"{fit.alpha:.4f}", f"{fit.dm_over_rd:.2f}")
    pivot = "" if fit.z_eff == fit.z_pivot else f" (the fit's own is {fit.z_pivot:.3f})"
    return [
        f"alpha    {alpha} +- {fit.sigma:.4f}",
        f"D_M/r_d  {distance} +- {fit.dm_over_rd_sigma:.2f} at z = {fit.z_eff:.3f}{pivot}",
    ]


def robustness_text(robustness: Robustness) -> str:
    return text_table(*robustness_table(robustness))


def robustness_table(robustness: Robustness) -> tuple[list[Row], dict[str, tuple[str, str]]]:
    """The rows and the columns to show, as `text_table` takes them."""
    columns = {
        "name": ("variant", ""),
        **({} if robustness.fit.blind else {"alpha": ("alpha", ".4f")}),
        "sigma": ("error", ".4f"),
        "ratio": ("ratio", ".4f"),
        "predicted": ("predicted", ".4f"),
        "shift": ("shift", "+z.2%"),
        "chi2": ("chi2", ".1f"),
        "dof": ("dof", "d"),
        "significance": ("BAO/sigma", ".1f"),
        "note": ("", ""),
    }
    rows = [
        row if row["detected"] or row["note"] else row | {"note": "no detection"}
        for row in robustness.rows
    ]
    return rows, columns


def damping_text(damping: DampingFit) -> str:
    columns = {
        "damping_mpc_h": ("damping, Mpc/h", ".2f"),
        "sigma": ("error", ".2f"),
        "computed_mpc_h": ("computed", ".2f"),
        "tracer": ("redshift bin", ""),
    }
    return text_table(damping.rows(), columns)


def forecast_text(forecast: Forecast) -> str:
    survey, (low, high) = forecast.survey, forecast.settings.theta_range_deg
    error = f"{survey.sigma:.4f}" if survey.sigma > 0 else "open: expect no detection"
    lines = [
        f"error on alpha  {error} (Fisher: {survey.sigma_fisher:.4f})",
        f"D_M/r_d         {forecast.dm_over_rd:.2f} at z = {survey.z_eff:.3f}",
        f"BAO             {survey.significance:.1f} sigma, from {survey.points} points in "
        f"{low:g}-{high:g} deg on {forecast.layout.area_deg2:,.0f} deg2",
    ]
    columns = {
        "scan": ("scan", ""),
        "value": ("", ""),
        "sigma": ("error", ".4f"),
        "sigma_fisher": ("Fisher", ".4f"),
        "significance": ("BAO/sigma", ".1f"),
        "points": ("points", "d"),
        "note": ("", ""),
    }
    if forecast.scans:
        lines += ["", text_table([each.row() for each in forecast.scans], columns)]
    return "\n".join(lines)


def validation_text(fits: MockFits) -> str:
    """Each estimator under its own criterion, then the other cases for the chosen estimator."""
    chosen, total = fits.settings.batch_estimator, fits.summary()
    rows = [
        row
        for case in fits.cases
        for row in case.rows()
        if row["criterion"] == 1 and (case is fits.cases[0] or row["estimator"] == chosen)
    ]
    columns = {
        "case": ("case", ""),
        "estimator": ("estimator", ""),
        "detected_fraction": ("detected", ".2f"),
        "predicted": ("predicted", ".4f"),
        "mean_fit_alpha": ("fit to mean", ".4f"),
        "alpha_mean": ("mean", ".4f"),
        "alpha_scatter": ("scatter", ".4f"),
        "sigma_mean": ("error", ".4f"),
        "coverage": ("coverage", ".3f"),
        "error_scale": ("error x, for 68%", ".2f"),
    }
    lines = [
        f"The BAO fit on {len(fits.samples):,} mocks, over its {total['detected_fraction']:.0%} of "
        f"detections: alpha = {total['alpha_mean']:.4f} +- {total['alpha_mean_error']:.4f}.",
        f"The analytic covariance gives chi2 = {fits.analytic_chi2_per_dof:.3f} per degree of "
        f"freedom, or {fits.unresolved_chi2_per_dof:.3f} with the power that the mocks lack.",
    ]
    return "\n".join([*lines, "", text_table(rows, columns), "", damping_text(fits.damping)])
