"""From any data vector to any format."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wtheta.errors import InputError
from wtheta.io import exchange
from wtheta.io.blind import stays_blind
from wtheta.io.points import STATISTICS, Points
from wtheta.io.vectors_load import load_data_vector

logger = logging.getLogger(__name__)


def convert(
    paths: Sequence[str | Path],
    out: str | Path,
    *,
    format: str | None = None,
    w_only: bool = False,
    theta_unit: str | None = None,
    **additions: Any,
) -> Points:
    """Write what `load_data_vector(paths, **additions)` gives, and return the rows written.

    Between SACC and two-point files, lensing and spectra go along too, unless `w_only`.
    """
    out = Path(out)
    format = exchange.format_for(out, format)
    check_distinct(out, [*paths, *filter(None, [additions.get("covariance")])])
    exchange.check_writable(out, format, STATISTICS)
    first = Path(paths[0])
    is_joint = len(paths) == 1 and exchange.format_of(first) in exchange.JOINT_FORMATS
    points = exchange.read_points(first, theta_unit) if is_joint and not w_only else None
    if points is not None and set(points.contents) != {"wtheta"}:
        if format not in exchange.JOINT_FORMATS or any(x is not None for x in additions.values()):
            logger.warning("%s holds %s. Only w(theta) is kept.", first, points.describe())
        elif len(points):
            if points.others:
                logger.warning("These are left out of %s: %s.", out, ", ".join(points.others))
            exchange.save_points(out, points, format)
            return replace(points, others={})
    vector = load_data_vector(paths, theta_unit=theta_unit, **additions)
    extra = exchange.read_extra(first) if len(paths) == 1 else {}
    extra |= {"blind": True} if stays_blind(paths) else {}
    exchange.save_data_vector(out, vector, format=format, extra=extra)
    return Points.from_vector(vector, str(out))


def check_distinct(out: Path, inputs: Sequence[str | Path]) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    if out.exists() and any(Path(each).exists() and out.samefile(each) for each in inputs):
        raise InputError(f"{out} is an input, which is never overwritten. Choose another name.")
