"""The files behind a source: one, those of a pattern, or those that an index lists."""

from pathlib import Path

from wtheta.errors import InputError
from wtheta.io.formats import open_table
from wtheta.io.source import Source, SourceLike, is_pattern, matching_files, parse_source

_REDMAPPER_INDEX = ("master_table.fit", "master_table.fits")


def source_files(source: SourceLike) -> list[Path]:
    """Every file that reading a source opens. A plain path is returned even if it is missing."""
    parsed = parse_source(source)
    files = data_files(parsed)
    return [parsed.path, *files] if _is_index(parsed.path) else files


def data_files(source: Source) -> list[Path]:
    """The files that hold a source's rows, in the order of reading."""
    path = source.path
    if _is_index(path):
        return _listed(path)
    if not is_pattern(path):
        return [path]
    if not (files := matching_files(path)):
        raise InputError(f"No file matches {path}. Check the pattern.")
    return [file for file in files if not _is_index(file)] or files


def _is_index(path: Path) -> bool:
    return path.name.endswith(_REDMAPPER_INDEX) and not is_pattern(path)


def _listed(index: Path) -> list[Path]:
    with open_table(index) as table:
        blocks = table.blocks([table.index("FILENAMES")])
        return [index.parent / str(name) for (names,) in blocks for name in names.ravel()]
