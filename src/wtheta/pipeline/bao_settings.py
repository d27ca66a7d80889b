"""The [bao] section of a configuration."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from wtheta.bao import FitSettings
from wtheta.pipeline.section import Pair, Positive, Range, Section
from wtheta.survey.angles import parse_range_deg


class Bao(Section):
    """The fields of `FitSettings`, and whether a run also makes the robustness table."""

    place = "in [bao]"
    theta_range: Range | None = None
    bias_range: Range | None = None
    tomo_bins: list[int] | None = None
    cross: str = FitSettings.cross
    damping: Annotated[float, Field(ge=0)] | Literal["auto"] = FitSettings.damping
    amplitude_prior: Positive | Literal["none"] | None = FitSettings.amplitude_prior
    broadband_terms: int = FitSettings.broadband_terms
    alpha_range: Pair = FitSettings.alpha_range
    alpha_prior: Pair | None = None
    estimator: str = FitSettings.estimator
    z_eff: Positive | None = None
    blind: bool = False
    robustness: bool = True

    @model_validator(mode="after")
    def _can_be_fitted(self) -> Self:
        FitSettings(**self.options())
        return self

    def options(self) -> dict[str, Any]:
        """The arguments of `fit_bao`."""
        theta_range = self.theta_range and parse_range_deg(self.theta_range)
        return self.model_dump(exclude={"theta_range", "bias_range", "robustness"}) | {
            "theta_range_deg": theta_range or FitSettings.theta_range_deg,
            "bias_range_deg": self.bias_range and parse_range_deg(self.bias_range),
            "amplitude_prior": None if self.amplitude_prior == "none" else self.amplitude_prior,
        }
