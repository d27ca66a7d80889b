import shutil

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from hypothesis import given
from hypothesis import strategies as st

from wtheta.errors import InputError
from wtheta.io import catalogscan
from wtheta.io.catalogs import iter_catalog, read_catalog, read_catalogs
from wtheta.io.fileset import source_files
from wtheta.io.source import resolve_source

RNG = np.random.default_rng(0)
ROWS = Table({key: RNG.uniform(0.1, 5, 600) for key in ("RA", "DEC", "W", "E")})
HUNDREDTHS = RNG.integers(55, 95, 600)
ROWS["Z"] = (HUNDREDTHS / 100).astype("f4")
ROWS["Z"].format = ".2f"
ROWS["N"], ROWS["KIND"] = HUNDREDTHS // 10, RNG.choice(["lrg", "elg"], 600)
ROWS["OK"] = HUNDREDTHS % 2 == 0


@pytest.fixture(scope="module", params=["fits", "csv", "ecsv", "parquet", "hdf5"])
def pattern(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run [1], 12:30")
    for number, rows in zip((2, 9, 10), np.split(np.arange(600), [100, 350]), strict=True):
        options = {"path": "data", "serialize_meta": True} if request.param == "hdf5" else {}
        ROWS[rows].write(folder / f"tile{number}.{request.param}", **options)
    return resolve_source(f"tile*.{request.param}", folder)


def assert_rows(catalog, chosen):
    np.testing.assert_array_equal(catalog.input_rows, np.flatnonzero(chosen))
    np.testing.assert_array_equal(catalog.in_input_order(catalog.lon_deg), ROWS["RA"] * chosen)


def test_files_are_read_in_the_order_of_their_numbers(pattern):
    assert [path.stem for path in source_files(pattern)] == ["tile2", "tile9", "tile10"]
    assert_rows(read_catalog(pattern), HUNDREDTHS > 0)


def test_edges_split_the_rows_in_one_reading(pattern, monkeypatch):
    opened, open_table = [], catalogscan.open_table
    monkeypatch.setattr(catalogscan, "open_table", lambda *a: opened.append(a) or open_table(*a))
    sources = [f"{pattern},bin=z:0.6:0.7:0.8", f"{pattern},z=z,zerr=e,label=n:8"]
    catalogs = read_catalogs(sources, weight=[None, "w"])
    assert len(opened) == 3
    # In single precision 0.7 is below 0.7, and it must still fall in the upper bin.
    for tenth, catalog in zip((6, 7, 8), catalogs, strict=True):
        assert_rows(catalog, tenth == HUNDREDTHS // 10)
    assert catalogs[0].weights is catalogs[0].redshift is None
    last, rows = catalogs[2], ROWS[HUNDREDTHS // 10 == 8]
    read = [last.weights, last.redshift, last.redshift_error]
    np.testing.assert_allclose(read, [rows["W"], rows["Z"], rows["E"]], rtol=1e-7)


def test_labels(pattern):
    assert_rows(read_catalog(f"{pattern},label=kind:LRG"), ROWS["KIND"] == "lrg")
    both = read_catalog(f"{pattern},label=ok:True,bin=z:0.7:inf")
    assert_rows(both, ROWS["OK"] & (HUNDREDTHS >= 70))
    assert_rows(both.select(both.lon_deg > 2), ROWS["OK"] & (HUNDREDTHS >= 70) & (ROWS["RA"] > 2))


@given(rows=st.integers(20, 700), keys=st.sampled_from(["", ",bin=z:0.6:0.8"]))
def test_chunks_add_up_to_the_whole(pattern, rows, keys):
    whole, chunks = read_catalog(pattern + keys), list(iter_catalog(pattern + keys, rows=rows))
    assert {len(chunk) for chunk in chunks[:-1]} <= {rows}
    for key in ("lat_deg", "input_rows"):
        joined = np.concatenate([getattr(chunk, key) for chunk in chunks])
        np.testing.assert_array_equal(joined, getattr(whole, key))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("bin=z:1:2", "no rows. z runs from 0.55 to 0.94"),
        ("label=kind:qso", "kind holds elg, lrg"),
        ("label=n:first", "n holds 5, 6, 7, 8, 9"),
        ("bin=z:0.6:0.7:0.8", "2 redshift bins where one is needed"),
        ("bin=0.6:0.7", "COLUMN:LOW:HIGH"),
        ("bin=z:0.7:0.6", "increase"),
        ("label=n", "COLUMN:VALUE"),
        ("zerr=e", "Add ,z=COLUMN"),
    ],
)
def test_bad_bins(pattern, keys, message):
    with pytest.raises(InputError, match=message):
        read_catalog(f"{pattern},{keys}")


def test_only_the_bins_own_rows_must_be_sound(tmp_path):
    labels = MaskedColumn([1, 1, 2, 1], mask=[0, 0, 0, 1])
    Table({"RA": [1.0], "DEC": [1.0], "N": [1]}).write(tmp_path / "a.fits")
    Table({"RA": [2, 3, np.nan, 5], "DEC": [1.0] * 4, "N": labels}).write(tmp_path / "b.fits")
    ROWS[:0].write(tmp_path / "empty.fits")
    assert read_catalog(f"{tmp_path}/*.fits,label=n:1").lon_deg.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"row 3 of .*b\.fits"):
        read_catalog(f"{tmp_path}/*.fits,label=n:2")


def test_files_that_do_not_belong_together(tmp_path):
    with pytest.raises(InputError, match="No file matches"):
        read_catalog(tmp_path / "*.fits")
    ROWS.write(tmp_path / "a.fits")
    shutil.copy(tmp_path / "a.fits", tmp_path / "a (copy).fits")
    with pytest.raises(InputError, match="count twice"):
        read_catalog(tmp_path / "*.fits")
    Table({"GLON": [1.0], "GLAT": [1.0]}).write(tmp_path / "b.fits")
    with pytest.raises(InputError, match="different frames"):
        read_catalog(tmp_path / "[a,b].fits")
