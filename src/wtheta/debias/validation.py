"""Whether the weights' errors are honest, and the de-biased w(theta) unbiased."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.debias.correction import Correction
from wtheta.debias.ensemble import MockFits
from wtheta.survey import DataVector
from wtheta.survey.datavector import STAT, SYS

KINDS = ("clean", "contaminated")


@dataclass(frozen=True, eq=False)
class WeightsValidation:
    """Mocks of the rows of `layout`. `data_change` is the data's weighted w less their raw one."""

    layout: DataVector
    fits: MockFits
    data_change: Floats | None = None

    @cached_property
    def offsets(self) -> dict[str, Floats]:
        """Differences of w over one survey's error, each of shape (mocks, kinds, rows).

        change: weighted less raw. The others are less the true w. `debiased` has each mock's own
        closed form, and `calibrated` is the second half of the mocks, de-biased by the first.
        """
        fits, half = self.fits, len(self.fits) // 2
        differences = {
            "change": fits.weighted - fits.raw,
            "raw": fits.raw - fits.true,
            "weighted": fits.excess,
            "closed_form": fits.closed_form,
            "debiased": fits.excess - fits.closed_form,
            "calibrated": fits.excess[half:] - fits.excess[:half].mean(axis=(0, 1)),
        }
        return {name: values / fits.sigma for name, values in differences.items()}

    def mean(self, name: str) -> tuple[Floats, Floats]:
        """An offset's mean and standard error, each of shape (kinds, rows)."""
        values, weighted = self.offsets[name], self.offsets["weighted"]
        if name == "calibrated":
            count = len(values) * (len(weighted) - len(values)) / len(weighted)
            return values.mean(axis=0), weighted.std(axis=0, ddof=1) / np.sqrt(count)
        return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))

    def of_kind(self, name: str, kind: int) -> tuple[Floats, Floats]:
        mean, error = self.mean(name)
        return mean[kind], error[kind]

    def worst(self, name: str, *, errors: float = 0) -> float:
        """The largest mean offset of any row and kind, less so many of its standard errors."""
        mean, error = self.mean(name)
        return float(np.nanmax(np.maximum(np.abs(mean) - errors * error, 0)))

    @cached_property
    def variance_ratios(self) -> dict[str, Floats]:
        """The diagonals of C_stat and C_sys, calibrated on the mocks, over one survey's."""
        fits = self.fits
        stat = np.diag(fits.mean_stat_variance)
        zero = np.zeros(len(self.layout))
        terms = fits.calibrated(Correction(zero, zero, stat)).debias(self.layout).covariances
        return {key: np.diag(terms[key].matrix) / fits.sigma**2 for key in (STAT, SYS)}

    def summary(self) -> dict[str, object]:
        fits = self.fits
        each = fits.chi2.sum(axis=(1, 2)) / np.maximum(fits.dof.sum(axis=(1, 2)), 1)
        return {
            "chi2_per_coefficient": fits.chi2_per_coefficient,
            "chi2_per_coefficient_error": each.std(ddof=1) / np.sqrt(len(fits)),
            "max_bias_sigma": np.nanmax(np.abs(self.mean("debiased")[0].mean(axis=0))),
            "bias_standard_error": np.nanmax(self.mean("debiased")[1]),
            "worst_offset_sigma": {
                name: {"mean": self.worst(name), "beyond_3_errors": self.worst(name, errors=3)}
                for name in ("raw", "weighted", "debiased", "calibrated")
            },
            "single_bin_mocks": fits.chi2.size,
            "by_tracer": self.by_tracer(),
        }

    def by_tracer(self) -> list[dict[str, object]]:
        fits, bias = self.fits, np.abs(self.mean("debiased")[0].mean(axis=0))
        chi2 = fits.chi2.sum(axis=(0, 1)) / np.maximum(fits.dof.sum(axis=(0, 1)), 1)
        return [
            {
                "tracer": tracer.name,
                "chi2_per_coefficient": chi2[i],
                "map_error": np.sqrt(fits.map_error[..., i].mean()),
                "share_least_squares": fits.is_ols[..., i].mean(),
                "max_bias_sigma": np.nanmax(bias[self.layout.rows(i, i)]),
            }
            for i, tracer in enumerate(self.layout.tracers)
        ]

    def curves(self) -> list[dict[str, object]]:
        """One entry for each row of w(theta)."""
        layout = self.layout
        columns: dict[str, Floats | Ints] = {"bin1": layout.pairs[:, 0], "bin2": layout.pairs[:, 1]}
        columns |= {"theta_deg": layout.theta_deg, "sigma": self.fits.sigma}
        for name in self.offsets:
            for kind, mean, error in zip(KINDS, *self.mean(name), strict=True):
                columns |= {f"{name}_{kind}": mean, f"{name}_{kind}_error": error}
        columns |= {f"{key}_variance": ratio for key, ratio in self.variance_ratios.items()}
        if self.data_change is not None:
            columns["change_data"] = self.data_change / self.fits.sigma
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
