"""CosmoSIS's two-point FITS files. Extensions are found by their headers, whatever their names."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from wtheta.arrays import Floats, Ints
from wtheta.errors import InputError
from wtheta.io.nzgrid import on_even_grid, sampled_tracer
from wtheta.io.points import STATISTICS, Points
from wtheta.io.record import record_text, with_record
from wtheta.survey import Tracer
from wtheta.survey.angles import DEG_PER_UNIT

_RECORD = "WTHETA_RECORD"
# Of the peak of an n(z).
_EMPTY = 0.05
_KERNELS = {True: "nz_lens", False: "nz_source"}
_KINDS = {
    statistic.quantities[::step]: (kind, step)
    for kind, statistic in STATISTICS.items()
    for step in (-1, 1)
}


def read_twopoint(path: Path, theta_unit: str | None = None) -> Points:
    """`theta_unit` is for angles whose column states none. BIN1 of nz_lens is named lens0."""
    with _opened(path) as hdus:
        tables = _known_tables(hdus)
        if not tables:
            raise InputError(f"{path} holds no two-point function of galaxies. Give another file.")
        sides = [side for table in tables for side in _sides(table)]
        keys = sorted({key for pair in sides for key in pair})
        scales = np.concatenate([_scale_and_edges(table, path, theta_unit) for table in tables])
        image, rows = _covariance_rows(hdus, tables, path)
        result = Points(
            str(path),
            [_tracer(hdus, *key, path) for key in keys],
            np.concatenate([[_kind(table)[0]] * len(table.data) for table in tables]),
            np.array([[keys.index(key) for key in pair] for pair in sides]),
            scales[:, 0],
            scales[:, 1:],
            np.concatenate([table.data["VALUE"] for table in tables]).astype(np.float64),
            None if image is None else image.data[np.ix_(rows, rows)].astype(np.float64),
            Counter({t.name: len(t.data) for t in _marked(hdus, "2PTDATA") if t not in tables}),
        )
        record = hdus[_RECORD].data.tobytes().decode("latin-1") if _RECORD in hdus else None
    return with_record(result, record)


def write_twopoint(path: Path, points: Points) -> None:
    """Write each statistic as one table, in arcminutes, with the covariance in that order."""
    kinds = [kind for kind in STATISTICS if kind in points.kinds]
    points = points.select(np.concatenate([np.flatnonzero(points.kinds == k) for k in kinds]))
    members = {lens: points.sides(lens=lens) for lens in _KERNELS}
    if set(members[True]) & set(members[False]):
        raise InputError(f"{points.name} uses one tracer as a lens and a source. Write it as SACC.")
    hdus = fits.HDUList([fits.PrimaryHDU()])
    if points.covariance is not None:
        cards: dict[str, Any] = {"COVDATA": True}
        for index, kind in enumerate(kinds):
            cards |= {f"STRT_{index}": int(np.argmax(points.kinds == kind)), f"NAME_{index}": kind}
        hdus.append(_named(fits.ImageHDU(np.array(points.covariance)), "COVMAT", cards))
    hdus.extend(_table(points.select(points.kinds == kind), members) for kind in kinds)
    names = [tracer.name for tracer in points.tracers]
    for lens, kernel in _KERNELS.items():
        tracers = [points.tracers[index] for index in members[lens]]
        if any(tracer.nz for tracer in tracers):
            hdus.append(_kernel_table(kernel, tracers))
        for number, index in enumerate(members[lens], 1):
            names[index] = _tracer_name(kernel, number)
    hdus.append(_record_image(points, names))
    hdus.writeto(path)


def patch_twopoint(path: Path, source: Path, points: Points) -> None:
    """Copy `source` with the values and the covariance of `points`, which was read from it."""
    with _opened(source) as hdus:
        tables = _known_tables(hdus)
        ends = np.cumsum([len(table.data) for table in tables])
        for table, values in zip(tables, np.split(points.values, ends[:-1]), strict=True):
            table.data["VALUE"][:] = values
        image, rows = _covariance_rows(hdus, tables, source)
        if image is not None:
            image.data = image.data.astype(np.float64)
            image.data[np.ix_(rows, rows)] = points.covariance
        keys = sorted({key for table in tables for pair in _sides(table) for key in pair})
        kept = [hdu.copy() for hdu in hdus if hdu.name != _RECORD]
    kept.append(_record_image(points, [_tracer_name(*key) for key in keys]))
    summed = any("CHECKSUM" in hdu.header for hdu in kept)
    fits.HDUList(kept).writeto(path, output_verify="ignore", checksum=summed)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=AstropyWarning),
            fits.open(path, memmap=False, lazy_load_hdus=False) as hdus,
        ):
            yield hdus
    except InputError:
        raise
    except (OSError, AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole two-point file ({error}). Write or copy it again."
        ) from error


def _marked(hdus: Any, card: str) -> list[Any]:
    return [hdu for hdu in hdus if hdu.header.get(card)]


def _kind(table: Any) -> tuple[str, int]:
    """A table's statistic, or "", and -1 if it lists the source before the lens."""
    return _KINDS.get((table.header["QUANT1"], table.header["QUANT2"]), ("", 1))


def _known_tables(hdus: Any) -> list[Any]:
    return [table for table in _marked(hdus, "2PTDATA") if _kind(table)[0] and len(table.data)]


def _sides(table: Any) -> list[tuple[tuple[str, int], ...]]:
    """Each row's two tracers, as the name of an n(z) table and a bin number from 1."""
    sides = [
        [(table.header[f"KERNEL_{side}"].lower(), int(n)) for n in table.data[f"BIN{side}"]]
        for side in (1, 2)
    ]
    return list(zip(*sides[:: _kind(table)[1]], strict=True))


def _scale_and_edges(table: Any, path: Path, theta_unit: str | None) -> Floats:
    names = [name.upper() for name in table.columns.names]
    columns = np.full((len(table.data), 3), np.nan)
    for index, name in enumerate(("ANG", "ANGLEMIN", "ANGLEMAX")):
        if name in names:
            columns[:, index] = table.data[name]
            if STATISTICS[_kind(table)[0]].is_real:
                stated = [table.columns[each].unit for each in (name, "ANG") if each in names]
                unit = next(filter(None, [*stated, theta_unit]), None)
                columns[:, index] *= _deg_per(unit, f"{path}: {name} in {table.name}")
    if "ANG" not in names:
        columns[:, 0] = columns[:, 1:].mean(axis=1)
    if np.isnan(columns[:, 0]).any():
        raise InputError(f"{path}: {table.name} lacks angles. Give it an ANG column.")
    return columns


def _deg_per(unit: str | None, column: str) -> float:
    try:
        return DEG_PER_UNIT.get(unit or "") or float(units.Unit(str(unit).lower()).to(units.deg))
    except ValueError as error:
        cause = f"has the unit {unit!r}" if unit else "has no unit"
        remedy = f"Set its TUNIT to one of {', '.join(DEG_PER_UNIT)}"
        raise InputError(
            f"{column} {cause}. {remedy}{', or give --theta-unit' * (not unit)}."
        ) from error


def _tracer_name(kernel: str, number: int) -> str:
    return f"{kernel.removeprefix('nz_')}{number - 1}"


def _tracer(hdus: Any, kernel: str, number: int, path: Path) -> Tracer:
    name = _tracer_name(kernel, number)
    if kernel not in hdus:
        return Tracer(name)
    table = hdus[kernel].data
    if f"BIN{number}" not in map(str.upper, table.names):
        raise InputError(f"{path}: rows use bin {number} of {kernel}, which has no such column.")
    z, density = np.array(table["Z_MID"]), np.array(table[f"BIN{number}"])
    # The end cells reach beyond their centres, which matters if they hold many galaxies.
    is_full = density > _EMPTY * density.max()
    if is_full[0] and (start := max(table["Z_LOW"][0], 0)) < z[0]:
        z, density = np.r_[start, z], np.r_[density[0], density]
    if is_full[-1] and (end := table["Z_HIGH"][-1]) > z[-1]:
        z, density = np.r_[z, end], np.r_[density, density[-1]]
    return sampled_tracer(name, z, density, str(path))


def _covariance_rows(hdus: Any, tables: Sequence[Any], path: Path) -> tuple[Any, Ints]:
    """The covariance's extension, or None, and the place in it of each row of `tables`."""
    images = _marked(hdus, "COVDATA")
    if len(images) > 1:
        images = [image for image in images if image.name.upper() == "COVMAT"]
        if len(images) != 1:
            raise InputError(f"{path} has several covariances. Name the one to use COVMAT.")
    if not images:
        return None, np.arange(0)
    header, shape = images[0].header, images[0].data.shape
    starts = {header[key].lower(): header[f"STRT_{key[5:]}"] for key in header["NAME_*"]}
    rows = []
    for table in tables:
        start = starts.get(table.name.lower(), shape[0])
        end = min([*(each for each in starts.values() if each > start), shape[0]])
        if end - start != len(table.data) or shape != (shape[0], shape[0]):
            raise InputError(
                f"{path}: {table.name} has {len(table.data)} rows, but its block of the "
                f"{' x '.join(map(str, shape))} covariance has {end - start}. Correct the "
                "covariance, or its NAME and STRT cards."
            )
        rows.append(np.arange(start, end))
    return images[0], np.concatenate(rows)


def _named(hdu: Any, name: str, cards: dict[str, Any]) -> Any:
    # astropy would put a name in capitals, and CosmoSIS compares names exactly.
    hdu.header.update({"EXTNAME": name} | cards)
    return hdu


def _table(part: Points, members: dict[bool, list[int]]) -> Any:
    statistic = STATISTICS[part.kinds[0]]
    cards: dict[str, Any] = {"2PTDATA": True, "WINDOWS": "SAMPLE"}
    columns = []
    for side, lens in enumerate(statistic.is_lens, 1):
        numbers = np.searchsorted(members[lens], part.pairs[:, side - 1]) + 1
        columns.append(fits.Column(f"BIN{side}", "K", array=numbers))
        cards[f"QUANT{side}"] = statistic.quantities[side - 1]
        cards[f"KERNEL_{side}"] = _KERNELS[lens]
        cards[f"N_ZBIN_{side}"] = np.unique(numbers).size
    angular_bins = _angular_bins(part)
    columns.append(fits.Column("ANGBIN", "K", array=angular_bins))
    columns.append(fits.Column("VALUE", "D", array=part.values))
    unit, factor = ("arcmin", 60) if statistic.is_real else (None, 1)
    angles = {"ANG": part.scale}
    if np.isfinite(part.edges).all():
        angles |= {"ANGLEMIN": part.edges[:, 0], "ANGLEMAX": part.edges[:, 1]}
    columns += [fits.Column(key, "D", unit, array=factor * each) for key, each in angles.items()]
    cards["N_ANG"] = int(angular_bins.max()) + 1
    return _named(fits.BinTableHDU.from_columns(columns), str(part.kinds[0]), cards)


def _angular_bins(part: Points) -> Ints:
    """Number the bins from 0. One bin's mean angle differs a little between tracers."""
    by_pair = np.lexsort([part.scale, *part.pairs.T])
    same_pair = ~np.diff(part.pairs[by_pair], axis=0).any(axis=1)
    smallest_step = np.diff(np.log(part.scale[by_pair]))[same_pair].min(initial=1)
    scales, index = np.unique(part.scale, return_inverse=True)
    return np.r_[0, np.cumsum(np.diff(np.log(scales)) > smallest_step / 4)][index]


def _kernel_table(name: str, tracers: Sequence[Tracer]) -> Any:
    z, densities = on_even_grid([tracer.nz for tracer in tracers if tracer.nz])
    half, known = (z[1] - z[0]) / 2, iter(densities)
    columns = {"Z_LOW": z - half, "Z_MID": z, "Z_HIGH": z + half}
    for number, tracer in enumerate(tracers, 1):
        columns[f"BIN{number}"] = next(known) if tracer.nz else np.zeros_like(z)
    table = fits.BinTableHDU.from_columns(
        [fits.Column(k, "D", array=v) for k, v in columns.items()]
    )
    return _named(table, name, {"NZDATA": True})


def _record_image(points: Points, names: Sequence[str]) -> Any:
    return fits.ImageHDU(np.frombuffer(record_text(points, names).encode(), np.uint8), name=_RECORD)
