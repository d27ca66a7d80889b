"""Many realisations of a survey, ours or the user's, measured into one folder."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wtheta import progress
from wtheta.arrays import Floats
from wtheta.covariance import with_mask
from wtheta.errors import InputError
from wtheta.io.catalogs import read_catalog, write_catalog
from wtheta.io.mockfolder import CATALOGS, THEORY, MockFolder
from wtheta.io.source import Source
from wtheta.io.usermocks import find_mocks, identify, read_mock_vector
from wtheta.io.vectors import write_data_vector
from wtheta.limits import check_mock_count
from wtheta.measure import measure
from wtheta.measure.samples import coverage_of
from wtheta.mocks import MockSurvey
from wtheta.pipeline.config import Config, as_config
from wtheta.pipeline.executors import Job, LocalWorkers, Workers
from wtheta.pipeline.inputs import read_coverage, read_layout
from wtheta.pipeline.simulation import read_recipe
from wtheta.survey import AngularBins, Catalog, DataVector, Footprint
from wtheta.threads import thread_count

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`mean` has the mean w(theta) of `n` mocks and their covariance. `made` of them were new."""

    n: int
    made: int
    mean: DataVector
    facts: Mapping[str, object]

    def summary(self) -> dict[str, object]:
        covariance = self.mean.covariance
        return {
            "n": self.n,
            "made": self.made,
            "mean": self.mean.w,
            "sigma": None if covariance is None else np.sqrt(np.diag(covariance)),
            "theta_deg": self.mean.theta_deg,
            "tracer_pairs": self.mean.tracer_pairs,
            **self.facts,
        }


def run_mocks(
    config: Config | str | Path,
    n: int,
    out: str | Path,
    *,
    workers: Workers | None = None,
    contaminated: bool = False,
    keep_catalogs: bool = False,
) -> Ensemble:
    """Generate and measure realisations 0 to n - 1, or those of them that `out` lacks.

    `contaminated` applies the configuration's slopes, to the same density fields as a clean set of
    the same seed has. `keep_catalogs` also writes the galaxies, and counts their pairs.
    """
    check_mock_count(n)
    recipe = read_recipe(as_config(config), contaminated=contaminated)
    if keep_catalogs:
        recipe = replace(recipe, options=recipe.options | {"route": "points"})
    folder = MockFolder(out, recipe.settings() | {"keep_catalogs": keep_catalogs})
    with progress.task("Preparing the mocks"):
        mocks = recipe.build()
        facts = {
            "route": mocks.route,
            "nside": mocks.fields.cells.nside,
            "faithful_above_deg": mocks.faithful_above_deg,
        }
    if mocks.faithful_above_deg > mocks.bins.edges_deg[0]:
        logger.warning(
            "At nside %d, these mocks are not faithful below %.3g arcmin. Raise nside in [mocks] "
            "to go further.",
            *(facts["nside"], 60 * mocks.faithful_above_deg),
        )
    folder.begin()
    write_data_vector(folder.path / THEORY, mocks.theory)
    job = _WithCatalogs(mocks, folder.path.resolve() / CATALOGS) if keep_catalogs else mocks.w
    return _fill(folder, job, [None] * n, workers, mocks.theory, facts)


def measure_mocks(
    config: Config | str | Path,
    n: int,
    out: str | Path,
    place: str,
    *,
    workers: Workers | None = None,
) -> Ensemble:
    """Measure the first n of the user's mock catalogs, in a folder or matching a pattern."""
    config = as_config(config)
    layout, files = read_layout(config), _first(place, n)
    if len(files[0]) != len(layout.tracers):
        raise InputError(
            f"Each mock in {place} has {len(files[0])} file(s), for {len(layout.tracers)} "
            "[[tracers]]. Give one catalog for each, named alike but for bin0, bin1, ..."
        )
    coverage, bins = read_coverage(config), AngularBins.parse(config.measure.bins)
    job = _UserCatalogs(files, coverage, bins, config)
    settings = {"mask": coverage_of(coverage).digest, "weight": config.mocks.weight}
    folder, layout = MockFolder(out, _rows(layout) | settings), with_mask(layout, coverage)
    return _fill(folder, job, [identify(each) for each in files], workers, layout, {})


def import_mocks(
    config: Config | str | Path,
    n: int,
    out: str | Path,
    place: str,
    *,
    theta_unit: str | None = None,
) -> Ensemble:
    """Take the first n of the user's measured vectors, in a folder or matching a pattern."""
    layout, files = read_layout(as_config(config)), _first(place, n)
    folder = MockFolder(out, _rows(layout))
    vectors = [read_mock_vector(each, layout, theta_unit) for each in files]
    sources = [identify(each) for each in files]
    return _fill(folder, vectors.__getitem__, sources, LocalWorkers(1), layout, {})


def _fill(
    folder: MockFolder,
    job: Job,
    sources: Sequence[str | None],
    workers: Workers | None,
    layout: DataVector,
    facts: Mapping[str, object],
) -> Ensemble:
    made = fill_folder(folder, lambda: job, sources, workers)
    return Ensemble(len(sources), made, folder.summarise(layout, len(sources), facts), facts)


def fill_folder(
    folder: MockFolder,
    make_job: Callable[[], Job],
    sources: Sequence[str | None],
    workers: Workers | None,
) -> int:
    """Make the realisations that the folder lacks, one for each source, and return their number."""
    missing = [number for number, source in enumerate(sources) if not folder.has(number, source)]
    if missing:
        job, workers = make_job(), workers or LocalWorkers(thread_count())
        with progress.task("Mocks", len(missing)) as advance:
            for number, w in workers.map(job, missing):
                folder.begin()
                folder.store(number, w, sources[number])
                advance(1)
    return len(missing)


def _first(place: str, n: int) -> list[list[Source]]:
    check_mock_count(n)
    files = find_mocks(place)
    if len(files) < n:
        raise InputError(f"{place} holds {len(files)} mock(s), not {n}. Lower -n.")
    return files[:n]


def _rows(layout: DataVector) -> dict[str, object]:
    assert layout.edges_deg is not None
    return {"bins": np.round(np.unique(layout.edges_deg), 10), "tracers": layout.tracer_pairs}


@dataclass(frozen=True, eq=False)
class _WithCatalogs:
    mocks: MockSurvey
    folder: Path

    def __call__(self, number: int) -> Floats:
        catalogs = self.mocks.catalogs(number)
        for index, catalog in enumerate(catalogs):
            write_catalog(self.folder / f"mock{number:06d}_bin{index}.fits", catalog)
        return self.mocks.measure(catalogs)


@dataclass(frozen=True, eq=False)
class _UserCatalogs:
    files: Sequence[Sequence[Source]]
    coverage: Footprint | Catalog
    bins: AngularBins
    config: Config

    def __call__(self, number: int) -> Floats:
        config = self.config
        catalogs = [read_catalog(each, weight=config.mocks.weight) for each in self.files[number]]
        return measure(
            catalogs,
            self.coverage,
            self.bins,
            cross=config.measure.cross,
            min_overlap=config.survey.min_overlap,
        ).w
