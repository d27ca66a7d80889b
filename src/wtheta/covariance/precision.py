"""Inverting a covariance, with the corrections for one estimated from samples."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.survey import DataVector

# Of the correlation matrix. Below it, the inverse is made of the rounding of the entries.
_MIN_EIGENVALUE = 1e-11
# The variance of an inverted sample covariance is finite beyond this many spare samples.
_SPARE_SAMPLES = 4
_USE_GAUSSIAN = "use the Gaussian covariance (--gaussian-cov)"


@dataclass(frozen=True, eq=False)
class Precision:
    """chi2 = |whitener @ residual|^2, with the Hartlap factor (Chan et al., Eq. 31) included.

    `n_samples` is that of a plain sample covariance with the same noise, or None if there is none.
    `mode_samples` is the same for the modes of an eigenmode expansion, whose noise moves a fit but
    not the mean chi2.
    """

    whitener: Floats
    n_samples: float | None
    hartlap: float
    mode_samples: float | None = None

    def variance_factor(self, n_parameters: int) -> float:
        """What multiplies the variance of a fitted parameter: m1 of Percival et al. (2014)."""
        n_data, a, b = len(self.whitener), 0.0, 0.0
        if self.n_samples is not None:
            spare = self.n_samples - n_data
            a, b = np.array([2, spare - 2]) / ((spare - 1) * (spare - 4))
        if self.mode_samples is not None:
            # To first order, noisy modes put the noise of a sample covariance off the diagonal.
            b += 1 / (self.mode_samples - 1)
        return float((1 + b * (n_data - n_parameters)) / (1 + a + b * (n_parameters + 1)))


def invert_covariance(vector: DataVector, *, remedy: str = _USE_GAUSSIAN) -> Precision:
    """Invert the sum of a vector's covariance terms. Cut the vector first. Nothing is repaired.

    `remedy` is the last alternative that a refusal offers.
    """
    covariance, terms, size = vector.covariance, vector.covariances.values(), len(vector)
    if covariance is None:
        raise InputError("The data have no covariance. Give one, or compute the Gaussian one.")
    name = " + ".join(term.name for term in terms)
    sampled = [(term.matrix, count) for term in terms if (count := term.wishart_samples)]
    # The weights' terms would let a singular matrix be inverted, without making it right.
    counts = [term.wishart_samples or np.inf for term in vector.survey_terms.values()]
    _check_samples(name, sum(counts), size, remedy)
    whitener = whitener_of(covariance, name, remedy)
    turned = [(term.matrix, term.mode_samples) for term in terms if term.mode_samples]
    mode_samples = effective_samples(whitener, turned) if turned else None
    if not sampled:
        return Precision(whitener, None, 1.0, mode_samples)
    n_samples = sampled[0][1] if len(terms) == 1 else effective_samples(whitener, sampled)
    _check_samples(name, n_samples, size, remedy)
    hartlap = (n_samples - size - 2) / (n_samples - 1)
    return Precision(np.sqrt(hartlap) * whitener, n_samples, hartlap, mode_samples)


def whitener_of(covariance: Floats, name: str, remedy: str = _USE_GAUSSIAN) -> Floats:
    """A matrix W with W C W' = 1."""
    sigma = np.sqrt(np.diag(covariance))
    if sigma.min() > 0:
        values, vectors = np.linalg.eigh(covariance / np.outer(sigma, sigma))
        if values[0] > _MIN_EIGENVALUE:
            return vectors.T / np.sqrt(values)[:, None] / sigma
        cause = f"its correlation matrix has an eigenvalue of {values[0]:.2g}"
    else:
        cause = "a variance is zero"
    raise InputError(
        f"{name} is not positive definite over the {len(sigma)} points in use: {cause}. "
        "It may come from too few samples, or be saved with too few digits. "
        f"Give another, fit fewer points, or {remedy}."
    )


def effective_samples(whitener: Floats, sampled: Iterable[tuple[Floats, float]]) -> float:
    """The size of the one sample covariance that is as noisy as a sum of terms.

    `whitener` is the sum's, and `sampled` has its noisy terms with their numbers of samples.
    """
    noise = 0.0
    for matrix, count in sampled:
        share = whitener @ matrix @ whitener.T
        noise += (np.trace(share) ** 2 + np.sum(share**2)) / (count - 1)
    return 1 + len(whitener) * (len(whitener) + 1) / max(noise, 1e-30)


def _check_samples(name: str, n_samples: float, size: int, remedy: str) -> None:
    if n_samples <= size + _SPARE_SAMPLES:
        raise InputError(
            f"{name} comes from {n_samples:.0f} samples, too few to invert for {size} points. "
            f"Use more than {size + _SPARE_SAMPLES} samples, fit fewer points, expand it in "
            f"eigenmodes (see wtheta covariance --help), or {remedy}."
        )
