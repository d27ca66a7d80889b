import gzip

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from wtheta.errors import InputError
from wtheta.io.catalogs import column_names, iter_catalog, read_catalog, write_catalog
from wtheta.survey import Catalog

LON, LAT = [10.5, 350.25], [-5.125, 60.0]


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="c.fits", **options):
        if isinstance(content, str):
            (path := tmp_path / "c.txt").write_text(content)
        else:
            Table(content).write(path := tmp_path / name, overwrite=True, **options)
        return path

    return saved


def assert_positions(catalog, frame="equatorial"):
    np.testing.assert_allclose([catalog.lon_deg, catalog.lat_deg], [LON, LAT], rtol=1e-14)
    assert catalog.frame == frame


@pytest.mark.parametrize(
    "form", ["fits", "ascii.csv", "ascii.ecsv", "ascii.basic", "ascii.commented_header",
             "ascii.tab", "ascii.fixed_width", "ascii.fixed_width_two_line"],
)  # fmt: skip
def test_what_astropy_writes(saved, form):
    columns = {"name": ["a", "b"], "Dec": LAT, "id": [2**60 + 1, 3], "RA": LON, "w": [1, 2.5]}
    path = saved(columns, "c.table", format=form)
    assert_positions(catalog := read_catalog(path, weight="W"))
    assert catalog.weights.tolist() == [1, 2.5]
    assert column_names(path) == list(columns)
    for label in (f"ID:{2**60 + 1}", "name:a"):
        assert read_catalog(f"{path},label={label}").input_rows.tolist() == [0]


@pytest.mark.parametrize(
    "text",
    [
        "My survey,,\n,,\n# id,ra,dec\nNGC 1,10.5,-5.125\n,,\nNGC 2,350.25,60\n",
        'id ra dec\n"NGC 1" 10.5 -5.125\n"a, b" 350.25 60\n',
        "# RA [deg] DEC [deg]\n# two words\n10.5 -5.125\n350.25 60\n",
        "RAJ2000\tDEJ2000\tnote\ndeg\tdeg\t\n---\t---\t--\n10.5\t-5.125\t\n350.25\t60\t1 2 3\n",
        'ra,dec,note\n10.5,-5.125,"open\n350.25,60,x\n',
        "id,ra,dec\nobj#1,10.5,-5.125\nobj#2,350.25,60\n",
        ",ra,dec\n0,10.5,-5.125\n1,350.25,60\n",
    ],
)
def test_text_as_people_save_it(saved, text):
    assert_positions(read_catalog(saved(text)))


@pytest.mark.parametrize(
    ("names", "frame"),
    [
        ("ALPHA_J2000 DELTA_J2000", "equatorial"),
        ("coord_ra coord_dec", "equatorial"),
        ("GLON GLAT", "galactic"),
        ("l b", "galactic"),
        ("long lat", None),
    ],
)
def test_names_give_the_frame(saved, names, frame):
    assert_positions(read_catalog(saved(dict(zip(names.split(), [LON, LAT], strict=True)))), frame)


def test_keys(saved, caplog):
    path = saved(
        {
            "RA": LAT,
            "DEC": LAT,
            "GLON": LON,
            "GLAT": LAT,
            "x": np.radians(LON),
            "y": np.radians(LAT),
        }
    )
    assert_positions(read_catalog(f"{path},frame=galactic"), "galactic")
    assert_positions(read_catalog(f"{path},lon=X,lat=Y,unit=rad"), None)
    assert not caplog.text
    assert_positions(read_catalog(f"{path},lon=glon,lat=glat,frame=equatorial"))
    assert "states frame=galactic" in caplog.text


@pytest.mark.parametrize("name", ["c.fits", "c.fits.gz", "c.ecsv"])
def test_stated_radians(saved, name):
    table = Table({"ra": np.radians(LON), "dec": np.radians(LAT)}, units=["rad", "rad"])
    assert_positions(read_catalog(saved(table, name)))


def test_scaled_columns_ascii_tables_and_gzip(tmp_path):
    stored = np.array([LON, LAT]) * 8
    hdu = fits.BinTableHDU(Table({"RA": stored[0].astype("i4") - 8, "DEC": stored[1].astype("i2")}))
    hdu.writeto(path := tmp_path / "scaled.fits")
    for key, value in {"TSCAL1": 0.125, "TZERO1": 1.0, "TSCAL2": 0.125}.items():
        fits.setval(path, key, value=value, ext=1)
    assert_positions(read_catalog(path))
    columns = [fits.Column("RA", "F10.4", array=LON), fits.Column("DEC", "F10.4", array=LAT)]
    fits.TableHDU.from_columns(columns).writeto(path := tmp_path / "ascii.fits")
    assert_positions(read_catalog(path))
    (path := tmp_path / "c.csv.gz").write_bytes(gzip.compress(b"ra,dec\n10.5,-5.125\n350.25,60\n"))
    assert_positions(read_catalog(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"RA": LON, "DEC": LAT, "WEIGHTS": LON}, "Did you mean WEIGHTS.*RA, DEC, WEIGHTS"),
        ({"x": LON, "y": LAT}, "lon=COLUMN"),
        ({"RA": LON, "DEC": LAT, "WEIGHT": [LON, LON]}, "vector of 2"),
        ({"RA": LON, "DEC": LAT, "WEIGHT": ["a", "b"]}, "does not hold numbers"),
        ({"RA": LON, "DEC": LAT, "WEIGHT": MaskedColumn([1, 2], mask=[0, 1])}, "number in row 2"),
        ({"RA": LON, "DEC": LAT, "WEIGHT": [0, 0]}, "every weight is zero"),
        ({"RA": [], "DEC": [], "WEIGHT": []}, "no rows"),
        ("", "is empty"),
        ("1.5 2.5 1\n", "Add a header"),
        ("ra dec weight z\n1.5 2.5 1 0.3\n2.5 1 0.3\n1 2 3 4\n", "line 3 has 3 entries"),
        ("ra,dec,weight\n?,?,?\n1.5,2.5,1\n", "line 2, column ra"),
        ("ra,dec,weight\n01:02:03,+04:05:06,1\n", "decimal number"),
        ("ra[km],dec[km],weight\n1.5,2.5,1\n", "unit=deg"),
    ],
)
def test_refusals(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_catalog(saved(content), weight="weight")


@pytest.mark.parametrize("name", ["c.fits", "c.fits.gz"])
@pytest.mark.parametrize("kept", [0.001, 0.02, 0.5])
def test_truncated(saved, name, kept):
    path = saved(
        dict(zip(["RA", "DEC"], np.random.default_rng(0).random((2, 10_000)), strict=True)), name
    )
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut short|whole"):
        read_catalog(path)


def test_not_a_file(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_catalog(tmp_path / "absent.fits")
    with pytest.raises(InputError, match="directory"):
        read_catalog(tmp_path)


@pytest.mark.parametrize("name", ["c.fits", "c.csv"])
def test_chunks_keep_order_and_row_numbers(saved, name):
    ra, dec = np.random.default_rng(1).uniform(0, 80, (2, 70_000))
    chunks = list(iter_catalog(saved({"RA": ra, "DEC": dec}, name), rows=30_000))
    assert [len(chunk) for chunk in chunks] == [30_000, 30_000, 10_000]
    np.testing.assert_array_equal(np.concatenate([chunk.lon_deg for chunk in chunks]), ra)
    dec[[61_000, 61_005]] = np.nan
    with pytest.raises(InputError, match="in rows 61001, 61006"):
        list(iter_catalog(saved({"RA": ra, "DEC": dec}, name), rows=30_000))


def test_a_chunk_of_zero_weights_is_passed_over(saved):
    path = saved({"RA": LON, "DEC": LAT, "W": [0, 3]})
    assert [chunk.weights.tolist() for chunk in iter_catalog(path, weight="W", rows=1)] == [[3]]


@pytest.mark.parametrize("frame", ["equatorial", "galactic", None])
def test_round_trip(tmp_path, frame):
    extra = {
        "ok": np.array([True, False]),
        "n": np.array([1, 65535], "u2"),
        "s": np.array(["a", "bc"]),
    }
    write_catalog(path := tmp_path / "c.fits", Catalog(LON, LAT, [1, 2], frame), extra)
    assert_positions(read_catalog(path), frame)
    assert all(list(Table.read(path)[name]) == list(extra[name]) for name in extra)
    for label in ("ok:false", "n:65535", "s:bc"):
        assert read_catalog(f"{path},label={label}").input_rows.tolist() == [1]
    with pytest.raises(InputError, match="two columns"):
        write_catalog(path, Catalog(LON, LAT, [1, 2]), {"weight": [1, 2]})


@pytest.mark.parametrize("form", ["text", "rows", "columns"])
def test_columns_by_number(tmp_path, form):
    array = np.tile([LAT, [1, 2], LON], 3)
    if form == "text":
        np.savetxt(path := tmp_path / "c.dat", array.T, header="made last week")
    else:
        np.save(path := tmp_path / "c.npy", array.T if form == "rows" else array)
    catalog = read_catalog(f"{path},lon=3,lat=1", weight="2")
    np.testing.assert_array_equal([catalog.lat_deg, catalog.weights, catalog.lon_deg], array)
    with pytest.raises(InputError, match=r"lon=(1|COLUMN)"):
        read_catalog(path)


def test_public_catalogs(data):
    paths = [*data.glob("mr19/*.fits"), *data.glob("formats/red*/**/*_gal*[0-9d].fit")]
    assert len(paths) == 19
    for path in paths:
        catalog, rows = read_catalog(path), fits.getdata(path)
        np.testing.assert_array_equal([catalog.lon_deg, catalog.lat_deg], [rows["RA"], rows["DEC"]])
    catalog = read_catalog(path := data / "2mrs/2MRS_group_member_catalog.dat")
    expected = np.loadtxt(path, usecols=(2, 1)).T
    np.testing.assert_array_equal([catalog.lon_deg, catalog.lat_deg], expected)
    assert catalog.frame is None
