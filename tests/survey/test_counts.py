"""Count maps against their mask: omitted pixels, ordering and frame."""

import healpy as hp
import numpy as np
import pytest

from wtheta.errors import InputError
from wtheta.survey import CountMap, Footprint, SkyMap
from wtheta.survey.counts import align_counts
from wtheta.survey.overlap import place_map

NSIDE = 32
ALL = np.arange(12 * NSIDE**2)
LON, LAT = hp.pix2ang(NSIDE, ALL, nest=True, lonlat=True)
WIDE = Footprint(NSIDE, ALL, 1.0 * (np.abs(LAT) > 10))


def without_zeros(values):
    return CountMap(NSIDE, ALL[values > 0], values[values > 0])


@pytest.mark.parametrize("density", [0.05, 1, 5, 30])
@pytest.mark.parametrize("sigma", [0, 0.5, 1.2])
def test_omitted_zeros_are_empty(density, sigma):
    rng = np.random.default_rng(0)
    mask = Footprint(NSIDE, ALL, rng.uniform(0.02, 1, ALL.size))
    values = rng.poisson(density * mask.fraction * rng.lognormal(-(sigma**2) / 2, sigma, ALL.size))
    assert len(align_counts(without_zeros(values), mask, min_overlap=0.5)[1]) == ALL.size


def test_a_hole_is_missing_although_a_pixel_holds_one_galaxy():
    rng = np.random.default_rng(1)
    values = rng.poisson(60, ALL.size) * (ALL % 20 > 0)
    values[1] = 1
    _, mask = align_counts(without_zeros(values), WIDE, min_overlap=0.5)
    assert np.array_equal(mask.pixels, WIDE.pixels[WIDE.pixels % 20 > 0])


def test_holes_among_omitted_zeros_are_refused():
    values = np.random.default_rng(2).poisson(4, ALL.size) * (ALL % 8 > 0)
    with pytest.raises(InputError, match="Write 0 in the empty pixels"):
        align_counts(without_zeros(values), WIDE, min_overlap=0.5)


@pytest.mark.parametrize(("wrong", "right"), [("r2n", "nest"), ("n2r", "ring")])
def test_the_wrong_ordering_is_named(wrong, right):
    values = np.random.default_rng(3).poisson(30.0 * (np.abs(LAT) > 10))
    scrambled = CountMap(NSIDE, ALL, hp.reorder(values, **{wrong: True}))
    with pytest.raises(InputError, match=f"ordering={right} to the count map"):
        align_counts(scrambled, WIDE, min_overlap=0.5)


def test_counts_that_are_mostly_outside_the_mask_pass():
    values = np.random.default_rng(4).poisson(np.where(np.abs(LAT) > 10, 30, 600))
    assert len(align_counts(CountMap(NSIDE, ALL, values), WIDE, min_overlap=0.5)[1]) == len(WIDE)


@pytest.mark.parametrize("kind", [SkyMap, CountMap])
def test_a_map_that_matches_a_wide_mask_has_its_frame(kind):
    assert place_map(kind(NSIDE, WIDE.pixels, WIDE.fraction, None), WIDE).frame == "equatorial"


def test_edge_pixels_are_left_out_if_the_counts_were_not_cut_by_the_mask():
    rng = np.random.default_rng(5)
    mask = Footprint(NSIDE, ALL, 1.0 * (np.abs(LAT) > 13))
    cells = mask.at_nside(16)
    sky = rng.poisson(5, ALL.size)
    for kept, area in ((np.abs(LAT) > 13, cells), (1, cells.select(cells.fraction == 1))):
        counts = CountMap(16, np.arange(3072), (sky * kept).reshape(-1, 4).sum(axis=1))
        assert align_counts(counts, mask, min_overlap=0.5)[1].area_sr == pytest.approx(area.area_sr)
    with pytest.raises(InputError, match="uncovered part"):
        align_counts(counts, Footprint(NSIDE, ALL, (ALL // 4 % 9 + 1) / 9), min_overlap=0.5)
