"""The tables of a run's report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from wtheta.report import weights_tables as weights
from wtheta.report.bao_text import robustness_table
from wtheta.report.content import ReportContent
from wtheta.report.correlation import budget_rows
from wtheta.report.text import format_cell
from wtheta.sphere.pixels import ARCMIN2_PER_SR

_SYMBOLS = {
    "chi2": "χ²",
    "arcmin2": "arcmin²",
    "deg2": "deg²",
    "alpha": "\N{GREEK SMALL LETTER ALPHA}",
    "/sigma": " / \N{GREEK SMALL LETTER SIGMA}",
}
_TRACER_COLUMNS = {
    "tracer": ("redshift bin", ""),
    "density": ("effective galaxies per arcmin2", ".4g"),
    "z": ("mean z", ".4f"),
}


@dataclass(frozen=True)
class Table:
    """Cells as text. `is_number` says of each column whether it holds numbers."""

    headings: Sequence[str]
    is_number: Sequence[bool]
    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]], columns: Mapping[str, tuple[str, str]]) -> Self:
        """From the arguments of `text_table`."""
        return cls(
            [_with_symbols(heading) for heading, _ in columns.values()],
            [bool(spec) for _, spec in columns.values()],
            [[format_cell(row[key], spec) for key, (_, spec) in columns.items()] for row in rows],
        )


def report_tables(content: ReportContent) -> dict[str, Table | list[Table]]:
    """Those that apply, by the names that the page's template uses."""
    vector, models, provenance = content.vector, content.weights, content.provenance
    tables: dict[str, Table | list[Table]] = {
        "samples": _samples(content),
        "maps": [_maps(each) for each in models],
        "versions": _pairs(provenance["versions"], "package", "version"),
        "settings": _pairs(dict(_flattened(provenance["settings"])), "setting", "value"),
        "inputs": _pairs(provenance["inputs"], "file", "SHA-256"),
    }
    if content.comparisons:
        rows = [asdict(each) for each in content.comparisons]
        tables["comparisons"] = Table.of(rows, weights.COMPARISON_COLUMNS)
    if models and vector.survey_terms:
        rows = budget_rows(vector, content.measured)
        columns = {key: (key, ".2f") for key in rows[0]} | {"tracer": ("redshift bin", "")}
        tables["budget"] = Table.of(rows, columns)
    if content.robustness:
        tables["robustness"] = Table.of(*robustness_table(content.robustness))
    return tables


def _samples(content: ReportContent) -> Table:
    if content.weights:
        rows = weights.sample_rows(content.vector, content.weights)
        return Table.of(rows, weights.SAMPLE_COLUMNS)
    rows = [
        {
            "tracer": each.name,
            "density": each.density_per_sr and each.density_per_sr / ARCMIN2_PER_SR,
            "z": each.nz and each.nz.mean,
        }
        for each in content.vector.tracers
    ]
    return Table.of(rows, _TRACER_COLUMNS)


def _maps(model: weights.Model) -> Table:
    named = zip(weights.map_rows(model), weights.short_names(model), strict=True)
    columns = weights.MAP_COLUMNS | weights.TREND_COLUMNS
    columns["note"] = columns.pop("note")
    return Table.of([row | {"map": name} for row, name in named], columns)


def _pairs(values: Mapping[str, object], key: str, value: str) -> Table:
    return Table([key, value], [False, False], [[name, str(each)] for name, each in values.items()])


def _flattened(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    """Each setting that has a value, under its dotted name."""
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _flattened(each, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and any(isinstance(each, Mapping | str) for each in value):
        for index, each in enumerate(value):
            yield from _flattened(each, f"{key}[{index}]")
    elif value is not None and value != []:
        yield key, str(value).lower() if isinstance(value, bool) else value


def _with_symbols(heading: str) -> str:
    for word, symbol in _SYMBOLS.items():
        heading = heading.replace(word, symbol)
    return heading
