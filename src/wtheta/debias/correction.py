"""From the weighted w(theta) to the de-biased one, with its extra errors (Eqs. 15-17)."""

from dataclasses import dataclass, replace

import numpy as np

from wtheta.arrays import Floats
from wtheta.survey import CovarianceTerm, DataVector
from wtheta.survey.datavector import STAT, SYS


@dataclass(frozen=True, eq=False)
class Correction:
    """Arrays follow the rows of w(theta).

    subtracted: what taking out the additive contaminants changes.
    fraction: the closed form's over-correction, as the share of 1 + w that the weights add.
    statistical: the covariance of w under the posterior of the slopes.
    offset: the mocks' over-correction, which takes the place of `fraction`.
    spread: delta w, half the difference in Delta w between contaminated and clean mocks.
    sampling: the covariance of Delta w from the finite number of mocks.
    calibration: the mocks' chi2 per coefficient, which scales `statistical`.
    """

    subtracted: Floats
    fraction: Floats | float
    statistical: Floats
    offset: Floats | float = 0.0
    spread: Floats | float = 0.0
    sampling: Floats | float = 0.0
    calibration: float = 1.0

    def over_correction(self, weighted_w: Floats) -> Floats:
        """Delta w: the expected weighted w less the true one."""
        pairs = 1 + np.nan_to_num(weighted_w) + self.subtracted
        return self.offset + pairs * self.fraction / (1 + self.fraction)

    def debias(self, weighted: DataVector) -> DataVector:
        """Eq. 16, with C_stat and C_sys added to the covariance as the terms "stat" and "sys"."""
        bias = self.over_correction(weighted.w)
        halves = np.broadcast_arrays(bias, self.spread)
        systematic = sum(np.outer(each, each) for each in halves) / 4 + self.sampling
        # As in the paper, each redshift bin's correction is uncertain on its own.
        systematic = systematic * (weighted.pairs[:, None] == weighted.pairs).all(axis=2)
        return (
            replace(weighted, w=weighted.w + self.subtracted - bias)
            .with_covariance(
                STAT, CovarianceTerm(self.calibration * self.statistical, name="C_stat")
            )
            .with_covariance(SYS, CovarianceTerm(systematic, name="C_sys"))
        )
