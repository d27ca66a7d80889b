import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from wtheta.errors import InputError
from wtheta.survey import Catalog
from wtheta.survey.stacking import stack_redshifts


def galaxies(z, errors=None, weights=None):
    return Catalog(0 * z, 0 * z, weights, redshift=z, redshift_error=errors)


@given(st.integers(0, 999), st.floats(0, 2), st.floats(0.015, 0.2), st.integers(1, 300))
def test_equals_the_direct_sum(seed, low, error, count):
    rng = np.random.default_rng(seed)
    z = rng.uniform(low, low + 0.15, count)
    errors, weights = error * (1 + z) * rng.uniform(1, 2, count), rng.uniform(0.1, 2, count)
    nz = stack_redshifts(galaxies(z, errors, weights))
    direct = norm.pdf(nz.z[:, None], z, errors) @ weights / (norm.sf(0, z, errors) @ weights)
    np.testing.assert_allclose(nz.density, direct, atol=1e-3 * direct.max())


@pytest.mark.parametrize("z", [np.array([0.5]), np.random.default_rng(0).uniform(0.6, 0.7, 70_000)])
def test_without_errors_the_mean_is_that_of_the_galaxies(z):
    weights = z**4
    for errors in (None, 0 * z):
        nz = stack_redshifts(galaxies(z, errors, weights))
        assert nz.mean == pytest.approx(np.average(z, weights=weights), abs=1e-6)
        assert z.min() - 0.002 < nz.z[0] < nz.z[-1] < z.max() + 0.002


def test_a_wild_galaxy_does_not_blur_the_rest():
    z, errors = np.r_[np.full(9999, 0.4), 3], np.r_[np.full(9999, 0.02), 0.5]
    nz = stack_redshifts(galaxies(z, errors))
    assert nz.density.max() == pytest.approx(norm.pdf(0, 0, 0.02), rel=2e-3)


def test_refusals():
    with pytest.raises(InputError, match="z=COLUMN"):
        stack_redshifts(Catalog([1], [1]))
    with pytest.raises(InputError, match=r"redshift is outside .* row 2"):
        galaxies(np.array([0.3, -99]))
    with pytest.raises(InputError, match=r"error is outside .* row 1"):
        galaxies(np.array([0.3]), np.array([-1]))
