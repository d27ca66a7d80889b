"""What the sections of a configuration share."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from wtheta.errors import InputError
from wtheta.io.source import resolve_source, suggestion
from wtheta.survey.angles import parse_range_deg


def _from_folder(text: str, info: ValidationInfo) -> str:
    return resolve_source(text, (info.context or {}).get("folder", ""))


def checked_by(parse: Any) -> AfterValidator:
    def check(value: Any) -> Any:
        parse(value)
        return value

    return AfterValidator(check)


Source = Annotated[str, AfterValidator(_from_folder)]
Range = Annotated[str, checked_by(parse_range_deg)]
Positive = Annotated[float, Field(gt=0)]
Pair = Annotated[tuple[float, float], Field(strict=False)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)
    place: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                hint = suggestion(key, cls.model_fields) or cls._home_of(key)
                keys = ", ".join(cls.model_fields)
                raise InputError(f"There is no key {key!r} here.{hint} The keys are {keys}.")
        return values

    @staticmethod
    def _home_of(key: str) -> str:
        homes = [each.place for each in Section.__subclasses__() if key in each.model_fields]
        return f" It belongs {' or '.join(homes)}." if homes else ""

    def _one_of(self, *keys: str) -> None:
        if sum(getattr(self, key) is not None for key in keys) > 1:
            raise InputError(f"Give only one of {', '.join(keys)}.")
