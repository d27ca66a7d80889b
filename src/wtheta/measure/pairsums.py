"""Sums over pairs, split as a jackknife needs them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wtheta.arrays import Floats


@dataclass(frozen=True, eq=False)
class PairSums:
    """Weighted sums over ordered pairs of two sets of objects.

    total: shape (bins,).
    within: shape (patches, bins), the pairs with both ends in a patch.
    crossing: shape (patches, bins), the pairs with exactly one end in it.
    """

    total: Floats
    within: Floats
    crossing: Floats

    @classmethod
    def of_all_pairs(cls, a: Floats, b: Floats, self_pairs: Floats | float = 0.0) -> Self:
        """One bin that holds every pair, from each patch's summed weights in the two sets."""
        within = a * b - self_pairs
        crossing = a * (b.sum() - b) + b * (a.sum() - a)
        total = np.array([within.sum() + crossing.sum() / 2])
        return cls(total, within[:, None], crossing[:, None])

    def share_of(self, all_pairs: PairSums, crossing_share: float) -> Floats:
        """Each bin's share of all pairs, shape (1 + patches, bins).

        The first row is for the whole survey. Each other row leaves out one patch's own pairs and
        `crossing_share` of those that cross its border.
        """
        return self._left(crossing_share) / all_pairs._left(crossing_share)

    def _left(self, crossing_share: float) -> Floats:
        return np.vstack([self.total, self.total - self.within - crossing_share * self.crossing])
