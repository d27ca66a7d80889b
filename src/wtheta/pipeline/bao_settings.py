"""The [bao] section of a configuration."""

from typing import Annotated, Any, Literal

from pydantic import Field

from wtheta.pipeline.section import Positive, Range, Section
from wtheta.survey.angles import parse_range_deg


class Bao(Section):
    place = "in [bao]"
    theta_range: Range = "0.5deg:5deg"
    bias_range: Range = "0.5deg:2.5deg"
    tomo_bins: list[int] | None = None
    damping: Annotated[float, Field(ge=0)] | Literal["auto"] = "auto"
    amplitude_prior: Positive | Literal["none"] = 0.4
    estimator: Literal["mle", "profile"] = "mle"

    def options(self) -> dict[str, Any]:
        """The arguments of `fit_bao`."""
        return {
            "theta_range_deg": parse_range_deg(self.theta_range),
            "bias_range_deg": parse_range_deg(self.bias_range),
            "tomo_bins": self.tomo_bins,
            "damping": self.damping,
            "amplitude_prior": None if self.amplitude_prior == "none" else self.amplitude_prior,
            "estimator": self.estimator,
        }
