"""What a covariance needs to know of a mask, in a form small enough to store with w(theta)."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from wtheta.arrays import Floats, frozen
from wtheta.errors import InputError
from wtheta.sphere.legendre import cap_areas_sr

# Masks whose shares of pairs agree this well have the same covariance, for all practical ends.
_SAME_MASK = 0.03


@dataclass(frozen=True, eq=False)
class MaskGeometry:
    """Averages of the coverage m about a point x that is drawn from m, in adjacent angular bins.

    pair_shares: the mean of m at theta from x, which is the share of a ring that is covered.
        It is 0 in a bin that holds no pairs.
    smooth_shares: the same without the lattice of a count map's pixel centres.
    survival: shape (bins, steps). Its square is the mean product of m at both ends of a covered
        pair, once that pair is moved by each of `steps_deg`. The steps start at 0.
    mean_power: the mask's C_l over its C_0, from l = 0, for the integral constraint.
    """

    edges_deg: Floats
    pair_shares: Floats
    smooth_shares: Floats
    steps_deg: Floats
    survival: Floats
    mean_power: Floats

    def __post_init__(self) -> None:
        arrays = {each.name: frozen(getattr(self, each.name)) for each in fields(self)}
        for key, value in arrays.items():
            object.__setattr__(self, key, value)
        n, steps, lmax = self.edges_deg.size - 1, self.steps_deg.size, self.mean_power.size
        shapes = [(n + 1,), (n,), (n,), (steps,), (n, steps), (lmax,)]
        if [each.shape for each in arrays.values()] != shapes or not all(
            np.isfinite(each).all() and each.min(initial=0) >= 0 for each in arrays.values()
        ):
            raise InputError("The summary of the mask is damaged. Measure w(theta) again.")

    def ring_weights(self, bins_deg: Floats) -> Floats:
        """What averages this summary's bins into others, given as rows of lower and upper edge."""
        first, last = self.edges_deg[[0, -1]]
        if bins_deg.min() < first * (1 - 1e-6) or bins_deg.max() > last * (1 + 1e-6):
            raise InputError(
                f"The mask was summarised over {first:.4g}-{last:.4g} deg, and the bins span "
                f"{bins_deg.min():.4g}-{bins_deg.max():.4g} deg. Give the mask again (--mask)."
            )
        low, high = cap_areas_sr(np.radians(bins_deg.T))[..., None]
        shared = np.diff(np.clip(cap_areas_sr(np.radians(self.edges_deg)), low, high))
        return shared / shared.sum(axis=1, keepdims=True)


def common_geometry(geometries: Sequence[MaskGeometry | None]) -> MaskGeometry | None:
    """The geometry of several measurements, if they have the same bins on much the same mask."""
    first = geometries[0]
    for each in geometries:
        if (
            first is None
            or each is None
            or each.edges_deg.shape != first.edges_deg.shape
            or not np.allclose(each.edges_deg, first.edges_deg)
            or not np.allclose(each.pair_shares, first.pair_shares, _SAME_MASK, 1e-3)
        ):
            return None
    return first
