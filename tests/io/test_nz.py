import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wtheta.errors import InputError
from wtheta.io.nz import read_nz


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.sampled_from([0.0, 0.6]))
def test_centres_and_edges_give_the_histograms_mean(tmp_path_factory, seed, n_bins, start):
    edges = start + 0.01 * np.arange(31)
    low, high = edges[:-1], edges[1:]
    middle, counts = (low + high) / 2, np.random.default_rng(seed).random((30, n_bins))
    path, means = tmp_path_factory.mktemp("nz") / "nz.txt", []
    for columns in ([middle], [low, high], [low, middle, high]):
        np.savetxt(path, np.column_stack([*columns, counts]), fmt="%.8f")
        means.append([nz.mean for nz in read_nz(path)])
    np.testing.assert_allclose(means, [means[0]] * 3, atol=1e-12)
    np.testing.assert_allclose(means[0], middle @ counts / counts.sum(axis=0), atol=5e-5)


@pytest.mark.parametrize("text", ["0.6 0.7 5", "0.6 0.65 0.7 5", "0.6 0.65 1\n0.65 0.7 1"])
def test_a_top_hat_by_its_edges(tmp_path, text):
    (tmp_path / "nz").write_text(text)
    (nz,) = read_nz(tmp_path / "nz")
    assert (nz.z[0], nz.z[-1], nz.mean) == pytest.approx((0.6, 0.7, 0.65))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.6 1\n0.7 1", "extent is unclear"),
        ("0.6\n0.7", "one column"),
        ("0.5 0\n0.6 nan\n0.7 0", "row 2"),
        ("0.5 0 0\n0.6 1 0\n0.7 0 0", "bin 1: n.z. is zero"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "nz").write_text(text)
    with pytest.raises(InputError, match=message):
        read_nz(tmp_path / "nz")
