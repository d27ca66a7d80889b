"""The long stages of a run. Each writes files, and says what those depend on."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from wtheta.arrays import Floats
from wtheta.bao import attach_gaussian_covariance
from wtheta.cache import checksum
from wtheta.debias import closed_form_correction
from wtheta.io.catalogs import read_catalogs
from wtheta.io.correction import read_correction, write_correction
from wtheta.io.jsontext import to_json
from wtheta.io.maps import read_counts, read_mask, write_map, write_mask
from wtheta.io.vectors import write_data_vector
from wtheta.io.weights import COUNTS, read_model, read_weights, write_weights
from wtheta.measure import measure
from wtheta.measure.density import density_map
from wtheta.pipeline.executors import Workers
from wtheta.pipeline.folder import RunFolder
from wtheta.pipeline.inputs import Galaxies, fingerprint, stacked_nz, with_stacked_nz
from wtheta.pipeline.preflight import Inputs
from wtheta.pipeline.simulation import recipe_for
from wtheta.pipeline.weighted_mocks import BinPlan, WeightedRecipe
from wtheta.pipeline.weights_stage import fit_bins, measure_options, measure_weighted
from wtheta.survey import AngularBins, Catalog, DataVector, Footprint
from wtheta.weights import density_trends

WEIGHTS, MASK, DENSITY, MOCKS = "weights", "mask.fits", "density", "calibration-mocks"
CLOSED_FORM, CALIBRATED = "correction.json", "correction-mocks.json"
MEASURED = {name: f"wtheta-{name}.json" for name in ("raw", "weighted", "compared")}
STAGE_OUTPUTS = (WEIGHTS, MASK, DENSITY, CLOSED_FORM, CALIBRATED, *MEASURED.values())


def bin_folder(folder: Path, index: int) -> Path:
    return folder / WEIGHTS / f"bin{index}"


class Stages:
    """Each property is the folder of a stage's files, which are made if they are not there."""

    def __init__(self, inputs: Inputs, folder: RunFolder, workers: Workers | None) -> None:
        self.inputs, self._config = inputs, inputs.config
        self._folder, self._workers = folder, workers

    @cached_property
    def weights(self) -> Path:
        settings, measure = self._config.weights, self._config.measure
        assert settings is not None
        depends_on = [
            self.inputs.galaxies_and_mask,
            [fingerprint(each) for each in settings.maps + settings.log_maps],
            settings.model_dump(exclude={"mocks"}),
            measure.model_dump(include={"bins", "cross"}),
            self._config.has_theory and self._theory_of(self.inputs.layout),
        ]
        return self._folder.stage("weights", depends_on, self._fit)

    def _theory_of(self, vector: DataVector) -> object:
        tracers = [[t.bias, t.nz and checksum(t.nz.z, t.nz.density)] for t in vector.tracers]
        return [self._config.model_dump(mode="json", include={"cosmology"}), tracers]

    def _fit(self, folder: Path) -> None:
        config, galaxies, mask = self._config, self.inputs.galaxies, self.inputs.coverage
        assert isinstance(mask, Footprint)
        fits = fit_bins(config, galaxies, mask)
        write_mask(folder / MASK, fits[0].footprint)
        weighted = [fit.weighted(each) for fit, each in zip(fits, galaxies, strict=True)]
        bins = AngularBins.parse(config.measure.bins)
        theory = None
        if config.cosmology and config.has_theory:
            theory = config.cosmology, with_stacked_nz(self.inputs.layout, galaxies, mask).tracers
        cross = config.measure.cross
        correction = closed_form_correction(fits, weighted, bins, cross=cross, theory=theory)
        write_correction(folder / CLOSED_FORM, correction)
        for index, trends in enumerate(density_trends(fits)):
            write_weights(bin_folder(folder, index), fits[index], galaxies[index], trends)

    @cached_property
    def measurement(self) -> Path:
        config = self._config
        depends_on = [
            self.inputs.galaxies_and_mask,
            config.measure.model_dump(),
            [each.compare_weight for each in config.tracers],
            config.weights and self.weights and self._folder.checksums("weights", ".fits"),
        ]
        return self._folder.stage("measurement", depends_on, self._measure)

    @property
    def _weights_key(self) -> object:
        return self.weights and self._folder.stages["weights"]["key"]

    def _measure(self, folder: Path) -> None:
        config, galaxies, mask = self._config, self.inputs.galaxies, self.inputs.coverage
        if config.weights:
            assert isinstance(mask, Footprint)
            masks = mask, replace(read_mask(self.weights / MASK), region=mask.region)
            weighted = [self._weighted(index, each) for index, each in enumerate(galaxies)]
            results = measure_weighted(config, galaxies, weighted, masks, self._compared())
            mask = masks[1]
        else:
            weighted = list(galaxies)
            results = {"raw": measure(galaxies, mask, **measure_options(config))}
        for name, result in results.items():
            tracers = [
                replace(tracer, nz=stacked_nz(each, mask))
                for tracer, each in zip(result.vector.tracers, weighted, strict=True)
            ]
            vector = replace(
                result.vector, tracers=tracers, resolved_power=self.inputs.resolved_power
            )
            write_data_vector(folder / MEASURED[name], vector, extra=result.summary())
        for index, each in enumerate(galaxies):
            write_map(folder / DENSITY / f"bin{index}.fits", density_map(each, mask))

    def _weighted(self, index: int, galaxies: Galaxies) -> Galaxies:
        folder = bin_folder(self.weights, index)
        if isinstance(galaxies, Catalog):
            return read_weights(folder).weighted_catalog(galaxies)
        return read_counts(folder / COUNTS)

    def _compared(self) -> list[Floats] | None:
        tracers = self._config.tracers
        if not tracers[0].compare_weight:
            return None
        columns = [each.compare_weight for each in tracers]
        catalogs = read_catalogs([str(each.catalog) for each in tracers], weight=columns)
        return [each.weights_or_ones for each in catalogs]

    def calibration(self, debiased: DataVector) -> Path:
        """`debiased` has the closed form's w(theta), and gives the mocks their tracers."""
        config = self._config
        depends_on = [
            self._weights_key,
            config.weights and config.weights.mocks,
            config.mocks.model_dump(),
            self._theory_of(debiased),
        ]
        return self._folder.stage("calibration", depends_on, lambda f: self._calibrate(f, debiased))

    def _calibrate(self, folder: Path, debiased: DataVector) -> None:
        config, footprint = self._config, self.inputs.coverage
        assert config.weights is not None
        assert config.cosmology is not None
        assert isinstance(footprint, Footprint)
        tracers = debiased.tracers
        if not all(tracer.bias for tracer in tracers):
            fitted = attach_gaussian_covariance(replace(debiased, covariances={}), config.cosmology)
            tracers = [
                replace(t, bias=t.bias or round(f.bias or 0, 3))
                for t, f in zip(tracers, fitted.tracers, strict=True)
            ]
        models = [read_model(bin_folder(self.weights, index)) for index in range(len(tracers))]
        # The mocks' maps are perfect, so they must be told which kind of fit the data needed.
        options = config.weights.options()
        plans = [BinPlan.like(m, replace(options, method=m["estimator"])) for m in models]
        # A simulated survey is a mock of the configuration's own seed.
        recipe = recipe_for(config, tracers, footprint, seed=config.mocks.seed + 1)
        mocks = WeightedRecipe.read(config, recipe, read_mask(self.weights / MASK), plans)
        place = self._folder.path / MOCKS / checksum(to_json(mocks.settings()))[:12]
        fits = mocks.run(config.weights.mocks, place, self._workers)
        write_correction(
            folder / CALIBRATED, fits.calibrated(read_correction(self.weights / CLOSED_FORM))
        )
