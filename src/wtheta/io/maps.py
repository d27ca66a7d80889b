"""Masks, property maps and count maps, in every format that holds HEALPix pixels."""

from pathlib import Path

import numpy as np

from wtheta.errors import InputError
from wtheta.io.formats import open_table
from wtheta.io.healpix import StoredMap, read_healpix
from wtheta.io.source import MAP_KEYS, Source, SourceLike, parse_source
from wtheta.survey import CountMap, Footprint, SkyMap

# A map with this share of the sky overlaps any survey in either frame.
_FULL_SKY = 0.9


def read_mask(source: SourceLike) -> Footprint:
    """Read each pixel's covered fraction. A missing value is 0."""
    parsed = parse_source(source, MAP_KEYS)
    return Footprint(*_read(parsed, is_mask=True), parsed.name)


def read_map(source: SourceLike) -> SkyMap:
    """Read a survey property. A map of the whole sky must come with its frame."""
    parsed = parse_source(source, MAP_KEYS)
    sky_map = SkyMap(*_read(parsed), parsed.name)
    if sky_map.frame is None and sky_map.pixels.size > _FULL_SKY * 12 * sky_map.nside**2:
        raise InputError(
            f"{parsed.name} covers the full sky and does not state its frame, and a wrong guess "
            f"would go unnoticed. Give it as {parsed},frame=equatorial or {parsed},frame=galactic."
        )
    return sky_map


def read_counts(source: SourceLike) -> CountMap:
    """Read the number of galaxies in each pixel."""
    parsed = parse_source(source, MAP_KEYS)
    return CountMap(*_read(parsed), parsed.name)


def write_map(path: str | Path, sky_map: SkyMap) -> None:
    """Write partial-sky HEALPix FITS (PIXEL, SIGNAL), or healsparse if the suffix is .hsp."""
    stored = StoredMap(sky_map.nside, sky_map.pixels, sky_map.values, sky_map.frame)
    _write(Path(path), stored, "map", "SIGNAL")


def write_mask(path: str | Path, footprint: Footprint) -> None:
    """Write partial-sky HEALPix FITS (PIXEL, FRACGOOD), or healsparse if the suffix is .hsp."""
    stored = StoredMap(footprint.nside, footprint.pixels, footprint.fraction, footprint.frame)
    _write(Path(path), stored, "mask", "FRACGOOD")


def _read(source: Source, *, is_mask: bool = False) -> StoredMap:
    with open_table(source.path) as table:
        return read_healpix(table, source, is_mask=is_mask)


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
