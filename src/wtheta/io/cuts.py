"""The scale cuts of a 3x2pt fit, from a TOML file."""

from pathlib import Path
from typing import Any

from wtheta.errors import InputError
from wtheta.impact.joint import KINDS
from wtheta.impact.scales import Cut, Cuts
from wtheta.io.source import suggestion
from wtheta.io.toml import read_toml
from wtheta.survey.angles import parse_range_deg


def read_cuts(source: str | Path) -> Cuts:
    """Return "auto", or read a range for each statistic, or a table of them by pair of tracers."""
    if source == "auto":
        return "auto"
    cuts = []
    for kind, ranges in read_toml(Path(source)).items():
        if kind not in KINDS:
            hint = suggestion(kind, KINDS)
            raise InputError(f"{source} has no key {kind!r}.{hint} Use {', '.join(KINDS)}.")
        for pair, text in ranges.items() if isinstance(ranges, dict) else [("all", ranges)]:
            try:
                cuts.append(Cut(kind, _range(text), _tracers(pair)))
            except InputError as error:
                raise InputError(f"{source}, {kind}: {error}") from error
    return cuts


def _range(text: Any) -> tuple[float, float] | None:
    return None if text == "none" else parse_range_deg(str(text))


def _tracers(pair: str) -> tuple[str, str] | None:
    names = [name.strip() for name in pair.split(",")]
    if pair == "all":
        return None
    if len(names) != 2:
        raise InputError(f'{pair!r} is not a pair. Write all, or two tracers, as in "lens0,src1".')
    return names[0], names[1]
