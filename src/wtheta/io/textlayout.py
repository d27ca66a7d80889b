"""How a text table is laid out: its separator, its header and where its data start."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

# None stands for runs of spaces and tabs. Commas come late, since they can be decimal marks.
_SEPARATORS = (";", "\t", "|", ",", None)
_NUMBER = re.compile(r"[+\-\u2212]?((\d+[.,]?\d*|\.\d+)([ed][+-]?\d+)?|nan|inf(inity)?)", re.I)
_NAME_AND_UNIT = re.compile(r"(.+?)\s*[\[(](.*)[\])]")
_ANGLE_UNIT = re.compile(r"[\[(]?(deg(ree)?s?|rad(ian)?s?|arcmin|arcsec|h|hours?)[\])]?", re.I)
INTEGER = re.compile(r"[+-]?\d{1,19}")


@dataclass(frozen=True)
class Layout:
    """`start` counts the lines before the data, and `sample` holds the first rows' fields.

    `names` is empty if no line before the data has a name for each column.
    """

    separator: str | None
    width: int
    start: int
    sample: Sequence[Sequence[str]]
    names: Sequence[str]
    units: Sequence[str]

    def entries(self, column: int) -> list[str]:
        """A column's entries in the sample, without the empty ones."""
        return [row[column] for row in self.sample if column < len(row) and row[column]]


def is_number(field: str) -> bool:
    """Whether a field is meant as a number, even if in a spelling that is refused later."""
    return _NUMBER.fullmatch(field) is not None


def is_row(line: str) -> bool:
    """Whether a line is neither a comment nor blank. A spreadsheet's blank row has separators."""
    return line.lstrip(' \t\r\n,;|"\xa0\x1a')[:1] not in ("", "#") or line.lstrip()[:2] in (
        ",#",
        ";#",
    )


def split(line: str, separator: str | None) -> list[str]:
    """A line's fields, without quotes, padding or a comment at its end."""
    line = (
        re.sub(r'\s#[^"]*$', "", line) if separator is None else re.sub(r" #[^\",;\t]*$", "", line)
    )
    if separator is None:
        return [field.strip('"') for field in re.findall(r'"[^"]*"|\S+', line)]
    fields = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
    return [field.strip() for field in fields]


def layouts(lines: Sequence[str], expected: Collection[str] = ()) -> Iterator[Layout]:
    """Each way to read a file's first lines as a table with numbers in it, likeliest first."""
    for separator in _SEPARATORS:
        rows = {i: split(line, separator) for i, line in enumerate(lines) if is_row(line)}
        numeric = [row for row in rows.values() if any(map(is_number, row))]
        if not numeric:
            continue
        width = Counter(map(len, reversed(numeric))).most_common(1)[0][0]
        if separator and (width == 1 or 2 * len(numeric) < len(rows) - 10):
            continue
        typical = next(row for row in reversed(numeric) if len(row) == width)
        start = next(i for i, row in rows.items() if _is_data(row, typical))
        sample = [row for i, row in rows.items() if i >= start]
        names, units = _header(lines[:start], separator, typical, expected)
        yield Layout(separator, width, start, sample, names, units)


def _is_data(row: Sequence[str], typical: Sequence[str]) -> bool:
    """Tell data, even a damaged row of it, from a header or a title such as "Bin 1"."""
    numbers = [field for field in row if is_number(field)]
    if len(numbers) == len([field for field in row if field]):
        return True
    shared = sum(is_number(a) and is_number(b) for a, b in zip(row, typical, strict=False))
    wanted = sum(map(is_number, typical))
    if len(row) == len(typical) and shared == wanted:
        return True
    has_decimals = not all(map(INTEGER.fullmatch, numbers))
    near = len(row) == len(typical) or 2 * len(numbers) > len(row)
    return near and (has_decimals or is_number(row[0])) and 2 * len(numbers) >= min(wanted, 4)


def _header(
    lines: Sequence[str], separator: str | None, typical: Sequence[str], expected: Collection[str]
) -> tuple[list[str], list[str]]:
    """The names and units, from the line with the most expected names, or else the last."""
    fitting = [
        (is_row(line), fields) for line in lines if (fields := _labels(line, separator, typical))
    ]
    if not fitting:
        return [], []
    # A comment is the header only where no plain line can be.
    candidates = [fields for plain, fields in fitting if plain] or [fields for _, fields in fitting]
    parsed = [[_name_and_unit(field) for field in fields] for fields in candidates]
    scores = [sum(name.lower() in expected for name, _ in labels) for labels in parsed]
    best = max(range(len(scores)), key=lambda i: (scores[i], i))
    names, units = map(list, zip(*parsed[best], strict=True))
    every = [fields for _, fields in fitting]
    for below in every[every.index(candidates[best]) + 1 :][:1]:
        if sum(bool(_ANGLE_UNIT.fullmatch(field)) for field in below) >= 2:
            units = [unit or field for unit, field in zip(units, below, strict=True)]
    return names, units


def _labels(line: str, separator: str | None, typical: Sequence[str]) -> list[str] | None:
    """A line's fields, if it has one for each column. A comment may use another separator."""
    text = re.sub(r"^\s*#+ ?", "", line)
    if not re.search(r"[^\W\d]", text):
        return None
    for own in (separator, None) if is_row(line) else (separator, ",", None):
        fields = split(re.sub(r"(?<=\w) +(?=[\[(])", "", text) if own is None else text, own)
        if len(fields) != len(typical) and own is None:
            fields = split(text, own)
        if len(fields) == len(typical) - 1 and not typical[-1]:
            fields.append("")
        if len(fields) == len(typical) and not _is_data(fields, typical):
            return fields
    return None


def _name_and_unit(label: str) -> tuple[str, str]:
    match = _NAME_AND_UNIT.fullmatch(label)
    return (match[1], match[2]) if match else (label, "")
