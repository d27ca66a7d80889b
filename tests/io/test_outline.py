import numpy as np
import pytest
from astropy.table import Table

from wtheta.errors import InputError
from wtheta.io.maps import read_mask
from wtheta.survey.polygon import polygon_footprint

LON, LAT = np.array([-2.0, 3, 3, 1, -2]), np.array([-1.0, -1, 2, 0.5, 2])
EXPECTED = polygon_footprint(LON, LAT, nside=64)


def rows(form):
    return "".join(form.format(*row) + "\n" for row in zip(LON, LAT, range(5), strict=True))


def assert_expected(mask, frame):
    np.testing.assert_array_equal(mask.pixels, EXPECTED.pixels)
    np.testing.assert_array_equal(mask.fraction, EXPECTED.fraction)
    assert mask.frame == frame


@pytest.mark.parametrize(
    ("text", "keys", "frame"),
    [
        (rows("{} {}"), "", None),
        ("# Field B\n" + rows("{},{},"), ",frame=galactic", "galactic"),
        ("# dec ra\n# my outline\n" + rows("{1} {0}"), "", "equatorial"),
        (",l,b\n" + rows("{2},{0},{1}"), "", "galactic"),
        ("y;x\n" + rows("{1};{0}"), ",lon=x,lat=y", None),
    ],
)
def test_text(tmp_path, text, keys, frame):
    (path := tmp_path / "outline.txt").write_text(text)
    assert_expected(read_mask(f"{path},nside=64{keys}"), frame)


def test_a_table_in_radians(tmp_path):
    table = Table({"DEC": np.radians(LAT), "RA": np.radians(LON)}, units=["rad", "rad"])
    table.write(path := tmp_path / "outline.fits")
    assert_expected(read_mask(f"{path},nside=64"), "equatorial")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5000 0.5\n5001 1\n5002 1\n", "PIXEL FRACGOOD"),
        ("pixel frac\n5 0.5\n6 1\n9 1\n", "does not state its pixel ordering"),
        ("pixel ra dec frac\n5 1 1 0.5\n6 2 1 1\n9 2 2 1\n", "does not state its pixel ordering"),
        ("ra dec\n1 1\n5 5\n5 1\n1 5\n", "not the outline of an area"),
    ],
)
def test_what_is_no_polygon(tmp_path, text, message):
    (path := tmp_path / "mask.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_mask(f"{path},nside=64")
