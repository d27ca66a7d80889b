import numpy as np
import pytest
from bao_surveys import TRACERS, empty_vector
from scipy.stats import wishart

from wtheta.covariance import invert_covariance
from wtheta.errors import InputError
from wtheta.survey import CovarianceTerm

VECTOR = empty_vector(TRACERS[:1], "lin:1deg:5deg:20")


def inverted(*terms):
    vector = VECTOR
    for index, term in enumerate(terms):
        vector = vector.with_covariance(str(index), CovarianceTerm(*term))
    return invert_covariance(vector)


def samples(count, n_samples):
    return wishart.rvs(n_samples - 1, np.eye(20) / (n_samples - 1), count, 0)


def test_corrections_make_chi2_and_errors_right_on_average():
    """The truth is the identity, and the parameter is the mean of the points."""
    traces, quoted, actual = [], [], []
    for matrix in samples(2000, 50):
        precision = inverted((matrix, 50))
        inverse = precision.whitener.T @ precision.whitener
        traces.append(np.trace(inverse) / 20)
        quoted.append(precision.variance_factor(1) / inverse.sum())
        actual.append(np.sum((inverse.sum(axis=0) / inverse.sum()) ** 2))
    assert np.mean(traces) == pytest.approx(1, abs=0.01)
    assert np.mean(quoted) == pytest.approx(np.mean(actual), rel=0.04)
    assert precision.variance_factor(1) > 1.4


def test_only_the_noisy_share_of_a_sum_is_corrected():
    whiteners = [inverted((m / 2, 50), (np.eye(20) / 2,)).whitener for m in samples(300, 50)]
    assert np.mean(np.square(whiteners)) * 20 == pytest.approx(1, abs=0.03)


def test_hartlap_follows_the_cuts():
    vector = VECTOR.with_covariance("mocks", CovarianceTerm(np.eye(20), 50))
    assert invert_covariance(vector.select(np.arange(8))).hartlap == pytest.approx(40 / 49)
    assert inverted((np.eye(20),)).hartlap == 1


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ((np.eye(20), 10), "10 samples, too few to invert for 20 points"),
        ((np.ones((20, 20)),), "not positive definite"),
        ((1.1 * np.eye(20) - 0.1,), "not positive definite"),
        ((np.diag(np.arange(20.0)),), "a variance is zero"),
    ],
)
def test_refusals(term, message):
    with pytest.raises(InputError, match=message):
        inverted(term)
