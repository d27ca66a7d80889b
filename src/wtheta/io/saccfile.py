"""SACC files, as FITS or HDF5, through the sacc package."""

import importlib.util
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import sacc

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.io.nzgrid import on_even_grid, sampled_tracer
from wtheta.io.points import STATISTICS, Points
from wtheta.io.record import record_text, with_record
from wtheta.survey import Tracer
from wtheta.survey.angles import DEG_PER_UNIT

_RECORD, _UNIT = "wtheta", "wtheta_theta_unit"
_LENS, _SOURCE = "galaxy_density", "galaxy_shear"
_KINDS = {statistic.sacc_type: kind for kind, statistic in STATISTICS.items()}
# SACC's short names say only the spins, so they count only between galaxy tracers.
_SPIN_KINDS = {"xi_00": "wtheta", "xi_0e": "gammat", "xi_e0": "gammat"}
_SPIN_KINDS |= {"xi_plus_re": "xip", "xi_minus_re": "xim"}
# A file whose angles all lie below this many arcminutes is more likely in degrees or radians.
_USUAL_ARCMIN = 15
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")


def read_sacc(path: Path, *, hdf5: bool, theta_unit: str | None = None) -> Points:
    """SACC stores no unit of angle. Unless we wrote the file, it is `theta_unit` or arcminutes."""
    content = _load(path, hdf5)
    kinds = [_kind(point, content) for point in content.data]
    rows = [index for index, kind in enumerate(kinds) if kind]
    points, known = [content.data[row] for row in rows], np.array([k for k in kinds if k], str)
    used = {name for point in points for name in point.tracers}
    names = _in_order([*(n for n in content.tracers if n in used), *used - set(content.tracers)])
    is_real = np.array([STATISTICS[kind].is_real for kind in known], dtype=bool)
    scales = np.array([*map(_scale_and_edges, points, is_real, strict=True)], float).reshape(-1, 3)
    unit = content.metadata.get(_UNIT) or theta_unit or _usual_unit(scales[is_real, 0], path)
    scales[is_real] *= DEG_PER_UNIT[unit]
    pairs = [[names.index(name) for name in pair] for pair in _lens_first(content, points, known)]
    result = Points(
        str(path),
        [_tracer(content.tracers.get(name), name, path) for name in names],
        known,
        np.array(pairs, dtype=np.int64).reshape(-1, 2),
        scales[:, 0],
        scales[:, 1:],
        np.array([np.ma.filled(point.value, np.nan) for point in points], dtype=np.float64),
        _covariance(content)[np.ix_(rows, rows)] if content.has_covariance() else None,
        Counter(p.data_type for p, kind in zip(content.data, kinds, strict=True) if not kind),
    )
    return with_record(result, content.metadata.get(_RECORD))


def write_sacc(path: Path, points: Points, *, hdf5: bool) -> None:
    """Write angles in arcminutes, with each bin's edges as a top-hat window."""
    content, lenses, sources = sacc.Sacc(), points.sides(lens=True), points.sides(lens=False)
    names = [tracer.name for tracer in points.tracers]
    if not all(map(_PLAIN_NAME.fullmatch, names)):
        names = [
            f"src{sources.index(i)}" if i in sources else f"lens{i - np.searchsorted(sources, i)}"
            for i in range(len(names))
        ]
    for index in sorted({*lenses, *sources}):
        quantity, nz = _LENS if index in lenses else _SOURCE, points.tracers[index].nz
        if nz is None:
            content.add_tracer("Misc", names[index], quantity=quantity)
        else:
            z, (density,) = on_even_grid([nz])
            content.add_tracer("NZ", names[index], z, density, quantity=quantity)
    for row, kind in enumerate(points.kinds):
        statistic = STATISTICS[kind]
        tag, factor = ("theta", 60) if statistic.is_real else ("ell", 1)
        tags: dict[str, Any] = {tag: factor * float(points.scale[row])}
        if np.isfinite(points.edges[row]).all():
            tags["window"] = sacc.TopHatWindow(*(factor * points.edges[row]).tolist())
        pair = [names[index] for index in points.pairs[row]]
        # The type's name puts the shear first.
        pair = pair[::-1] if len(set(statistic.is_lens)) == 2 else pair
        content.add_data_point(statistic.sacc_type, pair, float(points.values[row]), **tags)
    if points.covariance is not None:
        content.add_covariance(points.covariance)
    content.metadata |= {_RECORD: record_text(points, names), _UNIT: "arcmin"}
    _save(content, path, hdf5)


def patch_sacc(
    path: Path, source: Path, points: Points, *, hdf5: bool, to_hdf5: bool, theta_unit: str | None
) -> None:
    """Copy `source` with the values and the covariance of `points`, which was read from it."""
    content = _load(source, hdf5)
    rows = [index for index, point in enumerate(content.data) if _kind(point, content)]
    for row, value in zip(rows, points.values, strict=True):
        content.data[row].value = float(value)
    if content.has_covariance():
        covariance = _covariance(content)
        covariance[np.ix_(rows, rows)] = points.covariance
        content.add_covariance(covariance, overwrite=True)
    own_names = dict(points.record.get("names", {})) if points.record else {}
    file_names = {own: name for name, own in own_names.items()}
    names = [file_names.get(tracer.name, tracer.name) for tracer in points.tracers]
    content.metadata[_RECORD] = record_text(points, names)
    content.metadata.setdefault(_UNIT, theta_unit or "arcmin")
    _save(content, path, to_hdf5)


@contextmanager
def _library(path: Path, hdf5: bool) -> Iterator[None]:
    """sacc prints and warns about the older layouts, which it reads correctly."""
    if hdf5 and not importlib.util.find_spec("h5py"):
        raise InputError(f"{path} is HDF5. Install wtheta with its catalogs extra, or use FITS.")
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def _load(path: Path, hdf5: bool) -> Any:
    with _library(path, hdf5):
        try:
            return sacc.Sacc.load(str(path))
        except Exception as error:  # sacc passes on whatever a damaged table raises.
            raise InputError(
                f"{path} is not a whole SACC file ({type(error).__name__}: {error}). "
                "Write or copy it again."
            ) from error


def _save(content: Any, path: Path, hdf5: bool) -> None:
    with _library(path, hdf5):
        (content.save_hdf5 if hdf5 else content.save_fits)(str(path))


def _covariance(content: Any) -> Floats:
    return np.array(content.covariance.dense, dtype=np.float64)


def _quantity(content: Any, name: str) -> str | None:
    return getattr(content.tracers.get(name), "quantity", None)


def _kind(point: Any, content: Any) -> str | None:
    """Our name for a point's statistic, if we can represent the point."""
    window = point.get_tag("window")
    if len(point.tracers) != 2 or isinstance(window, sacc.Window | sacc.BandpowerWindow):
        return None
    galaxies = all(
        _quantity(content, name) in (_LENS, _SOURCE) or hasattr(content.tracers.get(name), "nz")
        for name in point.tracers
    )
    return _KINDS.get(point.data_type) or (_SPIN_KINDS.get(point.data_type) if galaxies else None)


def _scale_and_edges(point: Any, is_real: bool) -> tuple[float, float, float]:
    window = point.get_tag("window")
    edges = (window.min, window.max) if isinstance(window, sacc.TopHatWindow) else (np.nan, np.nan)
    return point["theta" if is_real else "ell"], *edges


def _usual_unit(theta: Floats, path: Path) -> str:
    if theta.size and theta.max() < _USUAL_ARCMIN:
        raise InputError(
            f"{path}: theta runs from {theta.min():.4g} to {theta.max():.4g}, which does not look "
            "like the arcminutes that are usual in SACC. State the unit (--theta-unit)."
        )
    return "arcmin"


def _in_order(names: list[str]) -> list[str]:
    """The file's order, except that names which differ only in numbers go by those numbers."""
    shapes = [re.sub(r"\d+", "#", name) for name in names]
    keys = {
        name: (shapes.index(shape), [int(digits) for digits in re.findall(r"\d+", name)])
        for name, shape in zip(names, shapes, strict=True)
    }
    return sorted(names, key=keys.__getitem__)


def _tracer(stored: Any, name: str, path: Path) -> Tracer:
    if getattr(stored, "nz", None) is None:
        return Tracer(name)
    return sampled_tracer(name, np.asarray(stored.z), np.asarray(stored.nz), str(path))


def _lens_first(content: Any, points: Sequence[Any], kinds: Any) -> list[tuple[str, str]]:
    """Each point's tracers. Files list a lens and a source in either order."""
    roles = {(name, _quantity(content, name)) for name in content.tracers}
    mixed = [len(set(STATISTICS[kind].is_lens)) == 2 for kind in kinds]
    for point, kind, is_mixed in zip(points, kinds, mixed, strict=True):
        if not is_mixed:
            role = _LENS if STATISTICS[kind].is_lens[0] else _SOURCE
            roles |= {(name, role) for name in point.tracers}

    def lensness(name: str) -> int:
        return ((name, _LENS) in roles) - ((name, _SOURCE) in roles)

    votes = [
        lensness(point.tracers[0]) - lensness(point.tracers[1]) if is_mixed else 0
        for point, is_mixed in zip(points, mixed, strict=True)
    ]
    # A pair that does not tell follows the others, or else the type's name: shear, then density.
    usual = sum(votes)
    return [
        point.tracers[::-1] if is_mixed and (vote or usual) <= 0 else point.tracers
        for point, is_mixed, vote in zip(points, mixed, votes, strict=True)
    ]
