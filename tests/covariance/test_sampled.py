from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import TRACERS, draws, empty_vector, gaussian_nz, noiseless
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group, wishart

from wtheta.bao import fit_bao_batch
from wtheta.covariance import (
    Comparison,
    Modes,
    composite_modes,
    corrected_covariance,
    eigenmode_covariance,
    eigenmodes,
    gaussian_covariance,
    invert_covariance,
    mock_covariance,
)
from wtheta.errors import InputError
from wtheta.survey import CovarianceTerm
from wtheta.theory import PLANCK

VECTOR = empty_vector(TRACERS[:1], "lin:1deg:5deg:20")
IDENTITY = CovarianceTerm(np.eye(20))


def inverse(term, rows=slice(None)):
    precision = invert_covariance(VECTOR.with_covariance("c", term).select(np.arange(20)[rows]))
    return precision.whitener.T @ precision.whitener, precision


def random_term(size, seed):
    return CovarianceTerm(np.atleast_2d(wishart.rvs(size + 3, np.eye(size), random_state=seed)))


def test_mock_covariance_is_the_double_loop_and_remembers_its_mocks():
    samples = np.random.default_rng(0).normal(3, 1, (7, 3))
    expected = sum(np.outer(x - y, x - y) for x in samples for y in samples) / (2 * 7 * 6)
    term = mock_covariance(samples)
    np.testing.assert_allclose(term.matrix, expected)
    assert term.n_samples == 7


@given(st.integers(1, 12), st.integers(0, 2**31), st.floats(0, 1))
def test_an_expansion_keeps_the_trace_and_the_variance_of_each_mode(size, seed, share):
    target, theory, proxy = (random_term(size, seed + offset) for offset in range(3))
    count = round(share * size)
    modes = composite_modes(theory, proxy, count)
    first, others = np.hsplit(modes.vectors, [count])
    np.testing.assert_allclose(first, eigenmodes(theory).vectors[:, :count])
    rest = others.T @ proxy.matrix @ others
    np.testing.assert_allclose(rest, np.diag(np.sort(np.diag(rest))[::-1]), atol=1e-9)
    expanded = eigenmode_covariance(modes, target).matrix
    assert np.trace(expanded) == pytest.approx(np.trace(target.matrix))
    assert np.trace(np.linalg.solve(expanded, target.matrix)) == pytest.approx(size)
    own = eigenmode_covariance(eigenmodes(target), target).matrix
    np.testing.assert_allclose(own, target.matrix, atol=1e-9)


@pytest.mark.parametrize("rows", [slice(None), slice(2, None)])
def test_an_expansion_of_few_mocks_gives_chi2_and_errors_right_on_average(rows):
    """The truth is the identity, and the parameter is the mean of the points."""
    rng, traces, quoted, actual = np.random.default_rng(0), [], [], []
    for modes in ortho_group.rvs(20, 1000, rng):
        term = eigenmode_covariance(Modes(modes), mock_covariance(rng.normal(size=(15, 20))))
        matrix, precision = inverse(term, rows)
        traces.append(np.diag(matrix).mean())
        quoted.append(precision.variance_factor(1) / matrix.sum())
        actual.append(np.sum((matrix.sum(axis=0) / matrix.sum()) ** 2))
    assert precision.hartlap == pytest.approx(12 / 14)
    assert np.mean(traces) == pytest.approx(1, abs=0.03)
    assert np.mean(quoted) == pytest.approx(np.mean(actual), rel=0.05)


def test_errors_allow_for_the_noise_of_modes_from_mocks():
    """The modes' variances are exact and far apart, and the parameter touches all the modes."""
    rng, sigma = np.random.default_rng(0), 1.3 ** np.arange(20)
    truth, quoted, actual = CovarianceTerm(np.diag(sigma**2)), [], []
    for _ in range(600):
        modes = eigenmodes(mock_covariance(sigma * rng.normal(size=(100, 20))))
        matrix, precision = inverse(eigenmode_covariance(modes, truth))
        information = sigma @ matrix @ sigma
        quoted.append(precision.variance_factor(1) / information)
        actual.append(np.sum((sigma * (matrix @ sigma) / information) ** 2))
    assert np.mean(quoted) == pytest.approx(np.mean(actual), rel=0.06)
    assert precision.hartlap == 1
    assert precision.variance_factor(1) > 1.15


def test_the_correction_is_unbiased_and_knows_how_much_noise_is_left():
    """The proxy has 0.6 of the target's covariance, of which its theory misses a part."""
    extra, rng = np.full((20, 20), 0.05), np.random.default_rng(0)
    theories, truth = (CovarianceTerm(0.6 * np.eye(20)), IDENTITY), np.eye(20) + extra
    terms = [
        corrected_covariance(CovarianceTerm(matrix / 59, 60), *theories)
        for matrix in wishart.rvs(59, 0.6 * np.eye(20) + extra, 500, rng)
    ]
    np.testing.assert_allclose(np.mean([t.matrix for t in terms], axis=0), truth, atol=0.02)
    assert np.mean([np.sum(inverse(t)[0] * truth) for t in terms]) == pytest.approx(20, rel=0.04)
    assert terms[0].n_samples == round(1 + 59 / 0.6**2)


def test_thirty_mocks_give_alpha_on_good_modes_but_not_on_the_identity():
    target = noiseless(area_deg2=15_000.0)
    tracers = [
        replace(tracer, bias=tracer.bias * ratio, nz=gaussian_nz(tracer.nz.mean * shift, 0.045))
        for tracer, ratio, shift in zip(TRACERS, (1.1, 0.95, 0.9), (1.04, 1, 0.96), strict=True)
    ]
    other = replace(target, tracers=tracers)
    other = other.with_covariance("theory", gaussian_covariance(other, PLANCK))
    proxy, few = mock_covariance(draws(other, 1800, 0)), mock_covariance(draws(target, 30, 1))
    truth, tests = target.covariances["theory"], draws(target, 400, 2)
    bases = {
        "proxy": eigenmodes(proxy),
        "composite": composite_modes(truth, proxy),
        "identity": Modes(np.eye(len(target))),
    }
    terms = {"truth": truth} | {k: eigenmode_covariance(v, few) for k, v in bases.items()}
    comparison, found = Comparison(target, terms, tests), {}
    for name in terms:
        statistics = fit_bao_batch(comparison.vector_with(name), tests, PLANCK).statistics()
        found[name] = np.array([statistics["alpha_scatter"], statistics["sigma_mean"]])
    for name in ("proxy", "composite"):
        np.testing.assert_allclose(found[name], found["truth"], rtol=0.1)
    assert np.abs(found["identity"] / found["truth"] - 1).max() > 0.1


def test_comparison_of_known_matrices():
    rng, scales = np.random.default_rng(0), np.arange(1.0, 21)
    terms = {
        "truth": CovarianceTerm(np.diag(scales**2)),
        "reversed": CovarianceTerm(np.diag(scales[::-1] ** 2)),
        "few": mock_covariance(rng.normal(size=(10, 20))),
    }
    comparison = Comparison(VECTOR, terms, scales * rng.normal(size=(4000, 20)))
    np.testing.assert_allclose(comparison.eigenvalues("reversed"), scales[::-1] ** 2)
    np.testing.assert_allclose(comparison.overlaps("reversed"), np.eye(20)[::-1])
    np.testing.assert_allclose(comparison.error_ratios("reversed"), scales[::-1] / scales)
    assert comparison.chi2_per_point("truth") == pytest.approx(1, abs=0.02)
    expected = np.mean((scales / scales[::-1]) ** 2)
    assert comparison.chi2_per_point("reversed") == pytest.approx(expected, rel=0.06)
    assert np.isnan(comparison.chi2_per_point("few"))


FEW, SMALL = CovarianceTerm(np.eye(20), 15), CovarianceTerm(np.eye(3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mock_covariance(np.ones((1, 4))), "2 or more mocks"),
        (lambda: mock_covariance([[1, np.nan], [2, 3]]), "no w in row 2"),
        (lambda: eigenmodes(FEW), "15 mocks, too few to give 20 modes"),
        (lambda: composite_modes(IDENTITY, FEW), "too few to give 18 modes"),
        (lambda: composite_modes(IDENTITY, FEW, 21), "Give 0 to 20"),
        (lambda: composite_modes(IDENTITY, SMALL), "differ in size"),
        (lambda: eigenmode_covariance(Modes(np.ones((20, 20))), FEW), "orthonormal"),
        (
            lambda: eigenmode_covariance(Modes(np.eye(20)), replace(FEW, n_samples=5)),
            "Give 6 or more",
        ),
        (lambda: corrected_covariance(FEW, CovarianceTerm(3 * np.eye(20)), IDENTITY), "definite"),
        (lambda: CovarianceTerm(np.tri(3)), "not symmetric"),
        (lambda: inverse(FEW), "too few to invert.*eigenmodes.*Gaussian"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
