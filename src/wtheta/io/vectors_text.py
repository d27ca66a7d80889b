"""w(theta) and its covariance from text tables."""

from pathlib import Path

import numpy as np

from wtheta.arrays import Floats, name_rows
from wtheta.errors import InputError
from wtheta.io.text import read_numbers
from wtheta.survey import CovarianceTerm, DataVector, Tracer
from wtheta.survey.angles import DEG_PER_UNIT, check_unit

# Where the largest angle of a BAO measurement usually lies. The span is no wider than the ratio of
# two units, so a table in another unit does not pass as one in degrees.
_USUAL_DEG = (1.0, 60.0)
# No BAO peak at any redshift lies below the first of these.
_POSSIBLE_DEG = (0.5, 180.0)


def read_text_vector(path: str | Path, theta_unit: str | None = None) -> DataVector:
    """Read one redshift bin's columns theta and w. The tracer is named after the file.

    With no `theta_unit` the angles are degrees, and are refused unless they look it.
    """
    table = read_numbers(Path(path))
    if table.shape[1] != 2:
        raise InputError(
            f"{path} has {table.shape[1]} column(s). Give two, theta and w, in one file per "
            "redshift bin."
        )
    if (bad := np.count_nonzero(~np.isfinite(table), axis=1) > 0).any():
        raise InputError(
            f"{path} has NaN or infinity in {name_rows(bad)} of its data. Correct the values, or "
            "remove those points from the data and the covariance."
        )
    theta_deg = _in_degrees(table[:, 0], theta_unit, path)
    try:
        pairs = np.zeros(table.shape, dtype=int)
        return DataVector([Tracer(Path(path).stem)], pairs, theta_deg, table[:, 1])
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_covariance(path: str | Path, n_samples: int | None = None) -> CovarianceTerm:
    """Read a square matrix, uncorrected. `n_samples` is the number of mocks behind it, if any."""
    return CovarianceTerm(read_numbers(Path(path)), n_samples, str(path))


def _in_degrees(theta: Floats, unit: str | None, path: str | Path) -> Floats:
    check_unit(unit)
    largest, scale = theta.max(), DEG_PER_UNIT[unit or "deg"]
    low, high = _POSSIBLE_DEG if unit else _USUAL_DEG
    if low < largest * scale < high or (unit and largest * scale == high):
        return theta * scale
    usual = [u for u, deg in DEG_PER_UNIT.items() if _USUAL_DEG[0] < largest * deg <= _USUAL_DEG[1]]
    remedy = (
        f"The likely unit is {usual[0]}: give --theta-unit {usual[0]}."
        if usual and theta.min() > 0
        else "Check that theta is the first column, and state its unit (--theta-unit)."
    )
    raise InputError(
        f"{path}: theta runs from {theta.min():.4g} to {largest:.4g}, which "
        f"{f'cannot be {unit}' if unit else 'does not look like degrees'} for a BAO fit. {remedy}"
    )
