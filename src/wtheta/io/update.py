"""Putting a new w(theta), and the weights' uncertainty, into an existing 3x2pt file."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.errors import InputError
from wtheta.io import exchange
from wtheta.io.atomic import atomic_file
from wtheta.io.convert import check_distinct
from wtheta.io.points import Points
from wtheta.io.record import describe_vector, recorded_terms, restored_vector
from wtheta.survey import DataVector, Tracer
from wtheta.survey.cells import effective_width
from wtheta.survey.datavector import WEIGHTS_TERMS
from wtheta.survey.matching import match_rows

logger = logging.getLogger(__name__)

# Of an n(z)'s width: how far two calibrations of one sample may differ in mean redshift.
_MOST_SHIFT = 0.25


@dataclass(frozen=True, eq=False)
class Update:
    """A file's w(theta) before and after. `tracers` maps the file's names to the new vector's."""

    before: DataVector
    after: DataVector
    tracers: dict[str, str]
    added: tuple[str, ...]

    def changes(self) -> list[dict[str, object]]:
        """For each pair of tracers, the chi2 of the change in w (Wagoner et al., Table 2)."""
        after, table = self.after, []
        added = [after.covariances[key].matrix for key in self.added]
        for pair in after.tracer_pairs:
            rows, names = after.rows(*pair), [after.tracers[index].name for index in pair]
            change = (after.w - self.before.w)[rows]
            row: dict[str, object] = {
                "tracers": after.pair_name(*pair),
                "new_tracers": " x ".join(dict.fromkeys(self.tracers[name] for name in names)),
                "points": rows.size,
                "chi2_added": _chi2(change, rows, np.sum(added, axis=0) if added else None),
                "chi2_total": _chi2(change, rows, after.covariance),
            }
            table.append(row)
        return table


def _chi2(change: Floats, rows: Ints, covariance: Floats | None) -> float | None:
    """None if there is no covariance, or if it is singular, as that of a few maps is."""
    if covariance is None:
        return None
    block = covariance[np.ix_(rows, rows)]
    if np.linalg.matrix_rank(block, hermitian=True) < rows.size:
        return None
    return float(change @ np.linalg.solve(block, change))


def update_file(
    source: str | Path,
    vector: DataVector,
    out: str | Path,
    *,
    tracers: Sequence[str] | None = None,
    theta_unit: str | None = None,
    blind: bool = False,
) -> Update:
    """Copy a SACC or two-point file, with its w(theta) taken from `vector`.

    The vector's terms "stat" and "sys" are added to that block of the covariance. `tracers` holds
    the file's name for each of the vector's tracers. `theta_unit` is that of a file that has none.
    `blind` marks the copy as the data of a blind analysis.
    """
    source, out = Path(source), Path(out)
    check_distinct(out, [source])
    points = exchange.read_points(source, theta_unit)
    old_format, format = _formats(source, out)
    exchange.check_writable(out, format, points.contents)
    if terms := [key for key in WEIGHTS_TERMS if key in recorded_terms(points)]:
        raise InputError(
            f"{source} already has the weights' uncertainty ({' and '.join(terms)}) in its "
            "covariance, which would count twice. Update the original file."
        )
    update = _updated(restored_vector(points), vector, tracers, source)
    points = _with_update(points, update, blind)
    with atomic_file(out) as draft:
        if format == "twopoint":
            from wtheta.io.twopoint import patch_twopoint

            patch_twopoint(draft, source, points)
        else:
            from wtheta.io.saccfile import patch_sacc

            hdf5, to_hdf5 = (each == "sacc-hdf5" for each in (old_format, format))
            patch_sacc(draft, source, points, hdf5=hdf5, to_hdf5=to_hdf5, theta_unit=theta_unit)
    return update


def _formats(source: Path, out: Path) -> tuple[str, str]:
    """The formats of the file and of its copy. SACC may change between FITS and HDF5."""
    old, suffix = exchange.format_of(source), out.suffix.lower()
    if old == "twopoint":
        allowed = {".fits": old, ".fit": old}
    else:
        allowed = {".sacc": old, ".hdf5": "sacc-hdf5", ".h5": "sacc-hdf5"}
        allowed |= {".fits": "sacc", ".fit": "sacc"}
    if suffix not in allowed:
        raise InputError(
            f"{out}: the update keeps the format of {source}. End the name in "
            f"{' or '.join(allowed)}, and use wtheta convert for another format."
        )
    return old, allowed[suffix]


def _updated(
    before: DataVector, vector: DataVector, names: Sequence[str] | None, source: Path
) -> Update:
    if vector.window is not None:
        raise InputError(
            f"The new w(theta) is a harmonic estimate, whose window {source} cannot hold. "
            "Measure it with pair counts (no --lmax)."
        )
    order = _match_tracers(before.tracers, vector.tracers, names, source)
    try:
        new = vector.select(match_rows(before, vector, order))
    except InputError as error:
        raise InputError(
            f"{source} and the new w(theta) do not match: {error}. Measure every pair of tracers "
            "of the file, in the file's angular bins."
        ) from error
    new.check_pixels()
    if not np.isfinite(new.w).all():
        raise InputError(f"The new w(theta) is NaN in a bin that {source} uses. Cut it there.")
    terms = {key: new.covariances[key] for key in WEIGHTS_TERMS if key in new.covariances}
    if not terms:
        logger.warning("The new w(theta) has no C_stat or C_sys, so the covariance is unchanged.")
    elif before.covariance is None:
        raise InputError(f"{source} has no covariance to add C_stat and C_sys to. Give it one.")
    after = replace(before, w=new.w, covariances={**before.covariances, **terms})
    pairs = zip(before.tracers, order, strict=True)
    return Update(before, after, {t.name: vector.tracers[i].name for t, i in pairs}, tuple(terms))


def _match_tracers(
    theirs: Sequence[Tracer], ours: Sequence[Tracer], given: Sequence[str] | None, source: Path
) -> list[int]:
    """For each of the file's tracers, ours: by name, else by mean redshift, else in order."""
    names, wanted = list(given or (each.name for each in ours)), [each.name for each in theirs]
    ask = f"Give the file's name for each of the {len(ours)} new redshift bins (--tracers)."
    their_z, our_z = (np.array([t.nz.mean for t in each if t.nz]) for each in (theirs, ours))
    if len(set(names)) == len(names) == len(ours) and set(wanted) <= set(names):
        order = [names.index(name) for name in wanted]
    elif given or len(theirs) > len(ours):
        raise InputError(
            f"{source} has w(theta) for {', '.join(wanted)}, but the new vector has "
            f"{', '.join(names)}. {ask if given else 'Measure every one.'}"
        )
    elif (their_z.size, our_z.size) == (len(theirs), len(ours)):
        order = np.abs(their_z[:, None] - our_z).argmin(axis=1).tolist()
    elif len(theirs) == len(ours) and not (their_z.size and np.any(np.diff(their_z) < 0)):
        order = list(range(len(ours)))
    else:
        raise InputError(f"It is unclear which new bins are {', '.join(wanted)} of {source}. {ask}")
    for index, old in zip(order, theirs, strict=True):
        new = ours[index]
        shift = abs(old.nz.mean - new.nz.mean) / effective_width(old.nz) if old.nz and new.nz else 0
        if shift > _MOST_SHIFT or order.count(index) > 1:
            means = [f" (mean z {each.nz.mean:.3f})" if each.nz else "" for each in (old, new)]
            raise InputError(
                f"{source}: {old.name}{means[0]} is not the same sample as the new {new.name}"
                f"{means[1]}, or not the only one like it. Check the n(z), or use --tracers."
            )
    return order


def _with_update(points: Points, update: Update, blind: bool) -> Points:
    rows = np.flatnonzero(points.kinds == "wtheta")
    values, covariance = points.values.copy(), points.covariance
    values[rows] = update.after.w
    if covariance is not None:
        covariance = covariance.copy()
        for key in update.added:
            covariance[np.ix_(rows, rows)] += update.after.covariances[key].matrix
    record = dict(points.record or {}) | describe_vector(update.after)
    if blind:
        record["extra"] = {"blind": True}
    return replace(points, values=values, covariance=covariance, record=record)
