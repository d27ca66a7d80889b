"""Other templates and settings for a fit, and how each should move alpha (Chan et al., 4.2-4.3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wtheta.arrays import Floats
from wtheta.bao.fitter import Fitter
from wtheta.bao.selection import mean_redshifts
from wtheta.errors import InputError
from wtheta.survey import DataVector, RedshiftDistribution
from wtheta.theory import MICE, PLANCK, PRESETS, Cosmology, linear_theory

_MAX_SHIFT, _STRETCHES = 0.3, (0.2, 5.0)


@dataclass(frozen=True, eq=False)
class Variant:
    """A change to a fit. `group` says of what kind, for tables.

    options: the fields of `FitSettings` that differ.
    nz_shift: what is added to the templates' redshifts, for all of the data's tracers or for each.
    nz_stretch: what multiplies the width of each n(z), about its mean.
    """

    group: str
    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    cosmology: Cosmology | None = None
    nz_shift: float | Sequence[float] = 0.0
    nz_stretch: float = 1.0

    def __post_init__(self) -> None:
        if not np.all(np.abs(self.nz_shift) <= _MAX_SHIFT):
            raise InputError(
                f"The shift of n(z) is {self.nz_shift}. Give up to {_MAX_SHIFT:g} in redshift."
            )
        if not _STRETCHES[0] <= self.nz_stretch <= _STRETCHES[1]:
            raise InputError(
                f"The stretch of n(z) is {self.nz_stretch:g}. Give a factor from "
                f"{_STRETCHES[0]:g} to {_STRETCHES[1]:g}, such as 1.2 for 20% wider."
            )


def cosmology_variant(cosmology: Cosmology, name: str | None = None) -> Variant:
    preset = next((key for key, each in PRESETS.items() if each == cosmology), "other")
    return Variant("template cosmology", f"{name or preset} template", cosmology=cosmology)


def other_preset(cosmology: Cosmology) -> Cosmology:
    """The preset whose matter density is the further from this cosmology's."""
    return max((MICE, PLANCK), key=lambda each: abs(each.omega_m - cosmology.omega_m))


def shift_variant(vector: DataVector, share: float) -> Variant:
    """Move each n(z) by a share of its mean redshift."""
    shifts = [share * tracer.nz.mean if tracer.nz else 0.0 for tracer in vector.tracers]
    return Variant("n(z)", f"n(z) shifted by {100 * share:+g}%", nz_shift=shifts)


def parse_shift(vector: DataVector, text: str) -> Variant:
    """Read a share of the mean redshifts, ``3%``, or shifts in z for all or each, ``0.01,0.02``."""
    try:
        numbers = [float(each) for each in text.removesuffix("%").split(",")]
    except ValueError:
        numbers = []
    if not numbers or (text.endswith("%") and len(numbers) > 1):
        raise InputError(f"{text!r} is not a shift of n(z). Write 3%, 0.01 or 0.01,0,-0.02.")
    if text.endswith("%"):
        return shift_variant(vector, numbers[0] / 100)
    return Variant("n(z)", f"n(z) shifted by {text}", nz_shift=numbers)


def stretch_variant(factor: float) -> Variant:
    return Variant("n(z)", f"n(z) width x {factor:g}", nz_stretch=factor)


def vary(fitter: Fitter, biases: Floats, variant: Variant) -> tuple[Fitter, float]:
    """The fitter of a variant, with the same covariance, and the ratio of the alpha expected.

    The ratio is that of the templates' BAO angles, Eq. 26, whose first order in a shift is Eq. 29.
    The search interval and the prior move with it. `biases` weight the redshift bins.
    """
    cosmology, source = variant.cosmology or fitter.cosmology, _moved(fitter.source, variant)
    moved = replace(fitter.vector, tracers=[source.tracers[i] for i in fitter.selection.bins])
    before, after = (
        np.array([linear_theory(each).dm_over_rd(z) for z in mean_redshifts(vector)])
        for each, vector in ((fitter.cosmology, fitter.vector), (cosmology, moved))
    )
    ratio = 1 + fitter.weighted(before / after - 1, biases)
    settings = replace(replace(fitter.settings, z_eff=None), **variant.options)
    settings = settings.moved((ratio - 1) * sum(settings.alpha_range) / 2)
    return Fitter.build(source, cosmology, settings, like=fitter), ratio


def moved_nz(nz: RedshiftDistribution, shift: float, stretch: float) -> RedshiftDistribution:
    """Stretch about the mean, then shift. What falls below z = 0 is dropped."""
    if shift == 0 and stretch == 1:
        return nz
    z = nz.mean + shift + stretch * (nz.z - nz.mean)
    kept = np.unique(np.maximum(z, 0))
    return RedshiftDistribution(kept, np.interp(kept, z, nz.density))


def _moved(vector: DataVector, variant: Variant) -> DataVector:
    count = len(vector.tracers)
    if np.size(variant.nz_shift) not in (1, count):
        raise InputError(
            f"There are {np.size(variant.nz_shift)} shifts of n(z) for {count} redshift bins. "
            "Give one for all, or one for each."
        )
    tracers = [
        replace(tracer, nz=tracer.nz and moved_nz(tracer.nz, shift, variant.nz_stretch))
        for tracer, shift in zip(vector.tracers, np.resize(variant.nz_shift, count), strict=True)
    ]
    return replace(vector, tracers=tracers)
