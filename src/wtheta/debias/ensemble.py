"""What an ensemble of weighted mocks says of the method (Wagoner et al., sections 4 and 5)."""

from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np

from wtheta.arrays import Floats
from wtheta.debias.correction import Correction
from wtheta.errors import InputError

_BY_ROW = 5
# C_stat is costly, and is found for this many of the first contaminated mocks.
STAT_MOCKS = 20


@dataclass(frozen=True, eq=False)
class MockFits:
    """For an ensemble, each array's first axes are (realisations, 2): clean, then contaminated.

    The last axis is the rows of w(theta) for the first five, and the redshift bins for the rest.

    raw, true, weighted: w of the same galaxies with no weights, the true and the fitted ones.
    closed_form, stat_variance: the over-correction and the diagonal of C_stat, from one mock alone.
    chi2, dof: of the fitted coefficients against the true ones (Eq. 14).
    map_error: the mean squared error of the fitted systematics.
    is_ols: 1 where the fit was least squares.
    """

    raw: Floats
    true: Floats
    weighted: Floats
    closed_form: Floats
    stat_variance: Floats
    chi2: Floats
    dof: Floats
    map_error: Floats
    is_ols: Floats

    def packed(self) -> Floats:
        return np.concatenate(astuple(self), axis=-1)

    @classmethod
    def unpacked(cls, samples: Floats, n_rows: int) -> Self:
        """From shape (realisations, both kinds packed)."""
        if len(samples) < 2:
            raise InputError("It takes 2 or more realisations to judge or calibrate the weights.")
        values = samples.reshape(len(samples), 2, -1)
        by_row, by_bin = np.split(values, [_BY_ROW * n_rows], axis=2)
        parts = np.split(by_row, _BY_ROW, axis=2)
        return cls(*parts, *np.split(by_bin, len(cls.__dataclass_fields__) - _BY_ROW, axis=2))

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def sigma(self) -> Floats:
        """One survey's error: the scatter of the true w."""
        return np.sqrt(self.true.var(axis=0, ddof=1).mean(axis=0))

    @property
    def mean_stat_variance(self) -> Floats:
        return self.stat_variance[:STAT_MOCKS, 1].mean(axis=0)

    @property
    def chi2_per_coefficient(self) -> float:
        return float(self.chi2.sum() / np.maximum(self.dof.sum(), 1))

    @property
    def excess(self) -> Floats:
        """The weighted w less the true one. It is zero where a bin holds no pairs."""
        return np.nan_to_num(self.weighted - self.true)

    def calibrated(self, correction: Correction) -> Correction:
        """The correction with Delta w, delta w and the factor on C_stat from these mocks."""
        clean, contaminated = self.excess.mean(axis=0)
        return replace(
            correction,
            fraction=0.0,
            offset=(contaminated + clean) / 2,
            spread=(contaminated - clean) / 2,
            sampling=np.cov(self.excess.mean(axis=1).T) / len(self),
            calibration=self.chi2_per_coefficient,
        )
