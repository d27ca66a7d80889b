"""Several covariances of one data vector, side by side (Chan et al., section 6)."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wtheta.arrays import Floats
from wtheta.covariance.precision import invert_covariance
from wtheta.errors import InputError
from wtheta.survey import CovarianceTerm, DataVector

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Named covariances of the rows of `vector`. The first is the reference for the others.

    samples: mocks to test them on, shape (mocks, rows), if there are any.
    """

    vector: DataVector
    terms: Mapping[str, CovarianceTerm]
    samples: Floats | None = None

    @property
    def reference(self) -> str:
        return next(iter(self.terms))

    def vector_with(self, name: str) -> DataVector:
        """The vector with one of the covariances, and no other."""
        return replace(self.vector, covariances={name: self.terms[name]})

    @cached_property
    def precisions(self) -> dict[str, Floats]:
        """The inverses, with their Hartlap factors. One that cannot be had is left out."""
        found: dict[str, Floats] = {}
        for name in self.terms:
            try:
                whitener = invert_covariance(self.vector_with(name), remedy="leave it out").whitener
                found[name] = whitener.T @ whitener
            except InputError as error:
                logger.warning("%s has no inverse to compare. %s", name, error)
        return found

    def eigenvalues(self, name: str) -> Floats:
        """From the largest down."""
        return self._eigen[name][0]

    def modes(self, name: str) -> Floats:
        """The eigenvectors as columns, in the order of `eigenvalues`."""
        return self._eigen[name][1]

    def overlaps(self, name: str) -> Floats:
        """|v_j . u_i| for the reference's mode j (the row) and this covariance's mode i."""
        return np.abs(self.modes(self.reference).T @ self.modes(name))

    def error_ratios(self, name: str) -> Floats:
        """Each row's error over the reference's."""
        own, reference = (np.diag(self.terms[key].matrix) for key in (name, self.reference))
        return np.sqrt(own / reference)

    def chi2_per_point(self, name: str) -> float:
        """The mocks' mean chi2 about their own mean, per row. It is 1 for their true covariance."""
        if self.samples is None or name not in self.precisions:
            return np.nan
        scatter = np.cov(self.samples, rowvar=False)
        return float(np.sum(self.precisions[name] * scatter)) / len(self.vector)

    @cached_property
    def _eigen(self) -> dict[str, tuple[Floats, Floats]]:
        solved = {name: np.linalg.eigh(term.matrix) for name, term in self.terms.items()}
        return {name: (values[::-1], modes[:, ::-1]) for name, (values, modes) in solved.items()}
