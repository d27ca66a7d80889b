"""A check of a configuration, for a terminal."""

from collections.abc import Mapping
from typing import Any

from wtheta.report.text import text_table

_TRACERS = {
    "name": ("Redshift bin", ""),
    "count": ("Galaxies", ","),
    "share_inside": ("Used", ".1%"),
    "per_arcmin2": ("Per arcmin2", ".3g"),
    "mean_z": ("Mean z", ".4f"),
    "source": ("From", ""),
}
_MAPS = {
    "name": ("Map", ""),
    "nside": ("nside", "d"),
    "share_covered": ("Covers", ".1%"),
    "least": ("Least", ".4g"),
    "mean": ("Mean", ".4g"),
    "greatest": ("Greatest", ".4g"),
}
_COSTS = {"step": ("Estimate", ""), "time": ("CPU time", "s"), "memory": ("Memory", "s")}
_MOCKS = {"mock": "Each mock", "weighted_mock": "Each mock that validates the weights"}
_UNITS = {"days": 86400, "hours": 3600, "minutes": 60}


def check_text(summary: Mapping[str, Any]) -> str:
    """Of `Checkup.summary`. The problems are only counted."""
    parts = [_area(summary["area"])] if summary["area"] else []
    parts += [
        text_table(summary[key], columns)
        for key, columns in (("tracers", _TRACERS), ("maps", _MAPS))
        if summary[key]
    ]
    if summary["cost"]:
        parts.append(_costs(summary["cost"]))
    if summary["warnings"]:
        parts.append("\n".join(f"Warning: {each}" for each in summary["warnings"]))
    count = len(summary["problems"])
    verdict = f"{count} problem(s) would stop a run:" if count else "No problem was found."
    return "\n\n".join([*parts, verdict])


def _area(area: Mapping[str, Any]) -> str:
    parts = f"pixels at nside {area['nside']}" if area["nside"] else "randoms"
    return f"{area['name']}: {area['area_deg2']:,.1f} deg2, in {area['size']:,} {parts}."


def _costs(cost: Mapping[str, Any]) -> str:
    lines = [(f"  {step}", seconds, None) for step, seconds in cost["steps"].items()]
    lines.insert(0, ("wtheta run", cost["run"]["cpu_seconds"], cost["run"]["memory_gb"]))
    for key, label in _MOCKS.items():
        if each := cost[key]:
            lines.append((label, each["cpu_seconds"], each["memory_gb"]))
    rows = [
        {"step": step, "time": _duration(seconds), "memory": f"{gb:.1f} GB" if gb else ""}
        for step, seconds, gb in lines
    ]
    return text_table(rows, _COSTS)


def _duration(seconds: float) -> str:
    unit, size = next(((u, size) for u, size in _UNITS.items() if seconds >= 2 * size), ("s", 1))
    value = seconds / size
    return f"{value:.2g} {unit}" if value < 10 else f"{value:,.0f} {unit}"
