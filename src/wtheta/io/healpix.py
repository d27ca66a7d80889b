"""HEALPix maps in tables: what the header states, and the pixels that hold a value."""

import math
import re
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from wtheta.arrays import Ints
from wtheta.errors import InputError
from wtheta.io.source import Source
from wtheta.io.table import Table
from wtheta.sphere.frames import Frame
from wtheta.sphere.pixels import check_nside, grid
from wtheta.survey.pixelset import check_pixel_count
from wtheta.threads import thread_count

UNSEEN = -1.6375e30

PIXEL_NAME = re.compile(
    r"(i?pix|pixel|hpix|hpx|hpxpixel|healpix)(_?(id|index|num|nest|nested|ring|\d+))*", re.I
)
_MASK_NAME = re.compile(r"(frac_?(good|det|area)|frac|fraction|det_?frac|coverage|mask)", re.I)
_ORDERINGS = {"RING": "ring", "NEST": "nest", "NESTED": "nest"}
_IS_NEST = {"0": "ring", "FALSE": "ring", "1": "nest", "TRUE": "nest"}
_FRAMES = {
    **dict.fromkeys(("C", "Q", "CEL", "CELESTIAL", "EQU", "EQUATORIAL", "ICRS"), "equatorial"),
    **dict.fromkeys(("G", "GAL", "GALACTIC"), "galactic"),
    **dict.fromkeys(("E", "ECL", "ECLIPTIC"), "ecliptic"),
}


class StoredMap(NamedTuple):
    """The sorted NEST pixels that hold a value, with their values."""

    nside: int
    pixels: Ints
    values: NDArray[Any]
    frame: Frame | None


def read_healpix(table: Table, source: Source, *, is_mask: bool) -> tuple[StoredMap, str]:
    """One column, and its ordering. Missing values and a mask's zeros are left out."""
    pixel_column = _pixel_column(table, source)
    column = _value_column(table, source, pixel_column, is_mask)
    ordering, frame = _ordering(table, source), _frame(table, source)
    stated = _stated_nside(table, source)
    if pixel_column is not None:
        check_pixel_count(int(table.header.get("NAXIS2", 0)), source.name)
    pixels, values, size = _scan(table, pixel_column, column, is_mask)
    nside = _nside(source, stated, size, None if pixel_column is None else pixels)
    if ordering == "ring":
        pixels = grid(nside).ring2nest(pixels, nthreads=thread_count())
    return StoredMap(nside, *_in_order(nside, pixels, values), frame), ordering


def is_healpix(table: Table) -> bool:
    """Whether a table numbers its pixels or states their ordering."""
    return any(map(PIXEL_NAME.fullmatch, table.names)) or _stated_ordering(table) is not None


def _card(table: Table, key: str) -> str:
    return str(table.header.get(key, "")).strip().upper()


def _pixel_column(table: Table, source: Source) -> int | None:
    if "pixel" in source.options:
        return table.index(source.options["pixel"])
    found = [i for i, name in enumerate(table.names) if PIXEL_NAME.fullmatch(name)]
    if _card(table, "ORDERING") == "NUNIQ":
        raise InputError(f"{table.path} is a multi-order map (MOC). Save it at one nside.")
    if len(found) > 1 and "PIXEL" not in table.names:
        names = " and ".join(table.names[i] for i in found)
        raise InputError(f"{table.path} numbers its pixels in {names}. Add ,pixel=COLUMN to it.")
    if found:
        return table.index("PIXEL") if len(found) > 1 else found[0]
    return 0 if _card(table, "INDXSCHM") == "EXPLICIT" else None


def _value_column(
    table: Table, source: Source, pixel_column: int | None, is_mask: bool
) -> int | None:
    """None stands for a mask that only lists its pixels."""
    if source.column:
        return table.index(source.column)
    columns = [i for i in range(len(table.names)) if i != pixel_column]
    if is_mask and not columns:
        return None
    if is_mask and len(columns) > 1:
        columns = [i for i in columns if _MASK_NAME.fullmatch(table.names[i])]
    if len(columns) != 1:
        raise InputError(
            f"{table.path} has the columns {table.listing()}. "
            f"Name the one that holds the values, as {table.path}:COLUMN."
        )
    return columns[0]


def _stated_ordering(table: Table) -> str | None:
    return _ORDERINGS.get(_card(table, "ORDERING")) or _IS_NEST.get(_card(table, "NEST"))


def _ordering(table: Table, source: Source) -> str:
    if not (ordering := source.setting("ordering", _stated_ordering(table))):
        raise InputError(
            f"{table.path} does not state its pixel ordering. "
            f"Give it as {source},ordering=ring or {source},ordering=nest."
        )
    return ordering


def _frame(table: Table, source: Source) -> Frame | None:
    frame = source.setting("frame", _FRAMES.get(_card(table, "COORDSYS")))
    if frame == "ecliptic":
        raise InputError(
            f"{table.path} is in ecliptic coordinates (COORDSYS = {_card(table, 'COORDSYS')}). "
            "Rotate it to the equatorial or Galactic frame. If the header is wrong, add "
            ",frame=equatorial or ,frame=galactic."
        )
    return cast(Frame | None, frame)


def _stated_nside(table: Table, source: Source) -> int | None:
    card = _card(table, "NSIDE").removesuffix(".0")
    if (stated := source.setting("nside", card if card.isdecimal() else None)) is None:
        return None
    check_nside(int(stated), source.name)
    return int(stated)


def _nside(source: Source, stated: int | None, size: int, listed: Ints | None) -> int:
    """`size` counts the file's values, and `listed` holds the pixels if it numbers them."""
    nside = stated or math.isqrt(size // 12)
    if listed is None and size != 12 * nside**2:
        wanted = f"nside {nside} has {12 * nside**2:,}" if stated else "a full sky has 12 nside^2"
        raise InputError(
            f"{source.path} has {size:,} values, but {wanted}. "
            "Give a value for every pixel, or name the pixels' column with ,pixel=COLUMN."
        )
    fits_in = listed is None or not listed.size or 0 <= listed.min() <= listed.max() < 12 * nside**2
    if not stated and not (size == 12 * nside**2 and fits_in):
        raise InputError(f"{source.path} does not state its nside. Give it as {source},nside=N.")
    check_nside(nside, source.name)
    if listed is not None and not fits_in:
        raise InputError(
            f"{source.path}: the pixels run from {listed.min()} to {listed.max()}, but nside "
            f"{nside} has 0 to {12 * nside**2 - 1}. Give the right one as {source.name},nside=N."
        )
    return nside


def _scan(
    table: Table, pixel_column: int | None, column: int | None, is_mask: bool
) -> tuple[Ints, NDArray[Any], int]:
    """The pixels that hold a value, in the file's numbering; their values; the number read."""
    columns = [i for i in (pixel_column, column) if i is not None]
    bad = table.header.get("BAD_DATA")
    absent = [UNSEEN, *([bad] if isinstance(bad, int | float) else []), *([0] if is_mask else [])]
    all_pixels, all_values, size = [], [], 0
    for block in table.blocks(columns):
        for i, part in zip(columns, block, strict=True):
            table.check_numeric(i, part)
        stored = np.ones(block[0].size, np.float32) if column is None else block[-1].reshape(-1)
        kept, values = _present(stored, absent)
        if pixel_column is None:
            all_pixels.append(np.arange(size, size + stored.size) if kept is None else kept + size)
        else:
            pixels = _pixel_numbers(table, block[0], stored.size)
            all_pixels.append(pixels if kept is None else pixels[kept])
        all_values.append(values)
        size += stored.size
    if not size:
        raise InputError(f"{table.path} has no pixels. Check how it was written.")
    return np.concatenate(all_pixels, dtype=np.int64), np.concatenate(all_values), size


def _pixel_numbers(table: Table, stored: NDArray[Any], count: int) -> Ints:
    if stored.size != count:
        raise InputError(f"{table.path} has several values a pixel. Choose a column with one.")
    if np.ma.is_masked(stored) or (stored.dtype.kind == "f" and np.any(stored != np.rint(stored))):
        raise InputError(f"{table.path}: some pixel numbers are not integers. Correct them.")
    return stored.reshape(-1).astype(np.int64, copy=False)


def _present(stored: NDArray[Any], absent: list[float]) -> tuple[Ints | None, NDArray[Any]]:
    """Where a block holds a value (None for everywhere), and those values as native floats."""
    dtype = np.result_type(stored.dtype.newbyteorder("="), np.float32)
    if np.ma.is_masked(stored):
        stored = np.ma.filled(stored.astype(dtype), np.nan)
    kept = None
    if stored.size and not _is_value(stored[:1].astype(dtype), absent)[0]:
        # Most of a full-sky file repeats one filler, which its bytes reveal with no conversion.
        bits = stored.view(f"u{stored.itemsize}")
        kept = np.flatnonzero(bits != bits[0])
        stored = stored[kept]
    values = stored.astype(dtype, copy=False)
    if (good := _is_value(values, absent)).all():
        return kept, values
    return np.flatnonzero(good) if kept is None else kept[good], values[good]


def _is_value(values: NDArray[Any], absent: list[float]) -> NDArray[np.bool_]:
    good = ~np.isnan(values)
    for marker in absent:
        # A marker that has passed through single precision keeps only seven digits.
        margin = 1e-6 * abs(marker) if abs(marker) > 1e10 else 0
        good &= (values < marker - margin) | (values > marker + margin)
    return good


def _in_order(nside: int, pixels: Ints, values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Sort by pixel. A plain sort with the index in the low bits beats argsort several times."""
    shift = pixels.size.bit_length()
    if (12 * nside**2) << shift >= 2**63 or np.all(pixels[1:] > pixels[:-1]):
        return pixels, values
    pixels <<= shift
    pixels |= np.arange(pixels.size, dtype=np.min_scalar_type(-pixels.size))
    pixels.sort()
    values = values[pixels & ((1 << shift) - 1)]
    pixels >>= shift
    return pixels, values
