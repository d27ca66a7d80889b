import subprocess
import sys

import healpy as hp
import healsparse
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from wtheta.errors import InputError
from wtheta.io.maps import read_counts, read_map, read_mask, write_map, write_mask
from wtheta.survey import Footprint, SkyMap

NSIDE = 256
PIXELS = np.sort(hp.query_disc(NSIDE, [1, 0, 0.3], 0.3, nest=True))
VALUES = np.random.default_rng(0).uniform(0.1, 1, PIXELS.size).astype("f4")


def dense(fill, nest=True):
    values = np.full(12 * NSIDE**2, fill, "f4")
    values[PIXELS if nest else hp.nest2ring(NSIDE, PIXELS)] = VALUES
    return values


def assert_same(read, pixels=PIXELS, values=VALUES):
    np.testing.assert_array_equal(read.pixels, pixels)
    np.testing.assert_array_equal(
        read.fraction if isinstance(read, Footprint) else read.values, values
    )


@pytest.fixture
def table(tmp_path):
    def table(columns, **cards):
        Table(columns, meta=cards).write(tmp_path / "t.fits", overwrite=True)
        return tmp_path / "t.fits"

    return table


@pytest.mark.parametrize("nest", [True, False])
@pytest.mark.parametrize(
    ("fill", "options"),
    [
        (hp.UNSEEN, {}),
        (hp.UNSEEN, {"dtype": "f8"}),
        (np.nan, {"fits_IDL": False}),
        (hp.UNSEEN, {"partial": True}),
    ],
)
def test_what_healpy_writes(tmp_path, nest, fill, options):
    hp.write_map(path := tmp_path / "m.fits", dense(fill, nest), nest=nest, coord="G", **options)
    for read in (read_mask(path), read_map(path)):
        assert_same(read)
        assert (read.nside, read.frame) == (NSIDE, "galactic")


def test_zero_is_a_value_except_in_a_mask(tmp_path):
    hp.write_map(path := tmp_path / "m.fits.gz", dense(0, nest=False))
    assert_same(read_mask(path))
    assert_same(read_counts(path), np.arange(12 * NSIDE**2), dense(0))
    with pytest.raises(InputError, match=r"frame=equatorial or .*frame=galactic"):
        read_map(path)
    assert read_map(f"{path},frame=galactic").is_full_sky


def test_partial_tables(table, tmp_path):
    ring = hp.nest2ring(NSIDE, PIXELS)
    path = table({"HPIX": ring, "DEPTH": 20 + VALUES, "FRACGOOD": VALUES}, NSIDE=NSIDE, NEST=0)
    assert_same(read_mask(path))
    assert_same(read_map(f"{path}:depth"), values=20 + VALUES)
    with pytest.raises(InputError, match=r"HPIX, DEPTH, FRACGOOD.*:COLUMN"):
        read_map(path)
    assert_same(read_mask(table({"PIXEL": PIXELS}, NSIDE=NSIDE, NEST=True)), values=1)
    Table({"pixel": ring, "frac": VALUES.astype(float)}).write(path := tmp_path / "m.csv")
    assert_same(read_mask(f"{path},nside={NSIDE},ordering=ring"))


def test_arrays(tmp_path):
    np.save(path := tmp_path / "m.npy", dense(0, nest=False) > 0)
    assert_same(read_mask(f"{path},ordering=ring"), values=1)
    with pytest.raises(InputError, match="does not state its pixel ordering"):
        read_mask(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cut short"):
        read_mask(path)
    fits.writeto(path := tmp_path / "image.fits", dense(np.nan))
    assert_same(read_map(f"{path},ordering=nest"))


def test_a_key_overrides_the_header(table, caplog):
    path = table({"T": dense(0)}, ORDERING="RING", COORDSYS="E")
    assert_same(read_mask(f"{path},ordering=nest,frame=equatorial"))
    assert "states ordering=ring" in caplog.text


@pytest.mark.parametrize(
    ("columns", "cards", "message"),
    [
        ({"T": np.ones(48)}, {"COORDSYS": "E"}, "ecliptic"),
        ({"T": np.ones(48)}, {"NSIDE": 4}, "48 values, but nside 4 has 192"),
        ({"T": np.ones(50)}, {}, "50 values"),
        ({"T": np.ones(108)}, {}, "power of two"),
        ({"T": np.zeros(48)}, {}, "no pixel with a usable value"),
        ({"T": np.r_[-1, np.ones(47)]}, {}, "0 to 1"),
        ({"PIXEL": [1, 5], "T": [1, 1]}, {}, "nside=N"),
        ({"PIXEL": [1, 48], "T": [1, 1]}, {"NSIDE": 2}, "0 to 47"),
        ({"PIXEL": [1, 1], "T": [1, 1]}, {"NSIDE": 2}, "twice"),
        ({"UNIQ": [17]}, {"ORDERING": "NUNIQ"}, "MOC"),
    ],
)
def test_refusals(table, columns, cards, message):
    with pytest.raises(InputError, match=message):
        read_mask(table(columns, **{"ORDERING": "RING", **cards}))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [(bool, {}), (bool, {"bit_packed": True}), ("i2", {}), ("u1", {"sentinel": 0})],
)
def test_healsparse_masks(tmp_path, dtype, options):
    sparse = healsparse.HealSparseMap.make_empty(8, NSIDE, dtype, **options)
    for part in np.array_split(PIXELS, 3)[::-1]:
        sparse[part] = np.ones(part.size, dtype)
    sparse.write(str(path := tmp_path / "m.fit"))
    assert_same(mask := read_mask(path), values=1)
    assert mask.frame is None
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="cut short"):
        read_mask(path)


def test_a_wide_mask_is_refused(tmp_path):
    sparse = healsparse.HealSparseMap.make_empty(8, 64, healsparse.WIDE_MASK, wide_mask_maxbits=16)
    sparse.set_bits_pix([5], [3])
    sparse.write(str(path := tmp_path / "m.hsp"))
    with pytest.raises(InputError, match="bit flags"):
        read_mask(path)


@pytest.mark.parametrize("name", ["m.fits", "m.hsp"])
@pytest.mark.parametrize("frame", ["equatorial", "galactic", None])
def test_written_files(tmp_path, name, frame):
    write_mask(path := tmp_path / name, Footprint(NSIDE, PIXELS, VALUES, frame))
    assert_same(read_mask(path))
    write_map(path, SkyMap(NSIDE, PIXELS, VALUES, frame))
    assert_same(read := read_map(path))
    assert read.frame == frame
    if name == "m.fits":
        np.testing.assert_array_equal(hp.read_map(path), dense(hp.UNSEEN, nest=False))
    else:
        np.testing.assert_array_equal(healsparse.HealSparseMap.read(str(path))[:], dense(hp.UNSEEN))


@pytest.mark.parametrize("nside", [1, 16384])
def test_extreme_resolutions(table, nside):
    ring = np.array([0, 7, 12 * nside**2 - 1])
    mask = read_mask(table({"PIXEL": ring, "T": [0.1, 0.2, 0.3]}, NSIDE=nside, ORDERING="RING"))
    order = np.argsort(nest := hp.ring2nest(nside, ring))
    assert_same(mask, nest[order], np.array([0.1, 0.2, 0.3])[order])


def test_fits_needs_no_heavy_import(table):
    code = (
        "import sys; from wtheta.io.maps import read_mask; read_mask(sys.argv[1]); "
        "print({'astropy.table', 'astropy.coordinates', 'healsparse'} & set(sys.modules))"
    )
    path = table({"T": np.ones(12)}, ORDERING="RING")
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"


def test_public_full_sky_maps(data):
    paths = [*data.glob("formats/healpix_fullsky/*"), data / "2mrs/mask_v3.fits"]
    for path in [*paths, data / "catwise/catwise.fits"]:
        for field, name in enumerate(fits.getdata(path).names):
            values = hp.read_map(path, field, nest=True)
            good = np.flatnonzero(~hp.mask_bad(values))
            assert_same(read_map(f"{path}:{name},frame=galactic"), good, values[good])
    for path in data.glob("sky-templates/*.npy"):
        read = read_map(f"{path},ordering=ring,frame=equatorial")
        np.testing.assert_array_equal(read.values, hp.reorder(np.load(path), r2n=True))
    rows = fits.getdata(path := data / "sky-templates/stardens-128.fits")
    read = read_map(f"{path},ordering=nest,frame=equatorial")
    assert read.nside == 128
    np.testing.assert_array_equal(read.values[rows["HPXPIXEL"]], rows["STARDENS"])


def test_public_sparse_maps_and_twins(data):
    folder = data / "formats/redmapper_sdss_dr8"
    for name in ("redmagic_test_mask_hs.fit", "test_dr8_mask_hs.fit", "test_sfd98_subregion.hsp"):
        sparse = healsparse.HealSparseMap.read(str(folder / name))
        pixels = np.sort(sparse.valid_pixels)
        assert_same(read_map(folder / name), pixels, sparse[pixels])
    twins = [
        (read_mask, folder / "test_dr8_mask.fit", folder / "test_dr8_mask_hs.fit"),
        (read_mask, folder / "test_dr8_depth.fit", folder / "test_dr8_depth_hs.fit"),
        (read_map, folder / "test_dr8_depth.fit:M50", folder / "test_dr8_depth_hs.fit:M50"),
        (
            read_mask,
            data / "catwise/catwise.fits",
            data / "catwise/S22_CatWISE_Mask_nside64.npy,ordering=ring",
        ),
        (
            read_counts,
            data / "catwise/catwise.fits:COUNTS",
            data / "catwise/catwise_S22.npy,ordering=nest",
        ),
    ]
    for read, first, second in twins:
        other = read(second)
        assert_same(
            read(first), other.pixels, other.fraction if read is read_mask else other.values
        )


def test_a_des_map_with_no_cards_and_a_pixel_column_of_any_name(tmp_path):
    ring = hp.nest2ring(NSIDE, PIXELS)
    Table({"PIXEL": ring.astype("i4"), "SIGNAL": VALUES}).write(path := tmp_path / "m.fits.gz")
    assert_same(read_map(f"{path},nside={NSIDE},ordering=ring"))
    Table({"cell": ring, "HPIX_32": ring // 64, "SIGNAL": VALUES}).write(path, overwrite=True)
    assert_same(read_map(f"{path}:signal,pixel=cell,nside={NSIDE},ordering=ring"))


def test_too_many_pixels_are_refused_before_they_are_read(table, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="at nside 131072 has"):
        Footprint(NSIDE, PIXELS, VALUES).at_nside(2**17)
    write_mask(path := tmp_path / "m.hsp", Footprint(NSIDE, PIXELS, VALUES))
    monkeypatch.setattr("wtheta.io.healpix._scan", None)
    with pytest.raises(InputError, match="nside is 262144"):
        read_mask(table({"PIXEL": PIXELS}, NSIDE=2**18, ORDERING="RING"))
    monkeypatch.setattr("wtheta.survey.pixelset.MAX_PIXELS", PIXELS.size - 1)
    for source in (path, table({"PIXEL": PIXELS}, NSIDE=NSIDE, ORDERING="RING")):
        with pytest.raises(InputError, match=f"has {PIXELS.size:,} pixels"):
            read_mask(source)
