"""The choices in a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from wtheta.errors import InputError
from wtheta.weights.estimators import METHODS, Method


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """How one sample is fitted on prepared maps.

    method: "gls" is Wagoner et al.'s Eq. 10 in closed form, and "mcmc" the same by emcee. "ols" is
        coverage-weighted least squares. "smoothed" is "gls" made safe from noise in the maps.
        "auto" is "smoothed", or "ols" if the two disagree, and leaves out wild pixels.
    cut: area where the fitted systematics exceed this in absolute value is removed.
    ridge: shrink the slopes by a prior whose width comes from the data.
    subtract: the maps, by index, that add objects. Their part is subtracted from w(theta), and is
        not in the weights.
    """

    method: Method = "auto"
    cut: float = 0.2
    ridge: bool = False
    subtract: Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"The method is {self.method!r}. Give one of {', '.join(METHODS)}.")
        if not 0 < self.cut < 1:
            raise InputError(
                f"The cut is {self.cut:g}. Give a value above 0 and below 1, where weights stay "
                "positive."
            )
