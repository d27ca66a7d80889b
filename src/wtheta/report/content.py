"""What the report of a run shows, and the figures that apply to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

from wtheta.bao import BaoFit, Robustness
from wtheta.debias import Comparison
from wtheta.report.correlation import auto_pairs, budget_figure, correlation_figure
from wtheta.report.sky import density_figure, footprint_figure, weights_figure
from wtheta.report.weights import has_stacked_nz, redshift_figure, slopes_figure, trends_figure
from wtheta.report.weights_tables import Model
from wtheta.survey import Catalog, DataVector, Footprint, SkyMap

_MOST_PANELS, _MOST_TRENDS, _MOST_CROSS_PAIRS = 6, 5, 28


@dataclass(frozen=True, eq=False, kw_only=True)
class ReportContent:
    """A run's results, named as in `RunResult`, and its maps.

    coverage: the mask or the randoms. kept: the mask after the weights' cut.
    density_maps, weight_maps: by the tracers' names.
    provenance: the "versions", the "settings" and the checksums of the "inputs".
    """

    vector: DataVector
    coverage: Footprint | Catalog
    density_maps: Mapping[str, SkyMap]
    provenance: Mapping[str, Any]
    measured: Mapping[str, DataVector] = field(default_factory=dict)
    weights: Sequence[Model] = ()
    weight_maps: Mapping[str, SkyMap] = field(default_factory=dict)
    kept: Footprint | None = None
    comparisons: Sequence[Comparison] = ()
    bao: BaoFit | None = None
    robustness: Robustness | None = None

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """All but the BAO fit's, each with its kind. A kind with many panels comes in parts."""
        vector, measured, models = self.vector, self.measured, self.weights
        yield "footprint", footprint_figure(self.coverage, self.kept)
        for maps in _parts(list(self.density_maps.items())):
            yield "density", density_figure(dict(maps))
        if has_stacked_nz(models) or any(tracer.nz for tracer in vector.tracers):
            yield "redshifts", redshift_figure(vector, models)
        for maps in _parts(list(self.weight_maps.items())):
            yield "weights", weights_figure(dict(maps))
        if models:
            yield "slopes", slopes_figure(vector, models)
            for indices in _parts(range(len(models[0]["maps"])), _MOST_TRENDS):
                yield "trends", trends_figure(vector, models, indices)
        for pairs in _parts(auto_pairs(vector)):
            yield "wtheta", correlation_figure(vector, measured, self.bao, pairs=pairs)
            if vector.covariances:
                yield "error-budget", budget_figure(vector, measured, pairs=pairs)
        for pairs in _parts(self.cross_pairs):
            yield "wtheta-cross", correlation_figure(vector, measured, self.bao, pairs=pairs)

    @property
    def cross_pairs(self) -> list[tuple[int, int]]:
        """Those that are drawn: all, or of many only the neighbouring bins'."""
        pairs = [(a, b) for a, b in self.vector.tracer_pairs if a != b]
        return pairs if len(pairs) <= _MOST_CROSS_PAIRS else [p for p in pairs if p[1] == p[0] + 1]


def _parts[Item](items: Sequence[Item], most: int = _MOST_PANELS) -> list[Sequence[Item]]:
    """The fewest runs of up to `most` items, of nearly equal length."""
    count = -(-len(items) // most)
    return [items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count)]
