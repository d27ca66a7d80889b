"""A map over the whole sky whose stated ordering is wrong."""

import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wtheta.errors import InputError
from wtheta.io.maps import read_counts, read_map, read_mask

NSIDE = 32
ALL = np.arange(12 * NSIDE**2)
X, Y, Z = hp.pix2vec(NSIDE, ALL, nest=True)
NOISE = np.random.default_rng(0).normal(size=ALL.size)
ORDERINGS = [("nest", "ring"), ("ring", "nest")]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def saved(values, ordering):
        path = tmp_path_factory.getbasetemp() / "ordering.npy"
        np.save(path, hp.reorder(values, n2r=True) if ordering == "ring" else values)
        return f"{path},frame=galactic,ordering="

    return saved


@pytest.mark.parametrize(("right", "wrong"), ORDERINGS)
@pytest.mark.parametrize(
    "values",
    [X * Y, np.abs(Z), (np.abs(Z) < 0.05) + 0.01 * NOISE, np.where(ALL == 9, 1e20, X + NOISE / 2)],
    ids=["smooth", "latitude", "thin band", "wild pixel"],
)
def test_property_maps(saved, values, right, wrong):
    source = saved(values, right)
    np.testing.assert_array_equal(read_map(source + right).values, values)
    with pytest.raises(InputError, match=f"smoother .* with ,ordering={right}"):
        read_map(source + wrong)
    assert read_map(source + wrong + ",check=no").is_full_sky


@pytest.mark.parametrize(("right", "wrong"), ORDERINGS)
@pytest.mark.parametrize(("nside", "trend"), [(32, 0), (32, 2), (512, 1)])
def test_counts_with_a_trend_of_five_per_cent(saved, nside, trend, right, wrong):
    along = hp.pix2vec(nside, np.arange(12 * nside**2), nest=True)[trend]
    source = saved(np.random.default_rng(1).poisson(2e6 / along.size * (1 + 0.05 * along)), right)
    assert read_counts(source + right).nside == nside
    with pytest.raises(InputError, match=f"ordering={right}"):
        read_counts(source + wrong)


@pytest.mark.parametrize(("right", "wrong"), ORDERINGS)
def test_a_selection_function(saved, right, wrong):
    source = saved(0.6 + 0.3 * X * Z, right)
    assert len(read_mask(source + right)) == ALL.size
    with pytest.raises(InputError, match=f"ordering={right}"):
        read_mask(source + wrong)


@given(st.integers(0, 999), st.floats(0.05, 100), st.floats(0, 2), st.sampled_from(ORDERINGS))
def test_the_right_ordering_is_never_refused(saved, seed, density, trend, orderings):
    rng = np.random.default_rng(seed)
    along = rng.normal(size=3) * rng.permutation([1, 0.1, 0]) @ [X, Y, Z]
    counts = rng.poisson(density * np.exp(trend**3 * np.cos(rng.uniform(0, 9) * along) / 4))
    source = saved(counts, orderings[0]) + orderings[0]
    np.testing.assert_array_equal(read_counts(source).values, counts)
