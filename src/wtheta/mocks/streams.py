"""Random streams that depend on a seed and a place, and on nothing else."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    """Changing a number here changes every mock."""

    FIELD = 0
    CLEAN = 1
    CONTAMINATED = 2
    PAIR_NOISE = 3
    GEOMETRY = 4


def stream(seed: int, purpose: Purpose, *place: int) -> np.random.Generator:
    """The generator for one purpose, at a place such as (realisation, redshift bin)."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *place)))
