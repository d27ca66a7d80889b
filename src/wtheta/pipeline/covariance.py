"""The covariance that a configuration asks for."""

from dataclasses import replace

from wtheta.bao import attach_gaussian_covariance
from wtheta.covariance import gaussian_covariance
from wtheta.pipeline.bao_settings import Bao
from wtheta.pipeline.config import Config
from wtheta.survey import DataVector


def with_covariance(config: Config, vector: DataVector, layout: DataVector) -> DataVector:
    kind = config.covariance_kind
    if kind == "jackknife":
        return vector
    vector = replace(vector, covariances=layout.covariances)
    if kind != "gaussian" or config.cosmology is None:
        return vector
    options = (config.bao or Bao()).options()
    if all(tracer.bias for tracer in vector.tracers):
        term = gaussian_covariance(vector, config.cosmology, damping=options["damping"])
        return vector.with_covariance("gaussian", term)
    return attach_gaussian_covariance(
        vector,
        config.cosmology,
        damping=options["damping"],
        bias_range_deg=options["bias_range_deg"],
    )
