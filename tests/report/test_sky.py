import healpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

from wtheta.report import footprint_figure, weights_figure
from wtheta.report.graticule import Graticule
from wtheta.report.projection import Azimuthal, Mollweide, views_of
from wtheta.report.style import RED
from wtheta.sphere import pixels as hp
from wtheta.survey import Footprint, SkyMap

PROJECTIONS = st.builds(Mollweide, st.floats(0, 360)) | st.builds(
    Azimuthal, st.floats(0, 360), st.floats(-90, 90)
)


def region(nside, rule):
    pixels = np.arange(12 * nside**2)
    return nside, pixels[rule(*hp.lon_lat_deg(hp.pixel_centres(nside, pixels)))]


def discs(nside, radius_deg, *centres):
    vectors = [healpy.ang2vec(*each, lonlat=True) for each in centres]
    parts = [healpy.query_disc(nside, each, np.radians(radius_deg), nest=True) for each in vectors]
    return nside, np.unique(np.concatenate(parts))


FOOTPRINTS = {
    "across zero": (region(64, lambda ra, dec: ((ra < 50) | (ra > 310)) & (abs(dec + 45) < 9)), 1),
    "south pole": (region(32, lambda ra, dec: dec < -50), 1),
    "off the north pole": (discs(256, 8, (270, 86)), 1),
    "full sky": (region(16, lambda ra, dec: dec > -91), 1),
    "two caps": (region(32, lambda ra, dec: abs(dec) > 30), 1),
    "wide across zero": (region(32, lambda ra, dec: (abs(ra - 150) > 60) & (abs(dec) < 20)), 1),
    "tiny": (discs(8192, 0.1, (0, 0)), 1),
    "deep fields": (discs(1024, 1, (35, -5), (150, 2), (54, -28)), 3),
}


@given(PROJECTIONS)
def test_projections_keep_areas_and_invert(projection):
    points = np.random.default_rng(0).uniform(-0.9, 0.9, (50, 2))
    at, step = projection.to_sky(points), 1e-6
    np.testing.assert_allclose(projection.to_plane(at), points, atol=1e-5)
    right, up = ((projection.to_sky(points + each) - at) / step for each in step * np.eye(2))
    # The sign says that the sky is seen from inside, with east to the left of north.
    np.testing.assert_allclose(np.sum(np.cross(right, up) * at, axis=1), -1, atol=1e-4)


def test_mollweide_is_healpy_s():
    vectors = hp.pixel_centres(8, np.arange(768))
    theirs = np.transpose(healpy.projector.MollweideProj(rot=(77, 0)).vec2xy(*vectors.T))
    np.testing.assert_allclose(Mollweide(77).to_plane(vectors), np.sqrt(2) * theirs, atol=2e-3)


@pytest.mark.parametrize("name", FOOTPRINTS)
def test_the_whole_footprint_is_drawn_with_its_area_and_values(name):
    (nside, pixels), count = FOOTPRINTS[name]
    sky_map = SkyMap(nside, pixels, np.where(pixels < np.median(pixels), 0.9, 1.1))
    panels = weights_figure({"bin": sky_map}).axes[:-1]
    assert len(panels) == count
    area = 0
    for axes, view in zip(panels, views_of(nside, pixels), strict=True):
        image, (left, right, bottom, top) = axes.images[0].get_array(), axes.images[0].get_extent()
        rows, columns = np.nonzero(image.min(axis=2) < 255)
        cell = np.array([right - left, top - bottom]) / image.shape[1::-1]
        area += rows.size * cell.prod()
        points = (left, bottom) + (np.column_stack([columns, rows]) + 0.5) * cell
        found = hp.pixels_of(nside, view.projection.to_sky(points))
        is_red = image[rows, columns, 0] > image[rows, columns, 2]
        assert np.mean(is_red == (found >= np.median(pixels))) > 0.999
        assert axes.bbox.width / axes.bbox.height == pytest.approx((right - left) / (top - bottom))
    assert area == pytest.approx(pixels.size * hp.pixel_area_sr(nside), rel=0.02)


@pytest.mark.parametrize("name", FOOTPRINTS)
def test_each_label_names_the_line_that_it_is_on(name):
    def degrees(text):
        return float(text.replace("equator", "0").replace("\N{MINUS SIGN}", "-").rstrip("°"))

    def offsets(point, text):
        lon, lat = hp.lon_lat_deg(view.projection.to_sky(np.array([point])))
        return abs((lon[0] - degrees(text) + 180) % 360 - 180), abs(lat[0] - degrees(text))

    view = views_of(*FOOTPRINTS[name][0])[0]
    graticule = Graticule.of(view, 5)
    (below, left), edge = graticule.ticks, view.low[0] * isinstance(view.projection, Azimuthal)
    errors = [offsets((x, view.low[1]), text)[0] for x, text in below.items()]
    errors += [offsets((edge, y), text)[1] for y, text in left.items()]
    errors += [min(offsets(point, text)) for point, text in graticule.inner]
    assert len(errors) >= 5
    assert max(errors) < 1e-3 * np.degrees(view.size[0])


def test_the_cut_is_red_and_the_frame_is_named():
    nside, pixels = discs(2048, 10, (100, 40))
    mask = Footprint(nside, pixels, np.full(pixels.size, 0.8), "galactic")
    kept = mask.select(~np.isin(pixels, discs(nside, 5, (100, 40))[1]))
    axes = footprint_figure(mask, kept).axes[0]
    image = axes.images[0].get_array()
    is_red = np.all(np.abs(image / 255 - to_rgb(RED)) < 0.01, axis=2)
    assert is_red.sum() / (image.min(axis=2) < 255).sum() == pytest.approx(0.25, abs=0.01)
    assert axes.get_xlabel() == "Galactic longitude"
