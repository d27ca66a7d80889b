"""Scale cuts, and the scales on which the model holds."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wtheta.arrays import Bools
from wtheta.errors import InputError
from wtheta.impact.joint import KINDS, JointVector
from wtheta.impact.matter import HUBBLE_MPC_H
from wtheta.theory import PLANCK

logger = logging.getLogger(__name__)

# DES Y1's cuts for this model (Abbott et al. 2018). Linear bias sets a distance at the lens, and
# baryons an angle for shear, here the smallest that any pair of its source bins kept.
_SMALLEST_MPC_H = {"wtheta": 8.0, "gammat": 12.0}
_SMALLEST_ARCMIN = {"xip": 3.6, "xim": 36.0}
# Beyond it, Limber's approximation and the lack of redshift distortions matter.
_LARGEST_ARCMIN = 250.0
# Surveys turn those distances into angles with other cosmologies and redshifts.
_MARGIN = 0.9


@dataclass(frozen=True)
class Cut:
    """Keep a statistic's rows inside a range, for one pair of tracers or else for all.

    A pair's own cut comes first. A range of None keeps nothing. w(theta) between two bins is
    kept only by a cut that names them.
    """

    kind: str
    range_deg: tuple[float, float] | None
    tracers: tuple[str, str] | None = None


Cuts = Sequence[Cut] | Literal["auto"]


def valid_rows(joint: JointVector) -> Bools:
    """Where the model holds. It never does for w(theta) between two bins, for want of lensing."""
    kinds, (first, second) = joint.kinds, joint.pairs.T
    distances = np.array([_distance_mpc_h(each.nz.mean) for each in joint.tracers if each.nz])
    smallest = np.full(len(joint), np.inf)
    for kind, arcmin in _SMALLEST_ARCMIN.items():
        smallest[kinds == kind] = arcmin / 60
    for kind, mpc_h in _SMALLEST_MPC_H.items():
        smallest[kinds == kind] = np.degrees(mpc_h / distances[first[kinds == kind]])
    smallest[(kinds == "wtheta") & (first != second)] = np.inf
    theta = joint.vector.theta_deg
    return (theta > _MARGIN * smallest) & (theta < _LARGEST_ARCMIN / 60 / _MARGIN)


def apply_cuts(joint: JointVector, cuts: Cuts = ()) -> JointVector:
    """Cut, and refuse a point beyond the model unless a cut's range asks for it.

    "auto" keeps the points where the model holds.
    """
    valid = valid_rows(joint)
    keep, chosen = (valid, valid) if cuts == "auto" else _chosen_rows(joint, cuts)
    if (refused := keep & ~valid & ~chosen).any():
        raise InputError(
            f"{joint.name} has points where the model does not hold: {joint.describe(refused)}. It "
            f"needs {_SMALLEST_MPC_H['wtheta']:g} Mpc/h for w(theta) within one bin, "
            f"{_SMALLEST_MPC_H['gammat']:g} Mpc/h for gammat, {_SMALLEST_ARCMIN['xip']:g} and "
            f"{_SMALLEST_ARCMIN['xim']:g} arcmin for xip and xim, and at most "
            f"{_LARGEST_ARCMIN:g} arcmin. Give scale cuts: --cuts auto, or --cuts FILE.toml."
        )
    if (risky := keep & ~valid).any():
        logger.warning(
            "%s: the cuts keep points where the model may not hold: %s.",
            *(joint.name, joint.describe(risky)),
        )
    kinds = set(joint.kinds[keep].tolist())
    if not (kinds & {"xip", "xim"} or kinds >= {"gammat", "wtheta"}):
        raise InputError(
            f"{joint.name} has {joint.describe(keep) or 'no'} points to fit, which cannot tell S8 "
            "from the galaxy bias. Give a file with shear, galaxy-galaxy lensing and clustering, "
            "and cuts that keep them."
        )
    if (bad := keep & ~np.isfinite(joint.vector.w)).any():
        raise InputError(f"{joint.name} has NaN in {joint.describe(bad)} points. Cut them.")
    if not keep.all():
        logger.info("%s: the cuts leave out %s points.", joint.name, joint.describe(~keep))
    return joint.select(keep)


def _chosen_rows(joint: JointVector, cuts: Sequence[Cut]) -> tuple[Bools, Bools]:
    """The rows that pass the cuts, and the rows to which some cut applies."""
    keep, chosen = np.ones(len(joint), dtype=bool), np.zeros(len(joint), dtype=bool)
    names = np.array([each.name for each in joint.tracers])[joint.pairs]
    for cut in sorted(cuts, key=lambda cut: cut.tracers is not None):
        if cut.kind not in KINDS:
            raise InputError(f"The cuts name {cut.kind!r}. Use {', '.join(KINDS)}.")
        rows = joint.kinds == cut.kind
        if cut.tracers:
            rows &= (names == cut.tracers).all(axis=1) | (names == cut.tracers[::-1]).all(axis=1)
            if not rows.any():
                raise InputError(
                    f"The cuts name {cut.kind} of {' and '.join(cut.tracers)}, which {joint.name} "
                    f"lacks. Its tracers are {', '.join(each.name for each in joint.tracers)}."
                )
        keep[rows] = joint.vector.inside(*cut.range_deg)[rows] if cut.range_deg else False
        if cut.kind == "wtheta" and not cut.tracers:
            keep[rows & (joint.pairs[:, 0] != joint.pairs[:, 1])] = False
        chosen |= rows
    return keep, chosen


def _distance_mpc_h(z: float) -> float:
    steps = np.linspace(0, z, 50)
    expansion = np.sqrt(PLANCK.omega_m * (1 + steps) ** 3 + 1 - PLANCK.omega_m)
    return HUBBLE_MPC_H * float(np.trapezoid(1 / expansion, steps))
