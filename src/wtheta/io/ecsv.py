"""w(theta) as a plain ECSV table. A comment line in its header holds wtheta's record."""

import io
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.table import Table

from wtheta.arrays import Floats, name_rows
from wtheta.errors import InputError
from wtheta.io.points import Points
from wtheta.io.record import record_text, restored_vector, with_record
from wtheta.io.source import reading
from wtheta.survey import Tracer

logger = logging.getLogger(__name__)

FORMAT, FORMAT_VERSION = "wtheta-table", 1

# A comment in the header's YAML, which readers pass over.
_RECORD = "# # wtheta: "
_ANGLES = ("theta", "theta_min", "theta_max")


def write_ecsv(path: Path, points: Points) -> None:
    """Columns tracer_1 and tracer_2 (from 0), theta and its edges in degrees, w and sigma."""
    columns = {
        "tracer_1": points.pairs[:, 0],
        "tracer_2": points.pairs[:, 1],
        "theta": points.scale,
    }
    if np.isfinite(points.edges).all():
        columns |= {"theta_min": points.edges[:, 0], "theta_max": points.edges[:, 1]}
    columns["w"] = points.values
    if points.covariance is not None:
        columns["sigma"] = np.sqrt(np.diag(points.covariance))
    names = [tracer.name for tracer in points.tracers]
    meta = {"format": FORMAT, "format_version": FORMAT_VERSION, "tracers": names}
    units = {name: "deg" for name in _ANGLES if name in columns}
    text = io.StringIO()
    Table(columns, units=units, meta=meta).write(text, format="ascii.ecsv")
    lines = text.getvalue().split("\n")
    header = sum(line.startswith("#") for line in lines)
    lines.insert(header, _RECORD + record_text(replace(points, covariance=None), names))
    path.write_text("\n".join(lines), encoding="utf-8")


def read_ecsv(path: Path) -> Points:
    """Read a table from `write_ecsv`. Its rows may since have been cut or sorted."""
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    records = [line.removeprefix(_RECORD) for line in lines if line.startswith(_RECORD)]
    try:
        table = Table.read([x for x in lines if not x.startswith(_RECORD)], format="ascii.ecsv")
        angles = np.full((len(table), 3), np.nan)
        for index, name in enumerate(_ANGLES):
            if name in table.columns or not index:
                angles[:, index] = table[name].quantity.to_value("deg")
        tracers = [Tracer(str(name)) for name in table.meta["tracers"]]
        pairs = np.column_stack([table["tracer_1"], table["tracer_2"]])
        if not set(pairs.flat) <= set(range(len(tracers))):
            raise ValueError("a row names an unknown tracer")
        rows = pairs, angles[:, 0], angles[:, 1:], np.ma.filled(table["w"].data, np.nan)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole table of w(theta) ({error}). Write it again."
        ) from error
    points = Points(str(path), tracers, np.full(len(table), "wtheta"), *rows, None)
    points = with_record(points, records[0] if records else None)
    if "sigma" in table.columns:
        _check_sigma(table["sigma"].data, restored_vector(points).covariance, path)
    return points


def _check_sigma(sigma: Floats, covariance: Floats | None, path: Path) -> None:
    """The column is for people. The covariance is in the record."""
    if covariance is None:
        logger.warning(
            "%s has lost the comment in which wtheta kept its covariance and n(z). Its column "
            "sigma is not used, since the errors are correlated.",
            path,
        )
    elif (bad := ~np.isclose(sigma, np.sqrt(np.diag(covariance)), 1e-4, 0)).any():
        raise InputError(
            f"{path}: sigma was changed in {name_rows(bad)}, but the covariance in its header was "
            "not. Remove that column, and give your covariance with --cov."
        )
