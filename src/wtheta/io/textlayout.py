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
_COMMENT_OR_BLANK = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]+[!?])|[\s,;|"\x1a]*$')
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
    """Whether a line is neither a comment nor blank.

    A spreadsheet's blank row has separators, and its errors, such as #N/A, are not comments.
    """
    return _COMMENT_OR_BLANK.match(line) is None


def split(line: str, separator: str | None) -> list[str]:
    """A line's fields, without quotes, padding or a comment at its end."""
    if separator is None:
        fields = re.findall(r'"[^"]*"|\S+', re.sub(r'\s#[^"]*$', "", line))
        return [field.strip('"') for field in fields]
    if '"' in line and separator in line:
        fields = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True))
    else:
        fields = re.sub(r" #[^,;|\t]*$", "", line).split(separator)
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
        names, units, end = _header(lines[:start], separator, typical, expected)
        if any(name.lower() in expected for name in names):
            # Below a sure header, all but a rule is data, however damaged.
            start = next(i for i in rows if i >= end and re.search(r"[^\s,;|=+-]", lines[i]))
        sample = [row for i, row in rows.items() if i >= start]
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
) -> tuple[list[str], list[str], int]:
    """The names, the units, and the number of lines up to their end.

    The line with the most expected names wins, then a plain line over a comment, then the later.
    """
    fitting = {i: row for i, line in enumerate(lines) if (row := _labels(line, separator, typical))}
    if not fitting:
        return [], [], 0
    # Comments above a plain line that fits are prose.
    first = next((i for i in fitting if is_row(lines[i])), 0)

    def rank(i: int) -> tuple[int, bool, int]:
        known = sum(_name_and_unit(label)[0].lower() in expected for label in fitting[i])
        return known, is_row(lines[i]), i

    best = max((i for i in fitting if i >= first), key=rank)
    names, units = map(list, zip(*map(_name_and_unit, fitting[best]), strict=True))
    below = fitting.get(best + 1, [])
    if any(map(_ANGLE_UNIT.fullmatch, below)):
        return names, [unit or label for unit, label in zip(units, below, strict=True)], best + 2
    return names, units, best + 1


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
