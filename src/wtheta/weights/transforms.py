"""Functions of a map, for properties that do not act linearly."""

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Literal, get_args

import numpy as np

from wtheta.errors import InputError
from wtheta.survey import SkyMap
from wtheta.weights.stack import Layer, MapStack, check_stack_size

SecondOrder = Literal["none", "squares", "all"]


def log_map(sky_map: SkyMap) -> SkyMap:
    """The natural logarithm of a long-tailed map. Pixels that are not positive become missing."""
    if sky_map.values.max() <= 0:
        raise InputError(f"{sky_map.name} has no positive value, so no logarithm. Fit it as it is.")
    values = np.log(np.where(sky_map.values > 0, sky_map.values, np.nan))
    return replace(sky_map, values=values, name=f"ln({sky_map.name})")


def with_products(stack: MapStack, which: SecondOrder) -> MapStack:
    """Add the maps' squares, or all their products, each map taken about its mean."""
    if which not in get_args(SecondOrder):
        raise InputError(f"second_order is {which!r}. Give {', '.join(get_args(SecondOrder))}.")
    if which == "none":
        return stack
    layers, area = stack.layers, stack.known * stack.footprint.fraction.astype(np.float64)
    pairs = combinations_with_replacement(range(len(layers)), 2)
    chosen = [(a, b) for a, b in pairs if which == "all" or a == b]
    check_stack_size(len(layers) + len(chosen), area.size, "The last second-order term")
    means = [np.float32(np.average(layer.values, weights=area)) for layer in layers]

    def product(a: int, b: int) -> Layer:
        first, second = layers[a], layers[b]
        with np.errstate(over="ignore"):
            values = np.nan_to_num((first.values - means[a]) * (second.values - means[b]))
        name = f"({first.name})^2" if a == b else f"({first.name}) x ({second.name})"
        rounding = first.rounding * second.rounding
        return Layer(name, max(first.nside, second.nside), 0.0, rounding, values, 0.0)

    return replace(stack, layers=(*layers, *(product(a, b) for a, b in chosen)))
