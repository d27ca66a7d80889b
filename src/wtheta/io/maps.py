"""Masks, property maps and count maps, in every format that holds HEALPix pixels."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.io.fileset import data_files
from wtheta.io.formats import file_format, open_table
from wtheta.io.healpix import PIXEL_NAME, StoredMap, is_healpix, read_healpix
from wtheta.io.outline import read_outline
from wtheta.io.positions import POSITION_NAMES
from wtheta.io.source import MAP_KEYS, POLYGON_KEYS, Source, SourceLike, parse_source
from wtheta.io.table import Table
from wtheta.io.text import names_of_two_columns
from wtheta.sphere.smoothness import ordering_evidence
from wtheta.survey import CountMap, Footprint, SkyMap

# A map with this share of the sky overlaps any survey in either frame.
_FULL_SKY = 0.9
# In twice the log-likelihood. For white noise the two orderings differ by about 10.
_DECISIVE = 70
_PIXEL_NAMES = {"pixel", "hpix"}


def read_mask(source: SourceLike) -> Footprint:
    """Read each pixel's covered fraction, where a missing value is 0, or a polygon's vertices."""
    parsed = _parse(source, MAP_KEYS + POLYGON_KEYS)
    may_be_polygon = not parsed.column and parsed.options.keys() <= set(POLYGON_KEYS)
    if may_be_polygon and _is_plain_outline(parsed):
        return read_outline(parsed, None)
    with _open(parsed, POSITION_NAMES if may_be_polygon else ()) as table:
        if may_be_polygon and not is_healpix(table) and _has_positions(table.names, parsed):
            return read_outline(parsed, table)
        stored, ordering = read_healpix(table, _parse(parsed, MAP_KEYS), is_mask=True)
    mask = Footprint(*stored, parsed.name)
    # A mask with an edge is confirmed by the galaxies, which say more.
    if _is_full_sky(mask):
        _confirm_smooth(mask, mask.fraction, ordering, parsed)
    return mask


def read_map(source: SourceLike) -> SkyMap:
    """Read a survey property. A map of the whole sky must come with its frame."""
    parsed = _parse(source, MAP_KEYS)
    sky_map = _read(parsed, SkyMap)
    if sky_map.frame is None and _is_full_sky(sky_map):
        raise InputError(
            f"{parsed.name} covers the full sky and does not state its frame, and a wrong guess "
            f"would go unnoticed. Give it as {parsed},frame=equatorial or {parsed},frame=galactic."
        )
    return sky_map


def read_counts(source: SourceLike) -> CountMap:
    """Read the number of galaxies in each pixel."""
    return _read(_parse(source, MAP_KEYS), CountMap)


def write_map(path: str | Path, sky_map: SkyMap) -> None:
    """Write partial-sky HEALPix FITS (PIXEL, SIGNAL), or healsparse if the suffix is .hsp."""
    stored = StoredMap(sky_map.nside, sky_map.pixels, sky_map.values, sky_map.frame)
    _write(Path(path), stored, "map", "SIGNAL")


def write_mask(path: str | Path, footprint: Footprint) -> None:
    """Write partial-sky HEALPix FITS (PIXEL, FRACGOOD), or healsparse if the suffix is .hsp."""
    stored = StoredMap(footprint.nside, footprint.pixels, footprint.fraction, footprint.frame)
    _write(Path(path), stored, "mask", "FRACGOOD")


def _parse(source: SourceLike, keys: Collection[str]) -> Source:
    parsed = parse_source(source, keys)
    path, *others = data_files(parsed)
    if others:
        raise InputError(
            f"{parsed.path} names {len(others) + 1} files, and a mask or a map is one. "
            "Give each property map on its own."
        )
    return replace(parsed, path=path)


def _open(source: Source, expected: Collection[str] = ()) -> AbstractContextManager[Table]:
    named = [source.column, *map(source.options.get, ("pixel", "lon", "lat"))]
    expected = {*_PIXEL_NAMES, *expected, *(name.lower() for name in named if name)}
    return open_table(source.path, expected, source.options.get("table"))


def _is_plain_outline(source: Source) -> bool:
    """Whether a file is two columns of text, with no header that says what they hold."""
    if file_format(source.path) != "text":
        return False
    names = names_of_two_columns(source.path, POSITION_NAMES | _PIXEL_NAMES)
    if names is None or _has_positions(names, source):
        return False
    return not any(map(PIXEL_NAME.fullmatch, names))


def _has_positions(names: Sequence[str], source: Source) -> bool:
    return "lon" in source.options or sum(name.lower() in POSITION_NAMES for name in names) > 1


def _is_full_sky(held: Footprint | SkyMap) -> bool:
    return held.pixels.size > _FULL_SKY * 12 * held.nside**2


def _read[Map: SkyMap](source: Source, kind: type[Map]) -> Map:
    with _open(source) as table:
        stored, ordering = read_healpix(table, source, is_mask=False)
    sky_map = kind(*stored, source.name)
    _confirm_smooth(sky_map, sky_map.values, ordering, source)
    return sky_map


def _confirm_smooth(
    held: Footprint | SkyMap, values: Floats, ordering: str, source: Source
) -> None:
    """Refuse a map over the whole sky that is decisively smoother in the other ordering."""
    if source.options.get("check") == "no":
        return
    absent = 0 if isinstance(held, Footprint | CountMap) else None
    present, rival = ordering_evidence(
        held.nside, held.pixels, values, nest=ordering == "nest", absent=absent
    )
    if rival > present + _DECISIVE:
        other = "ring" if ordering == "nest" else "nest"
        raise InputError(
            f"{source.name} is far smoother in the {other.upper()} ordering than in "
            f"{ordering.upper()}, which was stated. Give it with ,ordering={other}. If "
            f"{ordering.upper()} is right, add ,check=no."
        )


def _write(path: Path, stored: StoredMap, kind: str, column: str) -> None:
    from wtheta.io.fitstable import format_cards, write_fits_table

    cards = format_cards(kind)
    if stored.frame:
        cards["COORDSYS"] = "G" if stored.frame == "galactic" else "C"
    if path.suffix.lower() == ".hsp":
        from wtheta.io.sparse import write_healsparse

        write_healsparse(path, stored.nside, stored.pixels, stored.values, cards)
        return
    cards |= {"PIXTYPE": "HEALPIX", "ORDERING": "NESTED", "NSIDE": stored.nside}
    cards |= {"INDXSCHM": "EXPLICIT", "OBJECT": "PARTIAL"}
    pixels = stored.pixels.astype(np.int32) if stored.nside <= 8192 else stored.pixels
    write_fits_table(path, {"PIXEL": pixels, column: stored.values}, cards)
