"""Tables 1 and 2 of Wagoner et al., and each map's part in a fit, from stored models."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wtheta.survey import DataVector

Model = Mapping[str, Any]

_SUFFIXES = re.compile(r"(\.(fits?|fz|gz|hsp?|npy))+(?=$|[:)])", re.IGNORECASE)

SAMPLE_COLUMNS = {
    "tracer": ("redshift bin", ""),
    "count_before": ("galaxies", ","),
    "density_before": ("per arcmin2", ".4g"),
    "count_after": ("after the cut", ","),
    "density_after": ("per arcmin2", ".4g"),
    "estimator": ("fit", ""),
    "nside": ("nside", "d"),
    "chi2_null": ("chi2 of no trend", ".1f"),
    "dof": ("maps", "d"),
}
MAP_COLUMNS = {
    "map": ("map", ""),
    "slope": ("slope", "+.4g"),
    "error": ("error", ".2g"),
    "significance": ("sigmas", ".1f"),
    "missing_area_deg2": ("missing deg2", ".3g"),
    "note": ("", ""),
}
TREND_COLUMNS = {
    "before_chi2": ("chi2 before", ".1f"),
    "before_dof": ("of", "d"),
    "after_chi2": ("chi2 after", ".1f"),
    "after_dof": ("of", "d"),
}
COMPARISON_COLUMNS = {
    "tracer": ("redshift bin", ""),
    "chi2_stat_sys": ("chi2, stat + sys", ",.1f"),
    "modes": ("modes", "d"),
    "chi2_total": ("chi2, total", ".3g"),
    "points": ("angular bins", "d"),
}


def sample_rows(vector: DataVector, models: Sequence[Model]) -> list[dict[str, object]]:
    """Each redshift bin before and after the cut, and its fit."""
    return [
        {"tracer": tracer.name}
        | {f"count_{when}": model[f"{when}_cut"]["count"] for when in ("before", "after")}
        | {f"density_{when}": model[f"{when}_cut"]["per_arcmin2"] for when in ("before", "after")}
        | {key: model[key] for key in ("estimator", "nside", "chi2_null", "dof")}
        for tracer, model in zip(vector.tracers, models, strict=True)
    ]


def short_names(model: Model) -> list[str]:
    """The maps' names, without their files' common folder, nor suffixes that tell none apart."""
    paths = [name.lstrip("(").removeprefix("ln(") for name in model["maps"] if os.sep in name]
    start = os.path.commonprefix(paths)  # noqa: RUF071 (cut back to a whole folder below)
    folder = start[: start.rfind(os.sep) + 1]
    names = [name.replace(folder, "") if len(folder) > 1 else name for name in model["maps"]]
    stems = [_SUFFIXES.sub("", name) for name in names]
    return stems if len(set(stems)) == len(stems) else names


def map_trends(model: Model) -> list[Model | None]:
    """Each map's density trend. A map that was left out has none."""
    trends = iter(model.get("trends", ()))
    return [None if reason else next(trends, None) for reason in model["left_out"]]


def map_rows(model: Model) -> list[dict[str, Any]]:
    """Each map's slope, and its density trend's chi2 if the model has the trends."""
    slopes = np.array(model["slope"], float)
    errors = np.sqrt(np.diag(np.array(model["slope_covariance"], float)))
    rows, every = [], zip(model["maps"], model["left_out"], map_trends(model), strict=True)
    for index, (name, reason, trend) in enumerate(every):
        rows.append(
            {
                "map": name,
                "slope": slopes[index],
                "error": errors[index],
                "significance": abs(slopes[index]) / errors[index],
                "missing_area_deg2": model["missing_area_deg2"][index],
                "note": reason or "subtracted" * (index in model["subtracted"]),
            }
            | {
                f"{when}_{key}": trend and trend[when][key]
                for when in ("before", "after")
                for key in ("chi2", "dof")
            }
        )
    return rows
