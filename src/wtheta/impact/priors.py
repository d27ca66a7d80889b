"""Priors on the cosmology and on a survey's calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from wtheta.errors import InputError

COSMOLOGY = ("omega_m", "a_s", "omega_b", "h", "n_s", "m_nu_ev")
ALIGNMENT = ("amplitude", "slope", "pivot_z")
LENS, SOURCE = ("bias", "dz"), ("m", "dz")

# Where the model can be computed.
LIMITS = {
    "omega_m": (0.05, 0.99),
    "a_s": (1e-10, 2e-8),
    "omega_b": (0.01, 0.12),
    "h": (0.4, 1.0),
    "n_s": (0.7, 1.3),
    "m_nu_ev": (0.0, 1.0),
    "amplitude": (-20.0, 20.0),
    "slope": (-10.0, 10.0),
    "pivot_z": (0.0, 3.0),
    "bias": (0.0, 20.0),
    "dz": (-0.5, 0.5),
    "m": (-0.9, 1.0),
}
_GAUSSIAN_REACH = 8


@dataclass(frozen=True)
class Prior:
    """Flat between the bounds, times a Gaussian if `sigma` is finite. Equal bounds fix a value."""

    low: float = -np.inf
    high: float = np.inf
    mean: float = 0.0
    sigma: float = np.inf

    @classmethod
    def fixed(cls, value: float) -> Self:
        return cls(value, value)

    def within_limits(self, key: str) -> Prior:
        """Check a prior on one of `LIMITS`, and give a Gaussian finite bounds."""
        lowest, highest = LIMITS[key]
        if not self.sigma > 0:
            raise InputError(f"{key} has sigma = {self.sigma:g}. To fix it, give just the number.")
        low, high = self.low, self.high
        if np.isfinite(self.sigma):
            reach = _GAUSSIAN_REACH * self.sigma
            low, high = max(low, self.mean - reach, lowest), min(high, self.mean + reach, highest)
        if not lowest <= low <= high <= highest:
            raise InputError(
                f"The prior on {key} must lie from {lowest:g} to {highest:g}, with min below max."
            )
        return Prior(low, high, self.mean, self.sigma)


@dataclass(frozen=True)
class BinPriors:
    """The priors of the bin named `tracer`, or of one whose mean lies in `redshift`."""

    priors: Mapping[str, Prior]
    tracer: str | None = None
    redshift: tuple[float, float] | None = None


@dataclass(frozen=True)
class Priors:
    """`cosmology` has the keys of `COSMOLOGY`, `alignment` of `ALIGNMENT`, and so on.

    Bins without names go in order of redshift. `name` is for messages.
    """

    name: str
    cosmology: Mapping[str, Prior]
    alignment: Mapping[str, Prior] = field(default_factory=dict)
    lenses: tuple[BinPriors, ...] = ()
    sources: tuple[BinPriors, ...] = ()


# Abbott et al. (2018), arXiv:1708.01530, Table 1, with the neutrino mass fixed.
DES_Y1 = Priors(
    "des-y1",
    cosmology={
        "omega_m": Prior(0.1, 0.9),
        "a_s": Prior(0.5e-9, 5e-9),
        "omega_b": Prior(0.03, 0.07),
        "h": Prior(0.55, 0.91),
        "n_s": Prior(0.87, 1.07),
        "m_nu_ev": Prior.fixed(0.06),
    },
    alignment={"amplitude": Prior(-5, 5), "slope": Prior(-5, 5), "pivot_z": Prior.fixed(0.62)},
    lenses=tuple(
        BinPriors({"bias": Prior(0.8, 3), "dz": Prior(mean=mean, sigma=sigma)}, redshift=redshift)
        for redshift, mean, sigma in [
            ((0.15, 0.3), 0.001, 0.008),
            ((0.3, 0.45), 0.002, 0.007),
            ((0.45, 0.6), 0.001, 0.007),
            ((0.6, 0.75), 0.003, 0.01),
            ((0.75, 0.9), 0.0, 0.01),
        ]
    ),
    sources=tuple(
        BinPriors(
            {"m": Prior(mean=0.012, sigma=0.023), "dz": Prior(mean=mean, sigma=sigma)},
            redshift=redshift,
        )
        for redshift, mean, sigma in [
            ((0.2, 0.43), -0.001, 0.016),
            ((0.43, 0.63), -0.019, 0.013),
            ((0.63, 0.9), 0.009, 0.011),
            ((0.9, 1.3), -0.018, 0.022),
        ]
    ),
)
