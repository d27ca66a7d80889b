"""How w(theta) answers to errors in the slopes, with no pair counted.

If bin a's slopes are off by e_a, its weighted overdensity is off by -e_a . U_a, where U_a is the
maps S times its weighted density and its weights. So

    w_ab(e) = w_ab - e_a . <U_a, delta_b> - e_b . <U_b, delta_a> + e_a . <S, S> . e_b,

where each bracket is a correlation function.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from wtheta.arrays import Floats


@dataclass(frozen=True, eq=False)
class Response:
    """The terms above for errors in the basis' coefficients, and those errors' covariances.

    with_galaxies: <U_a, delta_b>, shape (a, bins, n, b).
    between_maps: <S, S>, shape (bins, n, n).
    covariances: shape (tracers, n, n).
    """

    pairs: Sequence[tuple[int, int]]
    with_galaxies: Floats
    between_maps: Floats
    covariances: Floats

    def change(self, errors: Floats) -> Floats:
        """The change of w for errors of shape (draws, tracers, n). Shape (draws, rows)."""
        linear = np.einsum("dai,atib->dabt", errors, self.with_galaxies)
        return np.hstack(
            [
                np.einsum("di,tij,dj->dt", errors[:, a], self.between_maps, errors[:, b])
                - (linear[:, a, b] + linear[:, b, a])
                for a, b in self.pairs
            ]
        )

    @property
    def covariance(self) -> Floats:
        """That of infinitely many draws: C_stat of Wagoner et al., section 5."""
        n_tracers, n_bins, size, _ = self.with_galaxies.shape
        slopes = np.zeros((len(self.pairs), n_bins, n_tracers, size))
        curvature = []
        for block, (a, b) in zip(slopes, self.pairs, strict=True):
            block[:, a] += self.with_galaxies[a, ..., b]
            block[:, b] += self.with_galaxies[b, ..., a]
            first, second = (self.between_maps @ self.covariances[each] for each in (a, b))
            curvature.append((1 + (a == b)) * np.einsum("sij,tji->st", first, second))
        linear = slopes.reshape(len(self.pairs) * n_bins, -1)
        return linear @ block_diag(*self.covariances) @ linear.T + block_diag(*curvature)
