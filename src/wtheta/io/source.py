"""A file with its options, written ``PATH[:COLUMN][,key=value...]``."""

import difflib
import glob
import logging
import os.path
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wtheta.errors import InputError

logger = logging.getLogger(__name__)

MAP_KEYS = ("frame", "ordering", "nside", "pixel", "table", "check")
POLYGON_KEYS = ("frame", "nside", "edges", "lon", "lat", "unit", "table")
CATALOG_KEYS = ("lon", "lat", "frame", "unit", "z", "zerr", "bin", "label", "table")
_KEYS = MAP_KEYS + POLYGON_KEYS + CATALOG_KEYS
_CHOICES = {
    "frame": ("equatorial", "galactic"),
    "ordering": ("ring", "nest"),
    "unit": ("deg", "rad"),
    "edges": ("great", "straight"),
    "check": ("yes", "no"),
}


@dataclass(frozen=True)
class Source:
    """A path, the column that was named if any, and the keys that were given."""

    path: Path
    column: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """``PATH[:COLUMN]`` and the keys that choose rows, for messages."""
        return self._spelled([key for key in self.options if key in ("bin", "label")])

    def __str__(self) -> str:
        return self._spelled(self.options)

    def _spelled(self, keys: Collection[str]) -> str:
        start = f"{self.path}:{self.column}" if self.column else str(self.path)
        return start + "".join(f",{key}={self.options[key]}" for key in keys)

    def setting(self, key: str, stated: str | None) -> str | None:
        """The user's value of a key, or else the one that the file states."""
        given = self.options.get(key)
        if given and stated and given != stated:
            logger.warning(
                "%s states %s=%s. Using %s=%s as given.", self.path, key, stated, key, given
            )
        return given or stated


SourceLike = str | Path | Source


def parse_source(source: SourceLike, keys: Collection[str] = _KEYS) -> Source:
    """Split a source into its parts. The longest start that names files is the path."""
    text = os.path.expanduser(str(source))  # noqa: PTH111 (Path would tidy the column too)
    cut = _end_of_path(text)
    column, *items = text[cut:].split(",")
    options: dict[str, str] = {}
    for item in filter(str.strip, items):
        key, _, value = (part.strip() for part in item.partition("="))
        key = key.lower()
        if key not in keys:
            owner = next((name for name, values in _CHOICES.items() if key in values), None)
            hint = f" Did you mean {owner}={key}?" if owner in keys else suggestion(key, keys)
            listed = ", ".join(dict.fromkeys(keys))
            raise InputError(f"{text}: {key!r} is not a key here.{hint} The keys are {listed}.")
        if key in options:
            raise InputError(f"{text}: {key} is given twice. Give it once.")
        options[key] = _checked(text, key, value)
    return Source(Path(text[:cut]), column[1:].strip() or None, options)


def resolve_source(text: str, folder: str | Path) -> str:
    """The same source, with a relative path taken from `folder`."""
    return os.path.join(folder, os.path.expanduser(text))  # noqa: PTH111, PTH118


def is_pattern(path: Path) -> bool:
    """Whether a path has wildcards past the part of it that exists as typed."""
    return any(mark in _split_pattern(path)[1] for mark in "*?[")


def matching_files(pattern: Path) -> list[Path]:
    """The files that match, in the order of their names and of the numbers in them."""
    root, rest = _split_pattern(pattern)
    names = glob.glob(rest, root_dir=root, recursive=True)  # noqa: PTH207 (no hidden files)
    return [root / name for name in sorted(names, key=natural_key) if (root / name).is_file()]


def natural_key(name: str) -> list[str]:
    """Sorts "bin9" before "bin10"."""
    return [
        *(part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)),
        name,
    ]


def suggestion(word: str, choices: Collection[str]) -> str:
    """A sentence, with a space before it, that names the nearest choice. Empty if none is near."""
    spelled = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), spelled, n=1)
    return f" Did you mean {spelled[nearest[0]]}?" if nearest else ""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a failure to read `path` as bad input."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"Cannot read {path}: {cause}. Give a whole, readable file.") from error


def _end_of_path(text: str) -> int:
    cuts = [match.start() for match in re.finditer("[:,]", text)]
    for cut in [len(text), *reversed(cuts)]:
        if os.path.isfile(text[:cut]):  # noqa: PTH113 (Path.is_file can raise)
            return cut
    # Otherwise it ends at the first mark past the folders that exist, and outside [wildcards].
    ends = [match.end() for match in re.finditer(r"[/\\]", text)]
    start = max((end for end in ends if os.path.isdir(text[:end])), default=0)  # noqa: PTH112
    marks = re.compile(r"\[[^\]]*\]|([:,])").finditer(text, start)
    return next((mark.start() for mark in marks if mark[1]), len(text))


def _split_pattern(path: Path) -> tuple[Path, str]:
    """The longest start that exists as typed, and the rest."""
    root = next((each for each in (path, *path.parents) if os.path.exists(each)), path)  # noqa: PTH110
    return root, str(path.relative_to(root))


def _checked(text: str, key: str, value: str) -> str:
    if key in _CHOICES:
        value = value.lower().replace("nested", "nest")
        if value not in _CHOICES[key]:
            remedy = " or ".join(f"{key}={choice}" for choice in _CHOICES[key])
            raise InputError(f"{text}: {key} is {value!r}. Write {remedy}.")
    elif key == "nside" and not value.isdecimal():
        raise InputError(f"{text}: nside is {value!r}. Write a power of two, such as nside=4096.")
    elif not value:
        raise InputError(f"{text}: {key} has no value. Write {key}=NAME.")
    return value
