"""What a configuration's inputs hold, all that would stop its run, and what the run would cost."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from wtheta import progress
from wtheta.errors import InputError
from wtheta.io.fileset import source_files
from wtheta.io.source import parse_source, reading
from wtheta.measure.coverage import Coverage
from wtheta.measure.patches import Patches
from wtheta.measure.samples import coverage_of, from_count_maps
from wtheta.pipeline.check_maps import MapCheck
from wtheta.pipeline.checkup import AreaFacts, Checkup, TracerFacts
from wtheta.pipeline.config import Config, as_config
from wtheta.pipeline.cost import Fitting, Workload, estimate_cost
from wtheta.pipeline.faults import ConfigError
from wtheta.pipeline.findings import Findings
from wtheta.pipeline.folder import RunFolder
from wtheta.pipeline.inputs import (
    Galaxies,
    input_sources,
    read_coverage,
    read_layout,
    read_tracers,
    stacked_nz,
    tracer_name,
)
from wtheta.pipeline.preflight import Inputs, check_unblinding
from wtheta.pipeline.run import OUTPUTS
from wtheta.pipeline.simulation import read_recipe
from wtheta.sphere.pixels import ARCMIN2_PER_SR, DEG2_PER_SR
from wtheta.survey import Catalog, CountMap, Footprint, RedshiftDistribution
from wtheta.survey.missing import MAX_MISSING
from wtheta.survey.overlap import match_frames
from wtheta.weights.census import take_census
from wtheta.weights.density import align


def check_config(config: Config | str | Path, out: str | Path | None = None) -> Checkup:
    """Read every input and try it as a run would, with no long step. Nothing is written.

    `out` is a run folder to check as well. The inputs are read only if the text has no fault.
    """
    try:
        config = as_config(config)
    except ConfigError as error:
        return Checkup(error.faults)
    findings = Findings()
    with findings.listening(), progress.task("Checking the inputs"):
        return _Check(config, findings).run(out)


class _Check:
    """`_mask` has its frame settled, and loses the area that counts lack, as the galaxies come."""

    def __init__(self, config: Config, findings: Findings) -> None:
        self._config, self._findings, self._step = config, findings, findings.step
        self._inputs = Inputs(config)
        self._mask: Footprint | None = None
        self._coverage: Coverage | None = None
        self._nzs: Sequence[RedshiftDistribution | None] = [None] * len(config.tracers)
        self._samples: list[Galaxies | float] = []
        self._tracers: list[TracerFacts] = []

    def run(self, out: str | Path | None) -> Checkup:
        config, findings, files = self._config, self._findings, self._files()
        with self._step():
            if out is not None:
                check_unblinding(config, RunFolder(Path(out), OUTPUTS, lambda: files))
        with self._step():
            self._nzs = [tracer.nz for tracer in read_layout(config).tracers]
        with self._step():
            self._use(read_coverage(config) if self._inputs.is_simulated else self._inputs.coverage)
        area = _area_facts(self._coverage) if self._coverage else None
        if self._inputs.is_simulated:
            self._simulated()
        else:
            self._galaxies()
        maps = config.weights and MapCheck(config.weights, self._mask, findings)
        fitting = maps.fitting(self._samples) if maps and self._mask else None
        with self._step():
            if self._coverage and config.measure.jackknife:
                Patches.of(self._coverage, config.measure.jackknife)
        for check in self._inputs.checks():
            with self._step():
                check()
        cost = None if findings.problems else estimate_cost(config, self._workload(files, fitting))
        messages = list(findings.problems), list(findings.warnings)
        return Checkup(*messages, area, self._tracers, maps.facts if maps else (), cost)

    def _files(self) -> list[Path]:
        files: list[Path] = []
        for source in input_sources(self._config):
            with suppress(InputError):  # A bad key, which the source's own reader will name.
                parsed = parse_source(source)
                with self._step():
                    files += map(_existing, source_files(parsed))
        return list(dict.fromkeys(files))

    def _use(self, area: Footprint | Catalog) -> None:
        self._mask = area if isinstance(area, Footprint) else None
        self._coverage = coverage_of(area)

    def _simulated(self) -> None:
        """No mock is drawn, and no simulated map is made."""
        config = self._config
        with self._step():
            is_quick = not (config.weights and config.weights.simulated_maps)
            recipe = self._inputs.recipe if is_quick else read_recipe(config)
            for index, count in enumerate(recipe.counts):
                self._note(index, "simulated", round(count), round(count), None)
                self._samples.append(count)

    def _galaxies(self) -> None:
        tracers = self._config.tracers
        galaxies = self._findings.each(read_tracers, tracers)
        if len(galaxies) == len(tracers):
            self._inputs.galaxies = list(galaxies.values())
        for index, each in galaxies.items() if self._coverage else ():
            with self._step():
                self._samples.append(self._admit(index, each))
        with self._step():
            if self._mask and (maps := [x for x in self._samples if isinstance(x, CountMap)]):
                self._coverage = from_count_maps(maps, self._mask, min_overlap=0)[1]
        if tracers[0].compare_weight:
            others = [each.model_copy(update={"weight": each.compare_weight}) for each in tracers]
            self._findings.each(read_tracers, others)

    def _admit(self, index: int, galaxies: Galaxies) -> Galaxies:
        assert self._coverage is not None
        least, weights = self._config.survey.min_overlap, self._config.weights
        if self._mask:
            most = weights.max_missing if weights else MAX_MISSING
            galaxies, mask = align(galaxies, self._mask, min_overlap=least, max_missing=most)
            self._use(mask)
            census = take_census(galaxies, mask)
            self._note(index, galaxies.name, census.count, _total(galaxies), census.nz)
            return galaxies
        assert isinstance(galaxies, Catalog)
        galaxies, outline = match_frames(galaxies, self._coverage.outline)
        self._coverage.admit(galaxies, outline, least)
        total, nz = _total(galaxies), stacked_nz(galaxies, self._coverage.source)
        self._note(index, galaxies.name, total, total, nz)
        return galaxies

    def _note(
        self, index: int, source: str, count: int, total: int, own: RedshiftDistribution | None
    ) -> None:
        assert self._coverage is not None
        nz, name = self._nzs[index] or own, tracer_name(self._config, index)
        density = count / (self._coverage.area_sr * ARCMIN2_PER_SR)
        share, mean_z = count / max(total, 1), nz.mean if nz else None
        self._tracers.append(TracerFacts(name, source, count, share, density, mean_z))

    def _workload(self, files: Sequence[Path], fitting: Fitting | None) -> Workload:
        assert self._coverage is not None
        size = sum(file.stat().st_size for file in files)
        return Workload(self._coverage, [each.count for each in self._tracers], size, fitting)


def _existing(file: Path) -> Path:
    with reading(file):
        file.stat()
    return file


def _total(galaxies: Galaxies) -> int:
    if isinstance(galaxies, Catalog):
        return int(np.count_nonzero(galaxies.weights_or_ones))
    return round(float(galaxies.values.sum(dtype=np.float64)))


def _area_facts(coverage: Coverage) -> AreaFacts:
    source = coverage.source
    nside = source.nside if isinstance(source, Footprint) else None
    return AreaFacts(source.name, coverage.area_sr * DEG2_PER_SR, len(source), nside)
