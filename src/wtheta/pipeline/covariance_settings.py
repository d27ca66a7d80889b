"""The [covariance] section of a configuration."""

from typing import Literal, Self

from pydantic import model_validator

from wtheta.errors import InputError
from wtheta.pipeline.section import Section, Source


class Covariance(Section):
    place = "in [covariance]"
    kind: Literal["gaussian", "jackknife", "none"] | None = None
    file: Source | None = None
    mocks: int | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.file and self.kind:
            raise InputError("Give a kind or a file, not both.")
        if self.mocks is not None and not self.file:
            raise InputError("mocks is the number of samples behind a file. Give the file.")
        return self
