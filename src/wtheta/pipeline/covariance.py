"""The covariance that a configuration asks for."""

from wtheta.io.covariance import with_covariance_file
from wtheta.pipeline.bao_settings import Bao
from wtheta.pipeline.config import Config
from wtheta.pipeline.covariance_kinds import CovarianceMaker
from wtheta.pipeline.covariance_settings import NEEDS
from wtheta.survey import DataVector


def with_given_covariance(config: Config, layout: DataVector) -> DataVector:
    """Before anything is measured: add a covariance that needs no theory, or check its mocks."""
    settings, kind = config.covariance, config.covariance_kind
    if settings.file:
        return with_covariance_file(layout, settings.file, settings.mocks)
    if kind not in NEEDS:
        return layout
    maker = _maker(config, layout)
    maker.check(kind)
    return layout if "cosmology" in NEEDS[kind] else maker.attached(kind)


def with_covariance(config: Config, vector: DataVector) -> DataVector:
    """The measured vector with its covariance."""
    settings, kind = config.covariance, config.covariance_kind
    if kind == "jackknife":
        return vector
    if settings.file:
        # The measured area and densities may show that it is of another sample.
        return with_given_covariance(config, vector)
    vector = vector.with_survey_terms({})
    return _maker(config, vector).attached(kind) if kind in NEEDS else vector


def _maker(config: Config, vector: DataVector) -> CovarianceMaker:
    settings, options = config.covariance, (config.bao or Bao()).options()
    return CovarianceMaker(
        vector,
        config.cosmology,
        mocks=settings.folder,
        n_mocks=settings.mocks,
        proxy=settings.proxy,
        theory_modes=settings.theory_modes,
        damping=options["damping"],
        bias_range_deg=options["bias_range_deg"],
    )
