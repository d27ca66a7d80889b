"""Taking contaminants that add objects, such as stars, out of w(theta).

Each function gives the change of w when each bin's `added` overdensity, on the pixels of `mask`,
is taken from that of its `weighted` galaxies.
"""

from collections.abc import Sequence

import numpy as np

from wtheta.arrays import Floats
from wtheta.debias.correlator import Correlator
from wtheta.measure import measure
from wtheta.survey import AngularBins, Catalog, CountMap, Footprint
from wtheta.weights.density import coverage_mean

# A map with this many objects a pixel has no shot noise to allow for.
_DENSE = 1e9


def from_catalogs(
    correlator: Correlator,
    mask: Footprint,
    weighted: Sequence[Catalog | CountMap],
    added: Sequence[Floats],
    pairs: Sequence[tuple[int, int]],
) -> Floats:
    galaxies = correlator.harmonics(correlator.overdensities(weighted, mask))
    fields = correlator.harmonics(np.array([_on(correlator.cells, mask, u) for u in added]))
    mixed, own = correlator.between(fields, galaxies), correlator.between(fields, fields)
    return np.concatenate([own[:, a, b] - mixed[:, a, b] - mixed[:, b, a] for a, b in pairs])


def from_counts(
    bins: AngularBins,
    mask: Footprint,
    weighted: Sequence[CountMap],
    added: Sequence[Floats],
    pairs: Sequence[tuple[int, int]],
) -> Floats:
    """The contaminants are measured as count maps too, so that the pixels act alike on both."""
    cells = mask.at_nside(weighted[0].nside)
    values = [_DENSE * cells.fraction * (1 + _on(cells, mask, u)) for u in added]
    maps = [CountMap(cells.nside, cells.pixels, each, cells.frame) for each in values]
    changes = []
    for a, b in pairs:
        sets = list(dict.fromkeys([maps[a], maps[b], weighted[a], weighted[b]]))
        vector = measure(sets, mask, bins, cross=True, min_overlap=0).vector
        own, first, second = (
            vector.w[vector.rows(sets.index(left), sets.index(right))]
            for left, right in [(maps[a], maps[b]), (maps[a], weighted[b]), (maps[b], weighted[a])]
        )
        changes.append(np.nan_to_num(own - first - second))
    return np.concatenate(changes)


def _on(cells: Footprint, mask: Footprint, values: Floats) -> Floats:
    """Values on a mask, on the cells that it makes at another resolution."""
    if cells.nside > mask.nside:
        return np.repeat(values, (cells.nside // mask.nside) ** 2)
    return coverage_mean(mask, values, cells.nside).values
