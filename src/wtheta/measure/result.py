"""What a measurement returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.measure.pairs import PairCounts
from wtheta.measure.patches import Patches
from wtheta.survey import AngularBins, DataVector


@dataclass(frozen=True, eq=False)
class Jackknife:
    """The patches, and w(theta) without each in turn: shape (patches, rows of the data vector)."""

    patches: Patches
    samples: Floats

    @property
    def covariance(self) -> Floats:
        """Joint over all rows. NaN where some sample has no value."""
        n = len(self.samples)
        offsets = self.samples - self.samples.mean(axis=0)
        return (n - 1) / n * offsets.T @ offsets

    @property
    def sigma(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))


@dataclass(frozen=True, eq=False)
class Measurement:
    """w(theta) and what it was made from. Arrays follow the rows of `vector`.

    dd, dr, rr: each term's share of all its pairs, so that w = (dd - 2 dr + rr) / rr. In a
        cross-correlation, dr is the mean of the two tracers' terms.
    shot_sigma: the error of w if the galaxies were unclustered.
    galaxy_pairs: for each pair of tracers, the counts by pair of patches.
    npairs_dr, npairs_rr: where they were counted literally, the numbers of pairs of each tracer
        with the randoms, shape (tracers, bins), and of the randoms with each other.
    """

    vector: DataVector
    bins: AngularBins
    dd: Floats
    dr: Floats
    rr: Floats
    shot_sigma: Floats
    galaxy_pairs: Sequence[PairCounts]
    jackknife: Jackknife | None
    npairs_dr: Ints | None
    npairs_rr: Ints | None

    @property
    def w(self) -> Floats:
        return self.vector.w

    @property
    def npairs(self) -> Ints:
        """Galaxy pairs, unweighted, each pair once."""
        return np.concatenate([counts.npairs for counts in self.galaxy_pairs])

    def summary(self) -> dict[str, object]:
        """The arrays to report and store beside the data vector."""
        fields: dict[str, object] = {"npairs": self.npairs, "shot_sigma": self.shot_sigma}
        fields |= {"dd": self.dd, "dr": self.dr, "rr": self.rr}
        if self.jackknife:
            fields |= {"sigma": self.jackknife.sigma, "jackknife_samples": self.jackknife.samples}
        if self.npairs_rr is not None:
            fields |= {"npairs_dr": self.npairs_dr, "npairs_rr": self.npairs_rr}
        return fields
