"""The [weights] section of a configuration."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from wtheta.errors import InputError
from wtheta.limits import MAX_MOCKS, check_fit_nside, check_map_count
from wtheta.pipeline.section import Section, Source, checked_by
from wtheta.survey.missing import MAX_MISSING
from wtheta.weights import FitOptions, Method
from wtheta.weights.transforms import SecondOrder


class Weights(Section):
    place = "in [weights]"
    maps: list[Source] = Field(default_factory=list)
    log_maps: list[Source] = Field(default_factory=list)
    simulated_maps: int = Field(0, ge=0)
    method: Method = "auto"
    nside: Annotated[int, checked_by(check_fit_nside)] | None = None
    cut: float = Field(0.2, gt=0, lt=1)
    max_missing: float = Field(MAX_MISSING, ge=0, lt=1)
    ridge: bool = False
    second_order: SecondOrder = "none"
    subtract: bool | list[Source] = False
    mocks: int = Field(0, ge=0, le=MAX_MOCKS)

    @property
    def n_maps(self) -> int:
        return len(self.maps) + len(self.log_maps) + self.simulated_maps

    def options(self) -> FitOptions:
        if isinstance(self.subtract, bool):
            subtract = list(range(self.n_maps * self.subtract))
        else:
            sources = self.maps + self.log_maps
            subtract = [index for index, each in enumerate(sources) if each in self.subtract]
        return FitOptions(method=self.method, cut=self.cut, ridge=self.ridge, subtract=(*subtract,))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.n_maps:
            raise InputError("There are no maps. List some, or remove the section.")
        check_map_count(self.n_maps, self.second_order)
        if self.mocks == 1:
            raise InputError("Give 2 or more mocks, or 0 for the closed form.")
        for source in self.subtract if isinstance(self.subtract, list) else ():
            if source not in self.maps + self.log_maps:
                raise InputError(f"subtract names {source}. Write it as it is in maps or log_maps.")
        return self
