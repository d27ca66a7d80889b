"""A covariance, or a comparison of several, for a terminal."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wtheta.report.text import text_table
from wtheta.survey import DataVector

_NAME = {"covariance": ("covariance", "")}
_ERRORS = {"least_error_ratio": ("errors from", ".3f"), "greatest_error_ratio": ("to", ".3f")}
_FITS_OF_MOCKS = {
    "estimator": ("estimator", ""),
    "detected_fraction": ("detected", ".3f"),
    "alpha_mean": ("alpha", ".4f"),
    "alpha_scatter": ("scatter", ".4f"),
    "sigma_mean": ("error", ".4f"),
    "coverage_of_mean": ("coverage", ".3f"),
    "chi2_per_dof": ("chi2/dof", ".3f"),
}
_FITS_OF_DATA = {
    "estimator": ("estimator", ""),
    "alpha_shift": ("shift of alpha", "+.4f"),
    "sigma_mean": ("error", ".4f"),
    "chi2_mean": ("chi2", ".1f"),
    "dof": ("dof", "d"),
}


def covariance_fields(vector: DataVector) -> dict[str, Any]:
    """The vector's first covariance term, with the errors from all of its terms."""
    (kind, term), *_ = vector.covariances.items()
    return {
        "kind": kind,
        "name": term.name,
        "n_mocks": term.n_samples,
        "area_deg2": vector.area_deg2,
        "bias": [tracer.bias for tracer in vector.tracers],
        "pairs": vector.pairs,
        "theta_deg": vector.theta_deg,
        "sigma": np.sqrt(sum(np.diag(each.matrix) for each in vector.covariances.values())),
    }


def covariance_text(vector: DataVector) -> str:
    """What the covariance is, and the errors at each end of each correlation."""
    fields, rows = covariance_fields(vector), []
    for i, j in vector.tracer_pairs:
        own = vector.rows(i, j)
        first, last = fields["sigma"][own[np.argsort(vector.theta_deg[own])[[0, -1]]]]
        bias = vector.tracers[i].bias if i == j else None
        rows.append({"name": vector.pair_name(i, j), "bias": bias, "first": first, "last": last})
    noise = f", with the noise of {fields['n_mocks']} mocks" if fields["n_mocks"] else ""
    columns = {
        "name": ("redshift bin", ""),
        "bias": ("bias", ".2f"),
        "first": ("error at the least angle", ".2e"),
        "last": ("at the greatest", ".2e"),
    }
    return f"{fields['name']}: {len(vector)} points{noise}.\n\n{text_table(rows, columns)}"


def comparison_text(summary: Mapping[str, Any]) -> str:
    """The tables of a comparison's summary."""
    count, columns = summary["test_mocks"], _NAME | _ERRORS
    heading = f"Errors are over those of {summary['reference']}."
    if count:
        heading += f" The tests are on {count} mocks."
        columns |= {"chi2_per_point": ("chi2 per point", ".3f")}
    tables = [heading, text_table(summary["matrices"], columns)]
    if summary["fits"]:
        columns = _NAME | (_FITS_OF_MOCKS if count else _FITS_OF_DATA)
        tables.append(text_table(summary["fits"], columns))
    return "\n\n".join(tables)
