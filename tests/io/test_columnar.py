"""Parquet and HDF5, and files that hold several tables."""

import sys
from decimal import Decimal

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from wtheta.errors import InputError
from wtheta.io.catalogs import read_catalog
from wtheta.io.maps import read_map, read_mask

LON, LAT = [10.5, 350.25], [-5.125, 60.0]
WRITERS = ["fits", "ecsv", "parquet", "hdf5"]


def save(folder, suffix, table):
    options = {"path": "a/b", "serialize_meta": True} if suffix == "hdf5" else {}
    table.write(path := folder / f"t.{suffix}", overwrite=True, **options)
    return path


def save_groups(path, **groups):
    with h5py.File(path, "w") as file:
        for group, columns in groups.items():
            for name, values in columns.items():
                file.create_dataset(f"{group}/{name}", data=values, compression="gzip")
    return path


def assert_positions(catalog):
    np.testing.assert_allclose([catalog.lon_deg, catalog.lat_deg], [LON, LAT], rtol=1e-14)


@pytest.mark.parametrize("suffix", WRITERS)
def test_units_and_metadata_that_astropy_writes(tmp_path, suffix):
    table = Table({"ra": np.radians(LON), "dec": np.radians(LAT)}, units=["rad", "rad"])
    table["mag"], table["name"] = np.ones((2, 5)), ["a", "bc"]
    assert_positions(read_catalog(path := save(tmp_path, suffix, table)))
    assert read_catalog(f"{path},label=NAME:bc").input_rows.tolist() == [1]
    with pytest.raises(InputError, match="mag"):
        read_catalog(path, weight="mag")
    meta = {"nside": 2, "ordering": "NESTED", "coordsys": "G"}
    read = read_map(save(tmp_path, suffix, Table({"PIXEL": [7, 3], "SIGNAL": LAT}, meta=meta)))
    assert (read.nside, read.frame) == (2, "galactic")
    assert (read.pixels.tolist(), read.values.tolist()) == ([3, 7], LAT[::-1])


@given(st.sampled_from(["parquet", "h5"]), st.integers(1, 150_000), st.sampled_from(["f4", "f8"]))
def test_every_row_comes_back(tmp_path_factory, suffix, count, dtype):
    ra, dec = np.random.default_rng(count).uniform(0, 90, (2, count)).astype(dtype)
    path = tmp_path_factory.getbasetemp() / f"rows.{suffix}"
    if suffix == "h5":
        with h5py.File(path, "w") as file:
            file["ra"] = ra.astype(">" + dtype)
            file.create_dataset("dec", data=dec, chunks=(min(count, 7_001),))
    else:
        pq.write_table(pa.table({"ra": ra, "dec": dec}), path, row_group_size=40_000)
    catalog = read_catalog(path)
    np.testing.assert_array_equal([catalog.lon_deg, catalog.lat_deg], [ra, dec])


def test_arrow_types(tmp_path):
    columns = {
        "ra": [Decimal(str(value)) for value in [*LON, 1]],
        "dec": [*LAT, None],
        "kind": pa.array(["é", "é", None]).dictionary_encode(),
        "id": [2**60 + 1, 2**60 + 1, None],
        "ok": [True, True, None],
        "nested": [{"a": 1}] * 3,
    }
    pq.write_table(pa.table(columns), path := tmp_path / "part-0")
    for label in ("kind:é", f"id:{2**60 + 1}", "ok:true"):
        assert_positions(read_catalog(f"{path},label={label}"))
    with pytest.raises(InputError, match="not a number in row 3"):
        read_catalog(path)


def test_only_the_needed_columns_are_read(tmp_path):
    table = pa.table({"ra": LON, "junk": [1.0, 2.0], "dec": LAT})
    pq.write_table(table, path := tmp_path / "c.parquet")
    start = pq.read_metadata(path).row_group(0).column(1).dictionary_page_offset
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 20)
    assert_positions(read_catalog(path))
    with pytest.raises(InputError, match=r"c\.parquet"):
        read_catalog(path, weight="junk")


def test_hdf5_groups(tmp_path):
    lens = {"ra": np.radians(LON), "dec": np.radians(LAT), "short": [1], "kind": [b"a", b"a"]}
    path = save_groups(tmp_path / "c.h5", lens=lens, mask={"pixel": [4, 9], "value": [0.5, 1]})
    with h5py.File(path, "r+") as file:
        file["lens/ra"].attrs["unit"], file["lens/dec"].attrs["units"] = "rad", np.bytes_("rad")
        file["mask"].attrs.update(nside=1, nest=True)
        file["broken"] = h5py.SoftLink("/nowhere")
    assert_positions(read_catalog(f"{path},label=kind:a"))
    assert read_mask(f"{path},table=/mask").fraction.tolist() == [0.5, 1]
    with pytest.raises(InputError, match="differ in length"):
        read_catalog(path, weight="short")


@pytest.mark.parametrize("suffix", ["fits", "h5"])
def test_one_of_several_tables_must_be_named(tmp_path, suffix):
    tables = {"RANDOMS": {"ra": LAT, "dec": LAT}, "DATA": {"ra": LON, "dec": LAT}, "X": {"b": LAT}}
    if suffix == "h5":
        path = save_groups(tmp_path / "c.h5", **tables)
    else:
        hdus = [fits.BinTableHDU(Table(columns), name=name) for name, columns in tables.items()]
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path := tmp_path / "c.fits")
        assert_positions(read_catalog(f"{path},table=2"))
    assert_positions(read_catalog(f"{path},table=data"))
    with pytest.raises(InputError, match=r"several tables .*: (DATA, RANDOMS|RANDOMS, DATA)\. "):
        read_catalog(path)
    with pytest.raises(InputError, match="Did you mean DATA"):
        read_catalog(f"{path},table=dat")


@pytest.mark.parametrize("suffix", ["parquet", "hdf5", "npy"])
@pytest.mark.parametrize("kept", [0, 3, 100, 4000, -9])
def test_empty_and_truncated(tmp_path, suffix, kept):
    table = Table(np.random.default_rng(0).random((2000, 2)), names=["ra", "dec"])
    if suffix == "npy":
        np.save(path := tmp_path / "t.npy", table.as_array())
    else:
        path = save(tmp_path, suffix, table)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short" if kept else "is empty"):
        read_catalog(path)


@pytest.mark.parametrize(("suffix", "package"), [("parquet", "pyarrow"), ("hdf5", "h5py")])
def test_without_the_extra(tmp_path, monkeypatch, suffix, package):
    path = save(tmp_path, suffix, Table({"ra": LON, "dec": LAT}))
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=rf"needs {package}.*wtheta\[catalogs\]"):
        read_catalog(path)
