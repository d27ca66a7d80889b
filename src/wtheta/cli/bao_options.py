"""The options of a BAO fit, which `bao` and `forecast` share."""

from argparse import SUPPRESS, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

Add = Callable[..., object]


def add_fit_options(add_argument: Add) -> Add:
    """Returns the way to add more. Those not given are absent, so the library's defaults hold."""
    add = partial(add_argument, default=SUPPRESS)
    add("--theta-range", metavar="MIN:MAX", help="the angles to fit (default: 0.5deg:5deg)")
    add("--bias-range", metavar="MIN:MAX", help="where biases are fitted (default: 0.5deg:2.5deg)")
    add(
        "--damping",
        type=_number_or("auto", "auto"),
        metavar="auto|MPC_H",
        help="computed from the cosmology (default), or S in exp(-k^2 S^2)",
    )
    add(
        "--amplitude-prior",
        type=_number_or("none", None),
        metavar="WIDTH|none",
        help="on each bin's amplitude, about 1 (default: 0.4)",
    )
    add("--broadband-terms", type=int, metavar="N", help="powers of 1/theta, from 0 (default: 3)")
    add("--alpha-range", type=interval, metavar="MIN:MAX", help="the search (default: 0.8:1.2)")
    return add


def fit_options(arguments: Namespace) -> dict[str, Any]:
    """The fields of `FitSettings` that were given."""
    from wtheta.bao import FitSettings
    from wtheta.survey.angles import parse_range_deg

    given = vars(arguments)
    angles = {
        f"{k}_deg": parse_range_deg(given[k]) for k in ("theta_range", "bias_range") if k in given
    }
    return {
        each.name: given[each.name] for each in fields(FitSettings) if each.name in given
    } | angles


def list_of(kind: type) -> Callable[[str], list[Any]]:
    def parse(text: str) -> list[Any]:
        try:
            return [kind(item) for item in text.split(",")]
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is not a list of numbers, such as 1,2") from None

    return parse


def interval(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not MIN:MAX, such as 0.8:1.2") from None
    return low, high


def _number_or(word: str, meaning: object) -> Callable[[str], object]:
    def parse(text: str) -> object:
        try:
            return meaning if text.lower() == word else float(text)
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is neither {word} nor a number") from None

    return parse
