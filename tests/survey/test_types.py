import healpy as hp
import numpy as np
import pytest
from scipy.integrate import quad

from wtheta.errors import InputError
from wtheta.survey import (
    AngularBins,
    Catalog,
    CountMap,
    CovarianceTerm,
    DataVector,
    Footprint,
    RedshiftDistribution,
    SkyMap,
    Tracer,
    parse_angle_deg,
)

ALL = np.arange(12 * 16**2)
VALUES = np.random.default_rng(0).random(ALL.size)
TRACERS = [Tracer("a"), Tracer("b")]


def test_angles_and_bins():
    assert parse_angle_deg("90arcmin") == parse_angle_deg("5400 arcsec") == 1.5
    assert parse_angle_deg(f"{np.pi}rad") == pytest.approx(180)
    np.testing.assert_allclose(AngularBins.parse("log:6arcmin:10deg:2").edges_deg, [0.1, 1, 10])
    assert AngularBins.parse("lin:0deg:4deg:2").midpoints_deg.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: parse_angle_deg("0.5"), "unit"),
        (lambda: AngularBins.parse("log:0deg:1deg:3"), "start at 0"),
        (lambda: AngularBins.parse("lin:1deg:200deg:3"), "180"),
        (lambda: AngularBins.parse("lin:1deg:2deg:0"), "0 angular bins"),
        (lambda: Catalog([0, 0], [0, 91]), "beyond 90.*row 2"),
        (lambda: Catalog([np.nan], [0]), "not a number"),
        (lambda: Catalog([0], [0], [-1]), "negative"),
        (lambda: Footprint(3, [0], [1.0]), "power of two"),
        (lambda: Footprint(1, [0], [np.nan]), "0 to 1"),
        (lambda: Footprint(1, [12], [1.0]), "0 to 11"),
        (lambda: Footprint(1, [2, 2], [1.0, 1.0]), "twice"),
        (lambda: CountMap(1, [0, 1], [-0.5, 0.5]), "overdensities"),
        (lambda: RedshiftDistribution([1, 0], [1, 1]), "increase"),
        (lambda: CovarianceTerm([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: DataVector(TRACERS, [[0, 1], [1, 0]], [1, 1], [0, 0]), "same tracers"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_catalog_owns_native_doubles():
    given = np.array([-5, 0, 5, 0], ">f4")[::2]
    catalog = Catalog(given, given)
    given[:] = 0
    assert catalog.lon_deg.dtype == np.float64
    assert not catalog.lon_deg.flags.writeable
    expected = hp.ang2vec(np.array([355.0, 5]), np.array([-5.0, 5]), lonlat=True)
    np.testing.assert_allclose(catalog.vectors(None), expected, atol=1e-15)


@pytest.mark.parametrize("dtype", [float, bool, np.uint8])
@pytest.mark.parametrize("nside", [1, 4, 64])
def test_a_footprint_at_other_resolutions(dtype, nside):
    fraction = np.where(VALUES > 0.05, VALUES if dtype is float else 1, 0).astype(dtype)
    mask = Footprint(16, ALL[::-1], fraction[::-1]).at_nside(nside)
    expected = hp.ud_grade(fraction.astype(float), nside, order_in="NEST")
    np.testing.assert_array_equal(mask.pixels, np.flatnonzero(expected))
    np.testing.assert_allclose(mask.fraction, expected[expected > 0])
    assert mask.area_deg2 == pytest.approx(fraction.sum() * hp.nside2pixarea(16, degrees=True))


@pytest.mark.parametrize("nside", [4, 16, 32])
def test_a_map_on_a_footprint(nside):
    values = np.where((VALUES > 0.3) & (ALL > 100), VALUES, hp.UNSEEN)
    expected = hp.ud_grade(values, nside, order_in="NEST")
    sky = Footprint(nside, np.arange(expected.size), np.ones(expected.size))
    found = SkyMap(16, ALL, np.where(values > 0, values, np.nan)).on(sky)
    np.testing.assert_allclose(found, np.where(expected > 0, expected, np.nan))


@pytest.mark.parametrize("nside", [4, 16])
def test_a_galactic_map_on_an_equatorial_footprint(nside):
    centres = hp.Rotator(coord="CG")(*hp.pix2ang(16, ALL, nest=True))
    expected = hp.ud_grade(VALUES[hp.ang2pix(16, *centres, nest=True)], nside, order_in="NEST")
    sky = Footprint(nside, np.arange(expected.size), np.ones(expected.size))
    np.testing.assert_allclose(SkyMap(16, ALL, VALUES, "galactic").on(sky), expected)


def test_mean_redshift():
    z, n = [0.1, 0.3, 0.8, 0.9], [0, 5, 2, -0.01]
    area, moment = (
        quad(lambda x, k=k: x**k * np.interp(x, z, n), 0.1, 0.9, points=z)[0] for k in (0, 1)
    )
    assert RedshiftDistribution(z, n).mean == pytest.approx(moment / area, rel=1e-12)


def test_cuts_act_on_data_and_covariance():
    bins = AngularBins.parse("lin:0deg:3deg:3")
    vector = DataVector.from_blocks(TRACERS, [(0, 0), (1, 0)], bins, np.arange(6.0))
    for key in "ab":
        vector = vector.with_covariance(key, CovarianceTerm(np.diag(np.arange(6.0))))
    assert vector.rows(0, 1).tolist() == vector.rows(1, 0).tolist() == [3, 4, 5]
    cut = vector.select(vector.inside(0.5, 2.5))
    assert (cut.w.tolist(), cut.covariance.tolist()) == ([1, 4], [[2, 0], [0, 8]])
