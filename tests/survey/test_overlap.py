from dataclasses import replace

import healpy as hp
import numpy as np
import pytest

from wtheta.errors import InputError
from wtheta.io.catalogs import read_catalog
from wtheta.io.maps import read_mask
from wtheta.survey import Catalog, CountMap, Footprint, SkyMap
from wtheta.survey.overlap import confirm_overlap, match_frames, place_map

NSIDE = 64
ALL = np.arange(12 * NSIDE**2)
LON, LAT = hp.pix2ang(NSIDE, ALL, nest=True, lonlat=True)


def mask_of(where, frame="equatorial"):
    return Footprint(NSIDE, ALL, where.astype(float), frame)


FIELD = mask_of((LON > 20) & (LON < 80) & (LAT > -60) & (LAT < -20))
WIDE = mask_of(np.abs(LAT) > 10)


def points(mask, n=20_000, seed=0):
    rng = np.random.default_rng(seed)
    pixels = rng.choice(mask.pixels, n, p=mask.fraction / mask.fraction.sum())
    lon, lat = hp.pix2ang(NSIDE * 64, pixels * 4096 + rng.integers(4096, size=n), True, True)
    return Catalog(lon, lat, None, mask.frame)


def galactic(catalog, frame):
    lon, lat = hp.Rotator(coord="CG")(catalog.lon_deg, catalog.lat_deg, lonlat=True)
    return Catalog(lon, lat, None, frame)


@pytest.mark.parametrize("mask", [FIELD, WIDE, Footprint(NSIDE, ALL, 1 - np.abs(LAT) / 100)])
def test_an_unstated_frame_is_found(mask, caplog):
    catalog, unstated = points(mask), replace(mask, frame=None)
    assert match_frames(catalog, unstated)[1].frame == "equatorial"
    assert match_frames(replace(catalog, frame=None), mask)[0].frame == "equatorial"
    assert not caplog.text
    assert match_frames(galactic(catalog, "galactic"), unstated)[1].frame == "equatorial"
    matched = match_frames(galactic(catalog, None), mask)
    assert matched[0].frame == "galactic"
    assert caplog.text.count("By the overlap") == 2
    assert match_frames(*matched) == matched
    assert unstated.frame is None


def test_frames_that_cannot_be_told():
    sky = mask_of(ALL >= 0)
    catalog = points(sky)
    assert match_frames(catalog, replace(sky, frame=None))[1].frame == "equatorial"
    assert [each.frame for each in match_frames(replace(catalog, frame=None), sky)] == [None, None]
    with pytest.raises(InputError, match="does not tell"):
        match_frames(catalog, replace(WIDE, frame=None))


@pytest.mark.parametrize("n", [1, 2, 10, 100, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_tiny_catalogs_pass(n, seed):
    catalog = points(FIELD, n, seed)
    assert confirm_overlap(*match_frames(catalog, replace(FIELD, frame=None))).all()


@pytest.mark.parametrize("clumps", [30, 100, 300, 1000])
def test_tight_clumps_pass(clumps):
    centres = points(FIELD, clumps)
    assert confirm_overlap(centres.select(np.arange(100_000) % clumps), FIELD).all()


def test_fractions_pass_and_outsiders_are_counted(caplog):
    mask = replace(FIELD, fraction=np.where(LON[FIELD.pixels] < 50, 1e-4, 1.0))
    catalog = points(mask)
    assert confirm_overlap(catalog, mask).all()
    assert not caplog.text
    moved = replace(catalog, lat_deg=np.r_[np.zeros(1500), catalog.lat_deg[1500:]])
    assert confirm_overlap(moved, mask).tolist() == [False] * 1500 + [True] * 18_500
    assert "1,500 of the 20,000" in caplog.text


def test_objects_of_zero_weight_have_no_say():
    catalog = points(WIDE, 50_000)
    inside = FIELD.locate(catalog)[1]
    np.testing.assert_array_equal(confirm_overlap(replace(catalog, weights=inside), FIELD), inside)


@pytest.mark.parametrize("frame", ["equatorial", None])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lon, lat: (np.radians(lon), np.radians(lat)), "radians, 100%"),
        (lambda lon, lat: (lat, lon), "swapped, 100%"),
        (lambda lon, lat: (lon / 15, lat), "hours, 100%"),
        (lambda lon, lat: (lon + 100, lat), "same survey"),
    ],
)
def test_the_cause_of_a_miss_is_named(spoil, cause, frame):
    catalog = points(FIELD)
    spoiled = Catalog(*spoil(catalog.lon_deg, catalog.lat_deg))
    with pytest.raises(InputError, match=cause):
        confirm_overlap(*match_frames(spoiled, replace(FIELD, frame=frame)))


def test_radians_that_land_inside_the_mask():
    mask = mask_of(LAT < 20)
    catalog = points(mask, 100)
    with pytest.raises(InputError, match="radians"):
        confirm_overlap(Catalog(np.radians(catalog.lon_deg), np.radians(catalog.lat_deg)), mask)


@pytest.mark.parametrize("mask", [FIELD, WIDE])
@pytest.mark.parametrize("frame", ["equatorial", None])
@pytest.mark.parametrize(("misread", "right"), [(hp.ring2nest, "NEST"), (hp.nest2ring, "RING")])
def test_the_wrong_ordering(mask, frame, misread, right):
    wrong = replace(mask, pixels=misread(NSIDE, mask.pixels), frame=frame)
    with pytest.raises(InputError, match=rf"\d+% of catalog .* were {right}, 100%"):
        confirm_overlap(*match_frames(points(mask), wrong))


def test_the_wrong_frame_with_most_inside():
    catalog, wrong = points(WIDE), replace(WIDE, frame="galactic")
    with pytest.raises(InputError, match="equatorial frame, 100%"):
        confirm_overlap(catalog, wrong)
    assert confirm_overlap(catalog, wrong, min_overlap=0).mean() > 0.8


@pytest.mark.parametrize("edge_deg", [22, 40, 58])
def test_an_empty_part_of_the_mask(edge_deg):
    catalog = points(FIELD.select(LON[FIELD.pixels] < edge_deg), 50_000)
    with pytest.raises(InputError, match="holds no object"):
        confirm_overlap(catalog, FIELD)
    assert confirm_overlap(catalog, FIELD, min_overlap=0).all()


def test_maps_are_placed():
    partial = SkyMap(NSIDE, FIELD.pixels, FIELD.fraction, None)
    assert place_map(partial, FIELD).frame == "equatorial"
    rotated = galactic(points(FIELD), None)
    pixels = hp.ang2pix(NSIDE, rotated.lon_deg, rotated.lat_deg, nest=True, lonlat=True)
    counts = place_map(CountMap(NSIDE, ALL, np.bincount(pixels, minlength=ALL.size), None), FIELD)
    assert (type(counts), counts.frame) == (CountMap, "galactic")
    with pytest.raises(InputError, match="does not tell"):
        place_map(SkyMap(NSIDE, WIDE.pixels, WIDE.fraction, None), FIELD)
    unknown = replace(FIELD, frame=None)
    assert place_map(partial, unknown).frame is None
    with pytest.raises(InputError, match="frame=galactic to the mask"):
        place_map(counts, unknown)


@pytest.mark.parametrize("keys", [("", ""), (",frame=galactic", ""), ("", ",frame=galactic")])
def test_2mrs(data, keys):
    catalog = read_catalog(f"{data}/2mrs/2MRS_group_member_catalog.dat{keys[0]}")
    catalog, mask = match_frames(catalog, read_mask(f"{data}/2mrs/mask_v3.fits{keys[1]}"))
    assert catalog.frame == mask.frame == ("galactic" if any(keys) else None)
    pixels = hp.ang2pix(256, catalog.lon_deg, catalog.lat_deg, lonlat=True)
    expected = hp.read_map(data / "2mrs/mask_v3.fits")[pixels] > 0
    np.testing.assert_array_equal(confirm_overlap(catalog, mask), expected)
    with pytest.raises(InputError, match="galactic frame"):
        confirm_overlap(replace(catalog, frame="galactic"), replace(mask, frame="equatorial"))
