import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wtheta.errors import InputError
from wtheta.sphere.pixels import DEG2_PER_SR
from wtheta.sphere.region import Region
from wtheta.survey import Catalog
from wtheta.survey.polygon import polygon_footprint


def box(west, east, south, north):
    return [(west, south), (east, south), (east, north), (west, north), (west, south)]


def box_area(west, east, south, north):
    return np.radians(east - west) * np.ptp(np.sin(np.radians([south, north]))) * DEG2_PER_SR


def footprint(vertices, **options):
    return polygon_footprint(*np.transpose(vertices), **options)


@given(st.sets(st.integers(0, 12 * 8**2), min_size=2), st.sampled_from([1, 2, 4, 8]))
def test_fractions_equal_a_dense_mean(bounds, nside):
    bounds = np.sort(list(bounds))[: len(bounds) // 2 * 2]
    dense = np.cumsum(np.isin(np.arange(12 * 8**2), bounds)) % 2
    expected = dense.reshape(12 * nside**2, -1).mean(axis=1)
    pixels, fraction = Region(8, bounds).fractions(nside)
    np.testing.assert_array_equal(pixels, np.flatnonzero(expected))
    np.testing.assert_array_equal(fraction, expected[pixels])


@given(st.floats(-180, 360), st.floats(-90, 90), st.integers(0, 999), st.booleans())
def test_a_star_has_the_area_of_its_triangles(lon, lat, seed, reverse):
    rng = np.random.default_rng(seed)
    angle, radius = np.radians(np.arange(0, 360, 30) + rng.uniform(0, 20)), rng.uniform(3, 15, 12)
    polar = hp.ang2vec(np.radians(radius), angle % (2 * np.pi))
    turn = hp.Rotator(rot=(lon, lat - 90), inv=True).mat
    a, b, centre = polar @ turn.T, np.roll(polar, 1, axis=0) @ turn.T, turn[:, 2]
    # Van Oosterom and Strackee's solid angle of a triangle.
    halves = np.arctan2(np.abs(np.cross(a, b) @ centre), 1 + (a + b) @ centre + (a * b).sum(axis=1))
    mask = polygon_footprint(*hp.vec2ang(a[:: 1 - 2 * reverse], True), nside=64, edges="great")
    assert mask.area_sr == pytest.approx(2 * halves.sum(), rel=3e-4)


@pytest.mark.parametrize("limits", [(-30, 40, -50, -20), (330, 400, -50, -20), (0, 90, 60, 90)])
def test_straight_edges(limits):
    mask = footprint(box(*limits), nside=128, edges="straight")
    assert mask.area_deg2 == pytest.approx(box_area(*limits), rel=5e-4)
    with pytest.raises(InputError, match="edges=great or ,edges=straight"):
        footprint(box(*limits), nside=128)


def test_objects_beyond_the_boundary_are_outside_even_in_an_edge_pixel():
    lon, lat = np.random.default_rng(0).uniform(-5, 25, (2, 20_000))
    mask = footprint(box(0, 20, 1, 15), nside=8, edges="straight")
    truth = (lon > 0) & (lon < 20) & (lat > 1) & (lat < 15)
    assert np.mean(mask.locate(Catalog(lon, lat))[1] != truth) < 1e-3


def test_further_outlines_are_fields_or_holes():
    outer, hole, apart, beside = (0, 10, 0, 9), (2, 4, 2, 5), (50, 55, 0, 5), (10, 15, 0, 9)
    vertices = box(*outer) + box(*hole) + box(*apart) + box(*beside)
    expected = box_area(*outer) - box_area(*hole) + box_area(*apart) + box_area(*beside)
    mask = footprint(vertices, edges="straight")
    assert mask.area_deg2 == pytest.approx(expected, rel=3e-4)
    assert 2**19 < len(mask) <= 1.01 * 2**21


@pytest.mark.parametrize(
    ("vertices", "options", "message"),
    [
        ([(0, 0), (9, 9), (9, 0), (0, 9)], {}, "no edges cross"),
        ([(0, 0), (9, 9)], {}, "three or more"),
        ([(0, 0)], {}, "three or more"),
        ([(0, 0), (9, 0), (9, 99)], {}, "beyond 90"),
        ([(0, 0), (1e-5, 0), (0, 1e-5)], {}, "no area"),
        (box(0, 9, 0, 9) + box(5, 12, 1, 8), {}, "overlap"),
        (box(0, 9, 0, 9) + box(20, 22, 1, 3) + box(0, 9, 0, 9), {}, "overlap"),
        (box(0, 60, 0, 60), {"nside": 2**17}, "the limit is"),
        (box(0, 1, 0, 1), {"edges": "flat"}, "or 'straight'"),
        (box(0, 1, 0, 1), {"nside": 2**18}, "power of two"),
    ],
)
def test_refusals(vertices, options, message):
    with pytest.raises(InputError, match=message):
        footprint(vertices, **options)
