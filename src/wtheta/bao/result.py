"""The outcome of a BAO fit."""

from dataclasses import dataclass

from scipy.special import chdtrc

from wtheta.arrays import Floats, Ints
from wtheta.survey import DataVector


@dataclass(frozen=True, eq=False, kw_only=True)
class BaoFit:
    """alpha is D_M / r_d over the template cosmology's. Without a detection it is None.

    sigma: includes `error_factor`, the root of the Percival factor.
    chi2: the minimum, with the amplitude prior and the `hartlap` factor.
    alpha_grid, chi2_profile: that chi2 at each alpha.
    vector: the rows that were fitted, with their covariance and the tracers' fitted biases.
    rows: where those rows are in the vector that was given.
    model: the best fit to each of them.
    amplitudes, broadband: B, and A0 to A2 for theta in degrees, for each of `vector.tracer_pairs`.
    z_eff: the bins' mean redshifts, weighted by how far alpha follows each.
    """

    alpha: float | None
    sigma: float | None
    chi2: float
    dof: int
    estimator: str
    alpha_grid: Floats
    chi2_profile: Floats
    vector: DataVector
    rows: Ints
    model: Floats
    amplitudes: Floats
    broadband: Floats
    biases: Floats
    z_mean: Floats
    z_eff: float
    dm_over_rd_fiducial: float
    hartlap: float
    error_factor: float

    @property
    def detected(self) -> bool:
        """Whether the Delta chi2 = 1 interval lies inside the search range."""
        return self.alpha is not None

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.dof, self.chi2))

    @property
    def dm_over_rd(self) -> float | None:
        return None if self.alpha is None else self.alpha * self.dm_over_rd_fiducial

    @property
    def dm_over_rd_sigma(self) -> float | None:
        return None if self.sigma is None else self.sigma * self.dm_over_rd_fiducial

    def as_dict(self) -> dict[str, object]:
        """The numbers that describe the fit, without the curves."""
        keys = (
            *("alpha", "sigma", "chi2", "dof", "detected", "p_value", "estimator"),
            *("z_eff", "dm_over_rd", "dm_over_rd_sigma", "dm_over_rd_fiducial"),
            *("z_mean", "biases", "amplitudes", "hartlap", "error_factor"),
        )
        return {key: getattr(self, key) for key in keys} | {
            "tracers": [tracer.name for tracer in self.vector.tracers],
            "covariance": list(self.vector.covariances),
        }
