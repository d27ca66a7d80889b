"""The outcome of a BAO fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wtheta.arrays import Floats, Ints
from wtheta.bao.mcmc import BaoChain
from wtheta.bao.settings import FitSettings
from wtheta.errors import InputError
from wtheta.survey import DataVector
from wtheta.theory import Cosmology


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """All that shows where the feature lies. A blind fit has none.

    alpha: the estimate, or None without a detection.
    alpha_grid, chi2_profile, chi2_profile_no_wiggles: chi2 over the search interval.
    model: the best fit to each row. smooth: the same with the wiggles taken out of its template.
    broadband: the A_i for theta in degrees, for each pair of tracers.
    chain: if the estimator is "mcmc".
    """

    alpha: float | None
    alpha_grid: Floats
    chi2_profile: Floats
    chi2_profile_no_wiggles: Floats
    model: Floats
    smooth: Floats
    broadband: Floats
    chain: BaoChain | None


@dataclass(frozen=True, eq=False, kw_only=True)
class BaoFit:
    """alpha is D_M / r_d over the template cosmology's. No field but `solution` shows it.

    sigma: None without a detection. It includes `error_factor`, the root of the Percival factor.
    chi2: the minimum, with the amplitude prior and the `hartlap` factor.
    chi2_no_wiggles: the same for a template without BAO.
    offsets, chi2_rise: chi2 - `chi2` against alpha minus its best value. Empty if not detected.
    vector: the rows that were fitted, with their covariance and the tracers' fitted biases.
    bins, rows: where those tracers and rows are in the vector that was given.
    residuals: the data minus the best fit.
    amplitudes: B for each of `vector.tracer_pairs`.
    z_pivot: the bins' mean redshifts, weighted by how far alpha follows each.
    z_eff: where D_M / r_d is quoted, which is `z_pivot` unless the settings name another.
    convergence: that of the chain, if one was run.
    """

    settings: FitSettings
    cosmology: Cosmology
    solution: Solution | None
    sigma: float | None
    chi2: float
    chi2_no_wiggles: float
    significance: float
    p_value: float
    dof: int
    offsets: Floats
    chi2_rise: Floats
    vector: DataVector
    bins: Sequence[int]
    rows: Ints
    residuals: Floats
    amplitudes: Floats
    biases: Floats
    z_mean: Floats
    z_pivot: float
    z_eff: float
    dm_over_rd_fiducial: float
    hartlap: float
    error_factor: float
    convergence: Mapping[str, float] | None

    @property
    def blind(self) -> bool:
        return self.solution is None

    @property
    def detected(self) -> bool:
        """See `BaoBatch.detected`."""
        return self.sigma is not None

    @property
    def alpha(self) -> float | None:
        """None if the fit is blind, or has no detection."""
        return self.solution.alpha if self.solution else None

    @property
    def dm_over_rd(self) -> float | None:
        return None if self.alpha is None else self.alpha * self.dm_over_rd_fiducial

    @property
    def dm_over_rd_sigma(self) -> float | None:
        return None if self.sigma is None else self.sigma * self.dm_over_rd_fiducial

    @property
    def unblinded(self) -> Solution:
        """`solution`, which a blind fit refuses."""
        if self.solution is None:
            raise InputError("This fit is blind. To unblind, fit again with blind=False.")
        return self.solution

    @property
    def model(self) -> Floats:
        return self.unblinded.model

    @property
    def alpha_grid(self) -> Floats:
        return self.unblinded.alpha_grid

    @property
    def chi2_profile(self) -> Floats:
        return self.unblinded.chi2_profile

    def as_dict(self) -> dict[str, object]:
        """The numbers that describe the fit, without the curves."""
        keys = (
            *("alpha", "sigma", "chi2", "dof", "detected", "blind", "p_value"),
            *("significance", "chi2_no_wiggles", "z_eff", "z_pivot"),
            *("dm_over_rd", "dm_over_rd_sigma", "dm_over_rd_fiducial"),
            *("z_mean", "biases", "amplitudes", "hartlap", "error_factor", "convergence"),
        )
        return {key: getattr(self, key) for key in keys} | {
            "estimator": self.settings.estimator,
            "tracers": [tracer.name for tracer in self.vector.tracers],
            "covariance": list(self.vector.covariances),
        }
