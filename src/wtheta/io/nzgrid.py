"""n(z) as the cosmology codes exchange it: samples on an even grid."""

from collections.abc import Sequence

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.survey import RedshiftDistribution, Tracer
from wtheta.survey.cells import effective_width, running_integral

_CELLS_PER_WIDTH = 100
_MOST_CELLS = 20_000
_FEWEST_SAMPLES = 20


def on_even_grid(nzs: Sequence[RedshiftDistribution]) -> tuple[Floats, list[Floats]]:
    """One even grid of redshifts, and each density on it. A grid that they all share is kept."""
    z = nzs[0].z
    shared = all(np.array_equal(nz.z, z) for nz in nzs)
    if shared and z.size >= _FEWEST_SAMPLES and np.allclose(np.diff(z), z[1] - z[0], 1e-6, 0):
        return z, [nz.density for nz in nzs]
    end = max(nz.z[-1] for nz in nzs)
    step = max(min(map(effective_width, nzs)) / _CELLS_PER_WIDTH, end / _MOST_CELLS)
    edges = step * np.arange(np.ceil(end / step) + 2)
    return edges[:-1] + step / 2, [np.diff(running_integral(nz)(edges)) / step for nz in nzs]


def sampled_tracer(name: str, z: Floats, density: Floats, file: str) -> Tracer:
    """A tracer from a file's samples. All zeros, which stand in for an unknown n(z), give none."""
    if not np.any(density):
        return Tracer(name)
    try:
        return Tracer(name, RedshiftDistribution(z[~(z < 0)], density[~(z < 0)]))
    except InputError as error:
        raise InputError(f"{file}, tracer {name}: {error}") from error
