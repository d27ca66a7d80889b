"""What the sections of a configuration share."""

from typing import Annotated, Any, ClassVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from wtheta.errors import InputError
from wtheta.io.source import resolve_source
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

    @classmethod
    def subsections(cls) -> dict[str, type[Section]]:
        """The keys that hold a table, or a list of tables."""
        return {
            key: kind
            for key, field in cls.model_fields.items()
            for kind in (field.annotation, *get_args(field.annotation))
            if isinstance(kind, type) and issubclass(kind, Section)
        }

    def _one_of(self, *keys: str) -> None:
        if sum(getattr(self, key) is not None for key in keys) > 1:
            raise InputError(f"Give only one of {', '.join(keys)}.")
