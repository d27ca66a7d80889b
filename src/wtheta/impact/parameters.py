"""The model's parameters for one file, each with its prior."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.impact.joint import JointVector
from wtheta.impact.priors import ALIGNMENT, COSMOLOGY, LENS, SOURCE, BinPriors, Prior, Priors
from wtheta.survey import Tracer
from wtheta.theory.cosmology import OMEGA_NU_H2_PER_EV

logger = logging.getLogger(__name__)


class Parameters:
    """The cosmology, the alignments, then bias and dz of each lens and m and dz of each source.

    Bins are numbered from 0 in order of mean redshift, as in ``lens0_bias``. A "point" holds the
    free parameters alone, as do `names`, `low`, `high`, `mean` and `sigma`. `unused` names those
    of bins that have no rows, which are fixed.
    """

    def __init__(self, priors: Priors, joint: JointVector) -> None:
        groups = [
            ("", "the cosmology", COSMOLOGY, priors.cosmology),
            ("ia_", "the intrinsic alignments", ALIGNMENT, priors.alignment),
        ]
        used, self.unused = {joint.tracers[index] for index in np.unique(joint.pairs)}, set[str]()
        for role, keys, entries, tracers in [
            ("lens", LENS, priors.lenses, joint.lenses),
            ("source", SOURCE, priors.sources, joint.sources),
        ]:
            matched = _match(entries, tracers, used, role, priors.name, joint.name)
            for index, tracer in enumerate(tracers):
                prefix, idle = f"{role}{index}_", dict.fromkeys(keys, Prior.fixed(0))
                groups.append(
                    (prefix, f"{role} bin {tracer.name}", keys, matched.get(tracer, idle))
                )
                self.unused |= {prefix + key for key in keys if tracer not in used}
        self.priors = {
            prefix + key: _prior(given, key, label, priors.name)
            for prefix, label, keys, given in groups
            for key in keys
        }
        _check_cold_matter(self.priors, priors.name)
        table = np.array([astuple(prior) for prior in self.priors.values()], dtype=np.float64)
        self._fixed, self.is_free = table[:, 0], table[:, 0] < table[:, 1]
        self.names = [name for name, free in zip(self.priors, self.is_free, strict=True) if free]
        self.low, self.high, self.mean, self.sigma = table[self.is_free].T
        if not {"omega_m", "a_s"} <= set(self.names):
            raise InputError(f"The priors {priors.name} fix omega_m or a_s. Give each a range.")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def scale(self) -> Floats:
        """Each prior's standard deviation, roughly."""
        return np.minimum(self.sigma, (self.high - self.low) / np.sqrt(12))

    def complete(self, points: Floats) -> Floats:
        """Add the fixed parameters: shape (n, free) to (n, all)."""
        values = np.tile(self._fixed, (len(points), 1))
        values[:, self.is_free] = points
        return values

    def cosmologies(self, points: Floats) -> Floats:
        """The parameters of `COSMOLOGY`, shape (n, 6)."""
        return self.complete(points)[:, : len(COSMOLOGY)]

    def pulls(self, points: Floats) -> Floats:
        """The offsets from the Gaussian priors' means, in their sigmas. Zero for a flat prior."""
        return (points - self.mean) / self.sigma


def _prior(given: Mapping[str, Prior], key: str, label: str, name: str) -> Prior:
    if key not in given:
        raise InputError(
            f"The priors {name} do not cover {key} of {label}. Give it a prior, or a fixed value."
        )
    try:
        return given[key].within_limits(key)
    except InputError as error:
        raise InputError(f"The priors {name}, for {label}: {error}") from error


def _check_cold_matter(priors: Mapping[str, Prior], name: str) -> None:
    neutrinos = priors["m_nu_ev"].high * OMEGA_NU_H2_PER_EV / priors["h"].low ** 2
    if priors["omega_m"].low <= (others := priors["omega_b"].high + neutrinos):
        raise InputError(
            f"The priors {name} allow a universe without cold dark matter. Give omega_m a min "
            f"above {others:.3f}, or omega_b a lower max."
        )


def _match(
    entries: Sequence[BinPriors],
    tracers: Sequence[Tracer],
    used: Collection[Tracer],
    role: str,
    name: str,
    file: str,
) -> dict[Tracer, Mapping[str, Prior]]:
    """The used tracers' entries: by name or by redshift, or in order if they are as many."""
    ordered, left = sorted(entries, key=lambda entry: entry.redshift or ()), list(entries)
    is_alike = len({entry.redshift is None for entry in entries}) == 1
    in_order = len(entries) == len(tracers) and is_alike and not any(e.tracer for e in entries)
    matched = {}
    for place, tracer in enumerate(tracers):
        if tracer not in used:
            continue
        assert tracer.nz is not None
        z = tracer.nz.mean
        label = f"the {role} bin {tracer.name} (mean z {z:.3f}) of {file}"
        near = [
            e for e in left if not e.tracer and e.redshift and e.redshift[0] <= z < e.redshift[1]
        ]
        named = [e for e in left if e.tracer == tracer.name]
        choices = [ordered[place]] if in_order else named + near
        if not choices:
            raise InputError(
                f"The priors {name} do not cover {label}. They have {len(entries)} {role} bins, "
                f"and the file has {len(tracers)}. Give a priors file with a [[{role}]] for each, "
                "and a tracer or a redshift in all of them or in none."
            )
        entry = choices[0]
        if entry.redshift and not entry.redshift[0] <= z < entry.redshift[1]:
            logger.warning(
                "The priors %s give %s the calibration of z = %g to %g. Are they this survey's?",
                *(name, label, *entry.redshift),
            )
        left.remove(entry)
        matched[tracer] = entry.priors
    return matched
