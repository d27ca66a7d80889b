"""The algebra of many small problems, against one call of a library for each."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.special import log_ndtr
from scipy.stats import multivariate_normal

from wtheta.bao import amplitudes
from wtheta.bao.amplitudes import NormalEquations, log_share_positive


def problems(seed, size, overlap, count=40):
    rng = np.random.default_rng(seed)
    design = rng.standard_normal((count, 30, size)) + overlap * rng.standard_normal((count, 30, 1))
    design *= 10 ** rng.uniform(-2, 2, size)
    data = rng.standard_normal((count, 30))
    matrix, target = (design.mT @ design).T, np.einsum("nrk,nr->kn", design, data)
    return design, data, NormalEquations(matrix, target, np.sum(data**2, axis=1))


@given(st.integers(0, 2**32 - 1), st.integers(1, 12), st.sampled_from([0, 1, 10]))
def test_the_minimum_is_that_of_nnls(seed, size, overlap):
    design, data, equations = problems(seed, size, overlap)
    chi2, best = equations.minimum()
    expected = [nnls(*each) for each in zip(design, data, strict=True)]
    np.testing.assert_allclose(chi2, [norm**2 for _, norm in expected], rtol=1e-9)
    np.testing.assert_allclose(best.T, [x for x, _ in expected], rtol=1e-6, atol=1e-9)


def test_problems_that_the_exchanges_leave_are_still_solved(monkeypatch):
    equations = problems(0, 8, 10)[2]
    expected = equations.minimum()[0]
    monkeypatch.setattr(amplitudes, "_EXCHANGES", 1)
    np.testing.assert_allclose(equations.minimum()[0], expected, rtol=1e-9)


@given(st.integers(0, 2**32 - 1), st.integers(1, 8))
def test_the_gaussian_is_that_of_lapack(seed, size):
    design, data, equations = problems(seed, size, 1, count=5)
    mean, covariance, log_determinant = equations.gaussian()
    matrix = design.mT @ design
    np.testing.assert_allclose(covariance.T, np.linalg.inv(matrix), rtol=1e-7)
    np.testing.assert_allclose(log_determinant, np.linalg.slogdet(matrix)[1], atol=1e-9)
    np.testing.assert_allclose(mean[:, 0], np.linalg.lstsq(design[0], data[0])[0], rtol=1e-7)


def test_independent_components_are_exact_far_into_the_tail():
    mean, sigma = np.array([-40.0, 0.3, 5.0]), np.array([1.0, 2.0, 0.1])
    found = log_share_positive(mean[:, None], np.diag(sigma**2)[..., None])
    assert found[0] == pytest.approx(log_ndtr(mean / sigma).sum(), rel=1e-12)


@pytest.mark.parametrize("neighbours", [-0.3, 0.3, 0.6])
def test_the_share_of_correlated_components_is_close_to_genz(neighbours):
    covariance = neighbours ** np.abs(np.subtract.outer(range(5), range(5)))
    for mean in np.random.default_rng(0).normal(0.7, 1, (4, 5)):
        expected = np.log(multivariate_normal(cov=covariance, seed=0).cdf(mean))
        found = log_share_positive(mean[:, None], covariance[..., None])[0]
        assert found == pytest.approx(expected, abs=0.05)
