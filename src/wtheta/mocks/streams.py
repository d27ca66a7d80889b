"""Random streams that depend on a seed and a place, and on nothing else."""

from enum import IntEnum

import numpy as np

from wtheta.arrays import Complexes

_CHUNK = 2**14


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


def complex_normal(rng: np.random.Generator, size: int) -> Complexes:
    """Single-precision numbers whose real and imaginary parts are standard normal.

    Box and Muller's method vectorises, which makes it twice as fast as numpy's own.
    """
    values = np.empty(size, np.complex64)
    for start in range(0, size, _CHUNK):
        chunk = values[start : start + _CHUNK]
        radius, turn = rng.random((2, chunk.size), np.float32)
        radius = np.sqrt(-2 * np.log(1 - radius))
        turn *= np.float32(2 * np.pi)
        chunk.real, chunk.imag = radius * np.cos(turn), radius * np.sin(turn)
    return values
