"""Everything that is wrong with a configuration's text, in words."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wtheta.errors import InputError
from wtheta.io.source import suggestion
from wtheta.pipeline.section import Section


class ConfigError(InputError):
    """`faults` has one message for each. Unknown keys come first, since they cause others."""

    def __init__(self, path: Path, error: ValidationError, model: type[Section]) -> None:
        by_place = defaultdict(list)
        for fault in sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden"):
            by_place[_place(fault)].append(fault)
        self.faults = [
            f"{path}: {line}"
            for where, faults in by_place.items()
            for line in _describe(where, faults, model).splitlines()
        ]
        super().__init__("\n".join(self.faults))


def _place(fault: Any) -> str:
    return _spelled(fault["loc"], exact=fault["type"] == "extra_forbidden")


def _spelled(location: Sequence[str | int], *, exact: bool = True) -> str:
    """Unless `exact`, without the names that pydantic gives to the parts of a union."""
    parts = [p for p in location if exact or isinstance(p, int) or p.isidentifier()]
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in parts).lstrip(".")


def _describe(where: str, faults: Sequence[Any], model: type[Section]) -> str:
    """A value that fits no part of a union has several faults in one place."""
    first = faults[0]
    match first["type"]:
        case "extra_forbidden":
            return _unknown_key(first["loc"], model)
        case "missing":
            return f"{where} is missing. Add it."
        case "value_error":
            return _at(where, str(first["ctx"]["error"]))
        case "model_type":
            return f"{where} is {first['input']!r}. It should be a table, under [{where}]."
    causes = [fault["msg"].removeprefix("Input ") for fault in faults]
    return f"{where} is {first['input']!r}. It {', or '.join(causes)}."


def _unknown_key(location: Sequence[Any], model: type[Section]) -> str:
    *above, key = location
    for part in above:
        model = model.subsections().get(part, model)
    homes = [each.place for each in Section.__subclasses__() if key in each.model_fields]
    hint = f" It belongs {' or '.join(homes)}." if homes else ""
    hint = suggestion(key, model.model_fields) + hint
    keys = ", ".join(model.model_fields)
    return _at(_spelled(above), f"There is no key {key!r} here.{hint} The keys are {keys}.")


def _at(where: str, message: str) -> str:
    return f"{where}: {message}" if where else message
