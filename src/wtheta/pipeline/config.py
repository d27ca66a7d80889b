"""The TOML configuration: its keys, their defaults, and the checks that need no data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from wtheta.errors import InputError
from wtheta.io.source import parse_source
from wtheta.io.toml import read_toml
from wtheta.limits import check_patch_count, check_vector_size
from wtheta.mocks import LognormalFields
from wtheta.pipeline.bao_settings import Bao
from wtheta.pipeline.covariance_settings import Covariance
from wtheta.pipeline.faults import ConfigError
from wtheta.pipeline.section import Pair, Positive, Section, Source, checked_by
from wtheta.pipeline.weights_settings import Weights
from wtheta.sphere.pixels import check_nside, pixel_area_sr
from wtheta.survey.angles import AngularBins, parse_angle_deg
from wtheta.survey.pixelset import check_pixel_count
from wtheta.theory import PRESETS, Cosmology


def _cosmology(value: Any) -> Any:
    if isinstance(value, str):
        if value.lower() not in PRESETS:
            raise InputError(f"Give {' or '.join(PRESETS)}, or a [cosmology] table.")
        return PRESETS[value.lower()]
    return Cosmology.from_mapping(value) if isinstance(value, dict) else value


def _check_field_nside(nside: int) -> None:
    LognormalFields.target_lmax(nside)
    check_nside(nside, "The mocks")


class Box(Section):
    place = "in [survey.box]"
    nside: int
    ra_deg: Pair
    dec_deg: Pair
    holes: int = Field(0, ge=0, le=10**6)
    hole_radius_arcmin: Pair = (1.0, 6.0)
    least_coverage: float = Field(1.0, gt=0, le=1)

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        check_nside(self.nside, "The box")
        width, height = np.ptp(np.radians(self.ra_deg)), np.ptp(np.sin(np.radians(self.dec_deg)))
        check_pixel_count(
            int(min(width, 2 * np.pi) * height / pixel_area_sr(self.nside)), "The box"
        )
        if not 0 < self.hole_radius_arcmin[0] <= self.hole_radius_arcmin[1] <= 600:
            raise InputError("hole_radius_arcmin is the least and the greatest radius, up to 600.")
        return self


class Survey(Section):
    place = "in [survey]"
    mask: Source | None = None
    box: Box | None = None
    randoms: Source | None = None
    randoms_weight: str | None = None
    nz: Source | None = None
    min_overlap: float = Field(default=0.5, ge=0, le=1)

    @model_validator(mode="after")
    def _one_coverage(self) -> Self:
        self._one_of("mask", "randoms", "box")
        if self.randoms_weight and not self.randoms:
            raise InputError("randoms_weight needs randoms, not a mask.")
        return self


class TracerSettings(Section):
    place = "in [[tracers]]"
    catalog: Source | None = None
    counts: Source | None = None
    weight: str | None = None
    compare_weight: str | None = None
    compare_above: Annotated[str, checked_by(parse_angle_deg)] = "0deg"
    name: str | None = None
    bias: Positive | None = None
    density_per_arcmin2: Positive | None = None
    photo_z: Pair | None = None
    photo_z_error: Positive | None = None

    @property
    def has_data(self) -> bool:
        return bool(self.catalog or self.counts)

    @property
    def has_redshifts(self) -> bool:
        return bool(self.catalog and "z" in parse_source(self.catalog).options)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self._one_of("catalog", "counts")
        for key in ("weight", "compare_weight"):
            if getattr(self, key) and not self.catalog:
                raise InputError(f"{key} names a column of a catalog, and there is none.")
        if (self.photo_z is None) != (self.photo_z_error is None):
            raise InputError("Give both photo_z and photo_z_error, or neither.")
        return self


class Measure(Section):
    place = "in [measure]"
    bins: Annotated[str, checked_by(AngularBins.parse)]
    cross: bool = False
    jackknife: Annotated[int, checked_by(check_patch_count)] | None = None


class Mocks(Section):
    place = "in [mocks]"
    seed: int = Field(default=0, ge=0)
    nside: Annotated[int, checked_by(_check_field_nside)] | None = None
    nonlinear: bool = True
    route: Literal["auto", "pixels", "points"] = "auto"
    slopes: list[float] = Field(default_factory=list)
    contamination: Literal["multiplicative", "additive"] = "multiplicative"
    weight: str | None = None


class Config(Section):
    """One analysis. The `weights` and `bao` steps run if their sections are present."""

    place = "above the first section"
    cosmology: Annotated[Cosmology | None, BeforeValidator(_cosmology)] = None
    survey: Survey = Survey()
    tracers: list[TracerSettings] = Field(min_length=1)
    weights: Weights | None = None
    measure: Measure
    covariance: Covariance = Covariance()
    bao: Bao | None = None
    mocks: Mocks = Mocks()

    @property
    def has_theory(self) -> bool:
        has_nz = self.survey.nz or all(each.photo_z or each.has_redshifts for each in self.tracers)
        return bool(self.cosmology and has_nz)

    @property
    def covariance_kind(self) -> str:
        """As given, or else the first that can be had of Gaussian, jackknife and none."""
        if self.covariance.file:
            return "file"
        if self.covariance.kind:
            return self.covariance.kind
        if self.has_theory:
            return "gaussian"
        return "jackknife" if self.measure.jackknife else "none"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if conflicts := list(self._conflicts()):
            raise InputError("\n".join(conflicts))
        return self

    def _conflicts(self) -> Iterator[str]:
        """Between the sections."""
        kind, angles = self.covariance_kind, AngularBins.parse(self.measure.bins)
        try:
            check_vector_size(len(self.tracers), len(angles), cross=self.measure.cross)
        except InputError as error:
            yield str(error)
        if (self.bao or self.covariance.needs_theory) and not self.has_theory:
            step = "The BAO fit" if self.bao else "This covariance"
            yield f"{step} needs cosmology, above the first section, and nz in [survey]."
        elif self.bao and kind == "none":
            yield "The BAO fit needs a covariance. Choose another kind in [covariance]."
        if kind == "jackknife" and not self.measure.jackknife:
            yield "A jackknife covariance needs jackknife = N in [measure]."
        if self.weights and self.survey.randoms:
            yield "The weights are fitted on a mask. Give one in [survey], not randoms."
        if self.tracers[0].counts and self.survey.randoms:
            yield "Count maps need a mask. Give one in [survey], not randoms."
        if len({(tracer.catalog is None, tracer.counts is None) for tracer in self.tracers}) > 1:
            yield "Give every tracer a catalog, or every tracer counts, or none either."
        if self.survey.nz and any(tracer.photo_z for tracer in self.tracers):
            yield "Give nz in [survey] or each tracer's photo_z, not both."
        if self.weights and self.weights.mocks and not self.has_theory:
            yield "mocks in [weights] needs cosmology, and nz in [survey]."
        compared = {bool(tracer.compare_weight) for tracer in self.tracers}
        if True in compared and (False in compared or not self.weights):
            yield "compare_weight needs [weights], and a column for every tracer."
        n_maps = self.weights.n_maps if self.weights else 0
        if self.mocks.slopes and len(self.mocks.slopes) != n_maps:
            yield f"Give one of the slopes in [mocks] for each of the {n_maps} maps."


def read_config(path: str | Path) -> Config:
    """Read and check a configuration. Paths in it are taken from its own folder."""
    path = Path(path)
    settings = read_toml(path)
    try:
        return Config.model_validate(settings, context={"folder": path.parent})
    except ValidationError as error:
        raise ConfigError(path, error, Config) from error


def as_config(config: Config | str | Path) -> Config:
    return config if isinstance(config, Config) else read_config(config)
