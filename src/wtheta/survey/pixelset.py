"""The checks that footprints and maps share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wtheta.arrays import Ints, frozen
from wtheta.errors import InputError
from wtheta.sphere.pixels import check_nside

# The whole sky at nside 8192, or 13,700 deg2 at 16384, takes 12 GiB.
MAX_PIXELS = 2**30


def check_pixel_count(count: int, name: str) -> None:
    """Refuse a mask or a map that is too large, before it is in memory."""
    if count > MAX_PIXELS:
        raise InputError(
            f"{name} has {count:,} pixels, and the limit is {MAX_PIXELS:,}. Give it at a lower "
            "nside: a mask then holds each pixel's covered fraction."
        )


def sorted_pixels(
    nside: int, pixels: Ints, values: NDArray[Any], name: str
) -> tuple[Ints, NDArray[Any]]:
    """Check a list of NEST pixels, and return it with its values, both frozen, in pixel order.

    Single-precision values stay so, which halves the memory of a large map.
    """
    check_nside(nside, name)
    if pixels.ndim != 1 or pixels.shape != values.shape:
        raise InputError(
            f"{name}: pixels of shape {pixels.shape} come with values of shape {values.shape}. "
            "Give one value a pixel."
        )
    if pixels.size == 0:
        raise InputError(f"{name} has no pixel with a usable value. Check the file and the column.")
    if pixels.dtype.kind not in "iu":
        raise InputError(f"{name}: the pixel numbers are {pixels.dtype}. Give integers.")
    pixels = frozen(pixels, np.int64)
    if not np.all(pixels[1:] > pixels[:-1]):
        order = np.argsort(pixels)
        pixels, values = frozen(pixels[order], np.int64), values[order]
        if (repeated := pixels[1:][pixels[1:] == pixels[:-1]]).size:
            raise InputError(f"{name} lists NEST pixel {repeated[0]} twice. Give each pixel once.")
    if pixels[0] < 0 or pixels[-1] >= 12 * nside**2:
        raise InputError(
            f"{name}: the pixels run from {pixels[0]} to {pixels[-1]}, but nside {nside} has "
            f"0 to {12 * nside**2 - 1}. Check the nside."
        )
    return pixels, frozen(values, np.result_type(values.dtype.newbyteorder("="), np.float32))
