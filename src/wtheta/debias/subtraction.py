"""Taking contaminants that add objects, such as stars, out of w(theta)."""

from collections.abc import Sequence

import numpy as np

from wtheta.arrays import Floats
from wtheta.debias.correlator import Correlator
from wtheta.survey import Catalog, CountMap, Footprint
from wtheta.weights.density import coverage_mean


def subtraction(
    correlator: Correlator,
    mask: Footprint,
    weighted: Sequence[Catalog | CountMap],
    added: Sequence[Floats],
    pairs: Sequence[tuple[int, int]],
) -> Floats:
    """The change of w when each bin's `added` overdensity, on the pixels of `mask`, is taken from
    that of its `weighted` galaxies."""
    nside = correlator.cells.nside
    galaxies = correlator.harmonics(correlator.overdensities(weighted, mask))
    fields = correlator.harmonics(np.array([coverage_mean(mask, u, nside).values for u in added]))
    mixed, own = correlator.between(fields, galaxies), correlator.between(fields, fields)
    return np.concatenate([own[:, a, b] - mixed[:, a, b] - mixed[:, b, a] for a, b in pairs])
