import os
import subprocess
import sys

import numpy as np
import pytest
import treecorr
from double_loop import cap, ordered_pairs
from hypothesis import given, settings
from hypothesis import strategies as st

from wtheta import threads
from wtheta.errors import InputError
from wtheta.io.catalogs import read_catalog
from wtheta.measure import count_pairs
from wtheta.survey import AngularBins, Catalog

CENTRES = [(0.0, 0.0), (360.0, 10.0), (0.0, 90.0), (123.0, -90.0), (200.0, 89.9), (77.0, -41.8)]


def assert_equals_double_loop(a, bins, b=None):
    counts = count_pairs(a, bins, b)
    other, repeats = (a, 2) if b is None else (b, 1)
    expected = ordered_pairs(a, other, bins.edges_deg, weighted=False)[0]
    np.testing.assert_array_equal(counts.npairs * repeats, expected)
    weighted = ordered_pairs(a, other, bins.edges_deg)[0]
    np.testing.assert_allclose(counts.weighted * repeats, weighted, rtol=1e-9)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 900),
    radius_deg=st.sampled_from([0.002, 0.1, 2.0, 30.0, 180.0]),
    centre=st.sampled_from(CENTRES),
    n_bins=st.integers(1, 60),
    spacing=st.sampled_from(["lin", "log", "uneven"]),
    weighted=st.booleans(),
    cross=st.booleans(),
    n_threads=st.integers(1, 5),
)
def test_counts_equal_a_double_loop(
    seed, n, radius_deg, centre, n_bins, spacing, weighted, cross, n_threads
):
    rng, top = np.random.default_rng(seed), min(2 * radius_deg, 180)
    edges = {
        "lin": np.linspace(0, top, n_bins + 1),
        "log": np.geomspace(top / 3000, top / 2, n_bins + 1),
        "uneven": np.sort(rng.uniform(0, top, n_bins + 1)),
    }[spacing]
    a = cap(rng, n, radius_deg, *centre, weighted)
    b = cap(rng, 1 + seed % 500, radius_deg, *centre, seed % 2) if cross else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "_limit", n_threads)
        assert_equals_double_loop(a, AngularBins(edges), b)


@pytest.mark.parametrize("weighted", [False, True])
def test_pairs_a_hair_from_each_edge_fall_on_the_right_side(weighted):
    """Single precision alone would misplace about half of these."""
    rng = np.random.default_rng(1)
    bins = AngularBins.parse("lin:0.45deg:5.1deg:31")
    lon, lat = rng.uniform(0, 3, 700), rng.uniform(-2, 2, 700)
    partners = lat + rng.choice(bins.edges_deg, 700) + rng.choice([-1e-11, 1e-11], 700)
    weights = rng.uniform(size=1400) if weighted else None
    assert_equals_double_loop(Catalog(np.tile(lon, 2), np.append(lat, partners), weights), bins)


def test_a_pair_on_an_edge_belongs_to_the_bin_above():
    along_equator = Catalog(np.arange(300.0, 360.0), np.zeros(60))
    counts = count_pairs(along_equator, AngularBins(np.arange(1.0, 6.0)))
    assert counts.npairs.tolist() == [59, 58, 57, 56]


def test_tight_clumps_and_duplicates():
    rng = np.random.default_rng(2)
    centres = cap(rng, 12, 3.0)
    scales = rng.choice([0, 1e-9, 1e-5, 1e-2], 12).repeat(100)
    lon, lat = (
        np.repeat(x, 100) + scales * rng.normal(size=1200)
        for x in (centres.lon_deg, centres.lat_deg)
    )
    edges = np.append(0, np.geomspace(1e-5, 6, 25))
    assert_equals_double_loop(Catalog(lon, lat, rng.uniform(size=1200)), AngularBins(edges))
    assert_equals_double_loop(Catalog(lon, lat), AngularBins(edges))


def test_sums_do_not_depend_on_the_thread_count(monkeypatch):
    catalog = cap(np.random.default_rng(3), 60_000, 8.0, weighted=True)
    bins = AngularBins.parse("lin:0.1deg:1.6deg:10")
    results = []
    for count in (1, 2, 3, 8):
        monkeypatch.setattr(threads, "_limit", count)
        results.append(count_pairs(catalog, bins).by_patches)
    assert all(np.array_equal(results[0], other) for other in results[1:])

    peer = treecorr.NNCorrelation(
        min_sep=0.1,
        max_sep=1.6,
        nbins=10,
        sep_units="deg",
        bin_type="Linear",
        bin_slop=0,
        metric="Arc",
    )
    points = {"ra": catalog.lon_deg, "dec": catalog.lat_deg, "w": catalog.weights}
    peer.process(treecorr.Catalog(**points, ra_units="deg", dec_units="deg"))
    np.testing.assert_array_equal(results[0][0, :, 0], peer.npairs)
    np.testing.assert_allclose(results[0][0, :, 1], peer.weight, rtol=1e-6)


def test_the_kernel_for_other_processors_gives_the_same_counts(tmp_path):
    script = (
        "from wtheta.measure import count_pairs; from wtheta.survey import *; import numpy as np;"
        "c = Catalog(*np.random.default_rng(0).uniform(0, 4, (3, 1500)));"
        "r = count_pairs(c, AngularBins.parse('lin:0deg:5deg:25')); print(*r.npairs, *r.weighted)"
    )
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | generic)
    npairs, weighted = np.array(output.split(), float).reshape(2, -1)
    catalog = Catalog(*np.random.default_rng(0).uniform(0, 4, (3, 1500)))
    edges = np.linspace(0, 5, 26)
    np.testing.assert_array_equal(
        2 * npairs, ordered_pairs(catalog, catalog, edges, weighted=False)[0]
    )
    np.testing.assert_allclose(2 * weighted, ordered_pairs(catalog, catalog, edges)[0], rtol=1e-10)


def test_a_field_across_ra_zero_counts_the_same_either_way():
    rng = np.random.default_rng(4)
    ra, dec = rng.uniform(-5, 5, (2, 3000))
    given_ra, bins = ra.copy(), AngularBins.parse("log:0.05deg:8deg:12")
    signed, wrapped = (count_pairs(Catalog(x, dec), bins).npairs for x in (ra, ra % 360))
    np.testing.assert_array_equal(signed, wrapped)
    np.testing.assert_array_equal(ra, given_ra)
    with pytest.raises(InputError, match="beyond 90"):
        Catalog(ra, dec + 88)


def test_bins_in_any_unit_count_the_same():
    catalog = cap(np.random.default_rng(5), 3000, 4.0)
    specs = [
        "log:0.1deg:3deg:9",
        "log:6arcmin:180arcmin:9",
        f"log:{np.pi / 1800}rad:{np.pi / 60}rad:9",
    ]
    counts = [count_pairs(catalog, AngularBins.parse(spec)).npairs for spec in specs]
    assert counts[0].min() > 0
    assert counts[0].tolist() == counts[1].tolist() == counts[2].tolist()


@pytest.mark.parametrize("angle_deg", [1 / 3600, 5.0, 90.0, 179.9])
def test_pairs_are_binned_by_great_circle_angle(angle_deg):
    pair = Catalog(np.array([40.0, 40.0]), np.array([-89.95, angle_deg - 89.95]))
    edges = angle_deg * (1 + np.array([-2e-6, -1e-6, 1e-6, 2e-6]))
    assert count_pairs(pair, AngularBins(edges)).npairs.tolist() == [0, 1, 0]


def test_single_precision_positions_are_promoted_first():
    catalog = cap(np.random.default_rng(6), 1500, 0.2)
    lon, lat = catalog.lon_deg.astype(np.float32), catalog.lat_deg.astype(np.float32)
    promoted = Catalog(lon.astype(float), lat.astype(float))
    bins = AngularBins.parse("log:0.01deg:0.1deg:10")
    expected = ordered_pairs(promoted, promoted, bins.edges_deg)[0] / 2
    np.testing.assert_array_equal(count_pairs(Catalog(lon, lat), bins).npairs, expected)


def test_columns_as_files_hold_them_count_the_same(tmp_path):
    catalog = cap(np.random.default_rng(7), 2000, 3.0, weighted=True)
    table = np.column_stack([catalog.lon_deg, catalog.lat_deg, catalog.weights]).astype(">f8")
    np.save(tmp_path / "table.npy", table)
    mapped = Catalog(*np.load(tmp_path / "table.npy", mmap_mode="r").T)
    bins = AngularBins.parse("lin:0deg:4deg:8")
    assert np.array_equal(
        count_pairs(mapped, bins).by_patches, count_pairs(catalog, bins).by_patches
    )


def test_a_bin_holds_more_than_two_to_the_32_pairs():
    n = 100_000
    counts = count_pairs(cap(np.random.default_rng(8), n, 1.0), AngularBins(np.array([0, 3.0])))
    assert counts.npairs.tolist() == [n * (n - 1) // 2]


def test_mr19_cross_pairs_equal_the_published_counts(data):
    galaxies = read_catalog(data / "mr19/galaxies.fits", weight="WEIGHT")
    randoms = read_catalog(data / "mr19/randoms.fits", weight="WEIGHT")
    published = np.loadtxt(data / "mr19/Mr19_mock_wtheta.DR")
    counts = count_pairs(galaxies, AngularBins.parse("log:0.01deg:10deg:20"), randoms)
    np.testing.assert_array_equal(counts.npairs, published[:, 0])
    np.testing.assert_allclose(counts.weighted / counts.npairs, published[:, 4], atol=1e-8)
