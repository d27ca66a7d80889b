"""Which columns of a catalog hold the positions, in which frame and unit."""

import re
from typing import NamedTuple, cast

from wtheta.errors import InputError
from wtheta.io.source import Source
from wtheta.io.table import Table
from wtheta.sphere.frames import Frame
from wtheta.survey.angles import DEG_PER_UNIT

# In order of preference.
_PAIRS: dict[Frame | None, str] = {
    "equatorial": "ra/dec ra/de ra/decl ra_deg/dec_deg radeg/dedeg radeg/decdeg ra_rad/dec_rad "
    "raj2000/dej2000 raj2000/decj2000 _raj2000/_dej2000 ra_j2000/dec_j2000 ra2000/dec2000 "
    "ra_icrs/de_icrs ra_icrs/dec_icrs alpha_j2000/delta_j2000 alphawin_j2000/deltawin_j2000 "
    "coord_ra/coord_dec right_ascension/declination ra_gal/dec_gal target_ra/target_dec",
    "galactic": "glon/glat _glon/_glat gal_l/gal_b gal_lon/gal_lat l/b l_deg/b_deg",
    None: "lon/lat long/lat longitude/latitude lon_deg/lat_deg",
}
_USUAL = [(frame, pair.split("/")) for frame, pairs in _PAIRS.items() for pair in pairs.split()]
POSITION_NAMES = frozenset(name for _, names in _USUAL for name in names)

_DEG_PER_UNIT = DEG_PER_UNIT | {"hourangle": 15.0}
_SPELLINGS = {
    "deg": r"(decimal )?deg(ree)?s?|°|d",
    "rad": r"rad(ian)?s?",
    "hourangle": r"h|hr|hours?|hourangle",
}


class Positions(NamedTuple):
    """The columns of longitude and latitude, the degrees in one unit of each, and the frame."""

    columns: list[int]
    deg_per_unit: list[float]
    frame: Frame | None


def find_positions(table: Table, source: Source) -> Positions:
    """Follow the keys lon, lat, frame and unit, and the usual names for whatever they leave."""
    given = [source.options.get(key) for key in ("lon", "lat")]
    lon, lat = (table.index(name) if name else None for name in given)
    # A catalog with both kinds of position gives those of the frame that was asked for.
    usual = sorted(_USUAL, key=lambda pair: pair[0] != source.options.get("frame", "equatorial"))
    spelled = [name.lower().replace(" ", "_") for name in table.names]
    for frame, names in usual:
        if all(name in spelled for name in names):
            columns = [_column(table, name, spelled) for name in names]
            if lon in (None, columns[0]) and lat in (None, columns[1]):
                return _described(table, source, columns, frame)
    if lon is None or lat is None:
        raise InputError(
            f"{table.path} has no position columns by a usual name, such as RA and DEC. Its "
            f"columns are {table.listing()}. Name them as {table.path},lon=COLUMN,lat=COLUMN."
        )
    if lon == lat:
        raise InputError(f"{source}: lon and lat name the same column. Name two columns.")
    is_equatorial = spelled[lon].startswith("ra_") and spelled[lat].startswith("dec_")
    return _described(table, source, [lon, lat], "equatorial" if is_equatorial else None)


def _column(table: Table, name: str, spelled: list[str]) -> int:
    found = table.find(name)
    return spelled.index(name) if found is None else found


def _described(table: Table, source: Source, columns: list[int], frame: Frame | None) -> Positions:
    units = [_unit(table, column) for column in columns]
    scales = []
    for column, stated, other in zip(columns, units, reversed(units), strict=True):
        unit = source.setting("unit", stated) or "deg"
        if unit not in _DEG_PER_UNIT or (
            other == "rad" and not stated and "unit" not in source.options
        ):
            raise InputError(
                f"{table.path}: the unit of {table.names[column]} is {stated or 'not stated'}, "
                f"which leaves the angle unclear. Give it as {source},unit=deg or ,unit=rad."
            )
        scales.append(_DEG_PER_UNIT[unit])
    return Positions(columns, scales, cast(Frame | None, source.setting("frame", frame)))


def _unit(table: Table, column: int) -> str | None:
    text = re.sub(r"\b(j2000(\.0)?|icrs)\b", "", table.units[column].lower()).strip(" ,-[]()")
    if not text and table.names[column].lower().endswith("_rad"):
        return "rad"
    known = (unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, text))
    return next(known, text or None)
