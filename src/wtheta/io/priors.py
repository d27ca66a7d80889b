"""The priors of a 3x2pt fit, by name or from a TOML file."""

import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from wtheta.errors import InputError
from wtheta.impact.priors import (
    ALIGNMENT,
    COSMOLOGY,
    DES_Y1,
    LENS,
    SOURCE,
    BinPriors,
    Prior,
    Priors,
)
from wtheta.io.source import suggestion
from wtheta.io.toml import read_toml

_FORMS = ({"min", "max"}, {"mean", "sigma"})


def read_priors(source: str | Path) -> Priors:
    """Return ``des-y1``, or read [cosmology], [alignment], each [[lens]] and each [[source]]."""
    if isinstance(source, str) and source.lower() == DES_Y1.name:
        return DES_Y1
    if not Path(source).exists():
        raise InputError(f"There are no priors {source}. Give {DES_Y1.name}, or a TOML file.")
    settings = read_toml(Path(source))
    try:
        _check_keys(settings, ("cosmology", "alignment", "lens", "source"), "The file")
        return Priors(
            str(source),
            _priors(settings.get("cosmology", {}), COSMOLOGY, "[cosmology]"),
            _priors(settings.get("alignment", {}), ALIGNMENT, "[alignment]"),
            _bins(settings.get("lens", []), LENS, "[[lens]]"),
            _bins(settings.get("source", []), SOURCE, "[[source]]"),
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def _check_keys(table: Any, keys: Collection[str], place: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{place} is not a table. Give it the keys {', '.join(keys)}.")
    for key in table:
        if key not in keys:
            hint = suggestion(key, keys)
            raise InputError(f"{place} has no key {key!r}.{hint} Its keys are {', '.join(keys)}.")


def _priors(table: Any, keys: Collection[str], place: str) -> Mapping[str, Prior]:
    _check_keys(table, keys, place)
    return {key: _prior(value, f"{key} in {place}") for key, value in table.items()}


def _are_numbers(values: Collection[Any]) -> bool:
    return all(type(value) in (int, float) and math.isfinite(value) for value in values)


def _prior(value: Any, label: str) -> Prior:
    if _are_numbers([value]):
        return Prior.fixed(value)
    if isinstance(value, dict) and _are_numbers(value.values()):
        flat, gaussian = _FORMS
        if set(value) == flat or gaussian <= set(value) <= flat | gaussian:
            gaussian_part = {key: value[key] for key in gaussian & set(value)}
            return Prior(value.get("min", -math.inf), value.get("max", math.inf), **gaussian_part)
    raise InputError(
        f"{label} is {value!r}. Write a number to fix it, {{min = 0, max = 1}} for a flat prior, "
        "or {mean = 0, sigma = 1} for a Gaussian."
    )


def _bins(tables: Any, keys: Collection[str], place: str) -> tuple[BinPriors, ...]:
    if not isinstance(tables, list):
        raise InputError(f"Write {place}, with two brackets, once for each redshift bin.")
    bins: list[BinPriors] = []
    for number, table in enumerate(tables, 1):
        label = f"{place} number {number}"
        _check_keys(table, (*keys, "tracer", "redshift"), label)
        tracer, redshift = table.pop("tracer", None), table.pop("redshift", None)
        if not isinstance(tracer, str | None) or (tracer and tracer in [b.tracer for b in bins]):
            raise InputError(f"{label} has tracer = {tracer!r}. Give each its own name, in quotes.")
        is_range = isinstance(redshift, list) and len(redshift) == 2 and _are_numbers(redshift)
        if not (is_range or redshift is None):
            raise InputError(f"{label} has redshift = {redshift!r}. Write [MIN, MAX].")
        bins.append(BinPriors(_priors(table, keys, label), tracer, redshift and tuple(redshift)))
    return tuple(bins)
