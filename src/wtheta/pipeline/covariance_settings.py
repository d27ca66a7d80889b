"""The [covariance] section of a configuration."""

from typing import Self

from pydantic import Field, model_validator

from wtheta.errors import InputError
from wtheta.io.source import suggestion
from wtheta.pipeline.section import Section, Source

# What each kind of covariance is made from.
NEEDS = {
    "gaussian": ("cosmology",),
    "fsky": ("cosmology",),
    "mocks": ("mocks",),
    "proxy": ("proxy",),
    "corrected": ("cosmology", "proxy"),
    "proxy-modes": ("mocks", "proxy"),
    "theory-modes": ("cosmology", "mocks"),
    "composite-modes": ("cosmology", "mocks", "proxy"),
}
_KINDS = (*NEEDS, "jackknife", "none")


class Covariance(Section):
    """`mocks` is the number of samples behind `file`, or the number to take from `folder`."""

    place = "in [covariance]"
    kind: str | None = None
    file: Source | None = None
    mocks: int | None = None
    folder: Source | None = None
    proxy: Source | None = None
    theory_modes: int | None = Field(default=None, ge=0)

    @property
    def needs_theory(self) -> bool:
        return "cosmology" in NEEDS.get(self.kind or "", ())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind is not None and self.kind not in _KINDS:
            raise InputError(
                f"There is no kind {self.kind!r}.{suggestion(self.kind, _KINDS)} "
                f"The kinds are {', '.join(_KINDS)}."
            )
        if self.file and self.kind:
            raise InputError("Give a kind or a file, not both.")
        if self.mocks is not None and not (self.file or self.folder):
            raise InputError("mocks is the number of samples behind a file. Give the file.")
        for key, source in (("folder", "mocks"), ("proxy", "proxy")):
            users = [kind for kind, needs in NEEDS.items() if source in needs]
            if self.kind in users and not getattr(self, key):
                raise InputError(f"The kind {self.kind} needs {key}: a folder from wtheta mocks.")
            if self.kind not in users and getattr(self, key):
                raise InputError(f"{key} is for the kinds {', '.join(users)}. Give one as kind.")
        if self.theory_modes is not None and self.kind != "composite-modes":
            raise InputError('theory_modes is for kind = "composite-modes".')
        return self
