import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gamma

from wtheta.bao.estimators import PERCENTILES, Curves

GRID = np.linspace(0.8, 1.2, 101)


@given(st.floats(0.92, 1.08), st.floats(1e-4, 0.02))
def test_a_parabola_of_any_width(alpha, sigma):
    curves = Curves(GRID, 7 + ((GRID[None] - alpha) / sigma) ** 2)
    assert curves.least == pytest.approx(7, abs=1e-6)
    for estimates in (curves.maximum_likelihood(), curves.moments(), curves.percentiles()):
        assert estimates.alpha == pytest.approx(alpha, abs=2e-3 * sigma)
        assert estimates.sigma == pytest.approx(sigma, rel=5e-3)


def test_a_skewed_likelihood():
    truth = gamma(12, loc=0.79, scale=0.01)
    curves = Curves(GRID, -2 * truth.logpdf(GRID[None]))
    low, median, high = truth.ppf(PERCENTILES)
    moments, percentiles = curves.moments(), curves.percentiles()
    assert curves.best == pytest.approx(0.9, abs=1e-6)
    assert (*moments.alpha, *moments.sigma) == pytest.approx((0.91, truth.std()), abs=1e-5)
    assert percentiles.alpha == pytest.approx(median, abs=1e-5)
    assert percentiles.sigma == pytest.approx((high - low) / 2, abs=1e-5)


def test_two_minima_share_one_interval():
    curves = Curves(GRID, ((((GRID[None] - 1) / 0.1) ** 2 - 1) * 2) ** 2)
    assert curves.maximum_likelihood().sigma == pytest.approx(0.1 * 1.5**0.5, abs=1e-6)


def test_intervals_that_do_not_close():
    chi2 = np.array(
        [((GRID - centre) / 0.05) ** 2 for centre in (0.7, 0.84, 0.86, 1.16)] + [0 * GRID]
    )
    estimates = Curves(GRID, chi2).maximum_likelihood()
    np.testing.assert_allclose(estimates.sigma, [np.nan, np.nan, 0.05, np.nan, np.nan])
    np.testing.assert_allclose(estimates.alpha[:4], [0.8, 0.84, 0.86, 1.16])
