"""The parameters of a flat LCDM universe, and what follows from them in closed form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import hyp2f1

from wtheta.arrays import Floats
from wtheta.errors import InputError

OMEGA_NU_H2_PER_EV = 1 / 93.04

_LIMITS = {
    "h": (0.4, 1.0),
    "omega_m": (0.1, 0.9),
    "omega_b": (0.025, 0.09),
    "n_s": (0.7, 1.3),
    "sigma8": (0.3, 1.5),
    "m_nu_ev": (0.0, 1.0),
}
_HINTS = {"h": " It is H0 / 100.", "omega_b": " It is Omega_b, without h^2."}
_SYNONYMS = {"h0": "h", "om": "omega_m", "om0": "omega_m", "ob": "omega_b", "ombh2": "omega_b"}


@dataclass(frozen=True, kw_only=True)
class Cosmology:
    """Flat LCDM. Densities are fractions of the critical density today, without h^2.

    `omega_m` includes baryons and the one massive neutrino, whose mass is `m_nu_ev`.
    """

    h: float
    omega_m: float
    omega_b: float
    n_s: float
    sigma8: float
    m_nu_ev: float = 0.0

    def __post_init__(self) -> None:
        for key, (low, high) in _LIMITS.items():
            value = getattr(self, key)
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            if not (is_number and low <= value <= high):
                raise InputError(
                    f"The cosmology has {key} = {value!r}. "
                    f"Give a number from {low:g} to {high:g}.{_HINTS.get(key, '')}"
                )
        if self.omega_b + self.omega_nu >= self.omega_m:
            raise InputError("The cosmology has no cold dark matter. Raise omega_m.")

    @classmethod
    def from_mapping(cls, settings: Mapping[str, Any]) -> Self:
        """Build from a TOML table: the parameters, or `preset` and those that differ from it."""
        keys = [*_LIMITS, "preset"]
        for key in settings:
            if key not in keys:
                close = get_close_matches(_SYNONYMS.get(key.lower(), key.lower()), keys, n=1)
                guess = f"Did you mean {close[0]}?{_HINTS.get(close[0], '')} " if close else ""
                raise InputError(
                    f"The cosmology has no key {key!r}. {guess}Its keys are {', '.join(keys)}."
                )
        values = dict(settings)
        if (preset := values.pop("preset", None)) is not None:
            if str(preset) not in PRESETS:
                raise InputError(f"There is no preset {preset!r}. Use {' or '.join(PRESETS)}.")
            values = asdict(PRESETS[preset]) | values
        if missing := [key for key in _LIMITS if key not in values and key != "m_nu_ev"]:
            raise InputError(
                f'The cosmology lacks {", ".join(missing)}. Add them, or preset = "planck".'
            )
        return cls(**values)

    @property
    def omega_nu(self) -> float:
        return self.m_nu_ev * OMEGA_NU_H2_PER_EV / self.h**2

    def omega_m_at(self, z: ArrayLike) -> Floats:
        matter = self.omega_m * (1 + np.asarray(z)) ** 3
        return matter / (matter + 1 - self.omega_m)

    def growth(self, z: ArrayLike) -> Floats:
        """The linear growth factor D, which is 1 today. Neutrinos count as cold matter."""
        a, ratio = 1 / (1 + np.asarray(z)), 1 - 1 / self.omega_m
        return a * hyp2f1(1 / 3, 1, 11 / 6, ratio * a**3) / hyp2f1(1 / 3, 1, 11 / 6, ratio)

    def growth_rate(self, z: ArrayLike) -> Floats:
        """f = Omega_m(z)^0.55."""
        return self.omega_m_at(z) ** 0.55


PLANCK = Cosmology(
    h=0.676, omega_m=0.31, omega_b=0.022 / 0.676**2, n_s=0.97, sigma8=0.8, m_nu_ev=0.06
)
MICE = Cosmology(h=0.7, omega_m=0.25, omega_b=0.044, n_s=0.95, sigma8=0.8)
PRESETS = {"planck": PLANCK, "mice": MICE}
