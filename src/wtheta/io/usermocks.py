"""Finding and reading mocks that users bring: a folder of catalogs, or of measured vectors."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.io.covariance import rows_in
from wtheta.io.source import Source, matching_files, natural_key, parse_source, reading
from wtheta.io.vectors_load import load_data_vector
from wtheta.survey import DataVector

_BIN = re.compile(r"(?:bin|(?<![a-z])z)[_-]?(\d+)", re.IGNORECASE)
_SAMPLED_BYTES = 2**20


def find_mocks(place: str) -> list[list[Source]]:
    """The files of each mock in a folder or a pattern, in the order of the numbers in their names.

    A mock's files differ only in the number after "bin" or "z". Keys such as ",frame=galactic"
    apply to every file.
    """
    given = parse_source(place)
    pattern = given.path / "*" if given.path.is_dir() else given.path
    paths = [pattern] if pattern.is_file() else matching_files(pattern)
    if not paths:
        raise InputError(f"There are no files in {given.path}. Give a folder, or a quoted pattern.")
    groups: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in paths:
        matches = list(_BIN.finditer(path.name))
        key, number = path.name, 0
        if matches:
            start, stop = matches[-1].span(1)
            key, number = path.name[:start] + path.name[stop:], int(matches[-1][1])
        groups[str(path.parent / key)][number] = path
    keys = sorted(groups, key=natural_key)
    for key in keys:
        if sorted(groups[key]) != sorted(groups[keys[0]]):
            first, odd = (min(groups[each].values()) for each in (keys[0], key))
            raise InputError(
                f"The mock of {odd} has the redshift bins {sorted(groups[key])}, but that of "
                f"{first} has {sorted(groups[keys[0]])}. Complete it, or choose with a pattern."
            )
    return [[replace(given, path=path) for _, path in sorted(groups[key].items())] for key in keys]


def identify(sources: Sequence[Source]) -> str:
    """The files' names, and a checksum of their keys, their sizes and a megabyte from each end."""
    checksum = hashlib.sha256()
    for source in sources:
        with reading(source.path), source.path.open("rb") as file:
            size = source.path.stat().st_size
            checksum.update(repr((size, dict(source.options))).encode() + file.read(_SAMPLED_BYTES))
            file.seek(max(size - _SAMPLED_BYTES, 0))
            checksum.update(file.read())
    return f"{', '.join(source.path.name for source in sources)} ({checksum.hexdigest()[:16]})"


def read_mock_vector(
    sources: Sequence[Source], layout: DataVector, theta_unit: str | None
) -> Floats:
    """One mock's w(theta) at the rows of `layout`, from files of any format and row order."""
    vector = load_data_vector([source.path for source in sources], theta_unit=theta_unit)
    try:
        return vector.w[rows_in(layout, vector, f"The mock of {sources[0].path}")]
    except InputError as error:
        raise InputError(
            f"{error} Set [[tracers]] and the bins of [measure] to those of the mocks."
        ) from error
