"""Every public catalog, mask and map through the command line, against other readers."""

import healpy as hp
import healsparse
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table, vstack
from matplotlib.path import Path as Polygon
from scipy.spatial import KDTree

from wtheta.io.maps import read_mask

SDSS, FULL = "formats/redmapper_sdss_dr8/", "formats/healpix_fullsky/"
TEMPLATES = ["dust", "m10", "mcs", "mcsunwise", "stars", "unwise", "unwisescan"]
CATWISE = ["W1COV", "W2COV", "ABS_ECL_LAT", "DUST_AV", "STARS"]
MAPS = [
    *(f"sky-templates/map_{name}_NSIDE64.npy,ordering=ring" for name in TEMPLATES),
    *(f"catwise/catwise.fits:{name}" for name in CATWISE),
    "sky-templates/stardens-128.fits,ordering=nest",
    FULL + "selection_function_NSIDE64_G20.5.fits",
    FULL + "wmap_band_imap_r9_7yr_W_v4_1deg_nside32_masked.fits",
    FULL + "wmap_band_iqumap_r9_7yr_V_v4_udgraded32.fits:Q_STOKES",
    SDSS + "test_dr8_depth.fit:M50",
    SDSS + "test_dr8_depth_hs.fit:M50",
    SDSS + "test_sfd98_subregion.hsp",
]
MASKS = [
    "2mrs/mask_v3.fits",
    "catwise/catwise.fits:MASK",
    "catwise/S22_CatWISE_Mask_nside64.npy,ordering=ring",
    FULL + "BOSS_dr12_mask256_v2.fits",
    SDSS + "redmagic_test_mask_hs.fit",
    SDSS + "test_dr8_mask.fit",
    SDSS + "test_dr8_mask_hs.fit",
]


def oracle(data, source):
    """The nside, the NEST pixels and their values, by healpy, healsparse or astropy."""
    name, _, column = source.split(",")[0].partition(":")
    path = data / name
    if "_hs" in name or name.endswith(".hsp"):
        sparse = healsparse.HealSparseMap.read(str(path))
        values = sparse[sparse.valid_pixels]
        return (
            sparse.nside_sparse,
            sparse.valid_pixels,
            values[column.lower()] if column else values,
        )
    if name.startswith(SDSS):
        rows = fits.getdata(path)
        return 2048, hp.ring2nest(2048, rows["HPIX"]), rows[column or "FRACGOOD"]
    if name.endswith(".npy"):
        values = hp.reorder(np.load(path).astype(float), r2n=True)
    elif "stardens" in name:
        values = fits.getdata(path)["STARDENS"]
    else:
        values = hp.read_map(
            path, fits.getdata(path).names.index(column) if column else 0, nest=True
        )
    pixels = np.flatnonzero(np.isfinite(values) & ~hp.mask_bad(values))
    return hp.get_nside(values), pixels, values[pixels]


def saved(path, nside, pixels, values):
    cards = {"NSIDE": nside, "ORDERING": "NESTED", "COORDSYS": "G"}
    Table({"PIXEL": pixels, "SIGNAL": values}, meta=cards).write(path)
    return path


def slopes(cli, *arguments):
    return cli.json("weights", *arguments, "--method", "ols")["slope"]


def fit_nside(nside, pixels):
    """A linear trend is the same at any resolution, and a coarse fit is quick."""
    return nside >> max(0, int(np.log2(pixels.size / 100)) // 2)


def pair_counts(lon, lat, edges_deg):
    tree = KDTree(hp.ang2vec(np.array(lon), np.array(lat), lonlat=True))
    return (np.diff(tree.count_neighbors(tree, 2 * np.sin(np.radians(edges_deg) / 2))) / 2).tolist()


@pytest.mark.parametrize("source", MAPS)
def test_a_trend_with_each_map_comes_back(cli, data, tmp_path, source):
    nside, pixels, values = oracle(data, source)
    values = values.astype(float)
    # Part of the sky keeps the fit small. This part holds the Magellanic Clouds.
    kept = (pixels >= 8 * nside**2) | (pixels.size < 20_000)
    kept &= values <= np.quantile(values[kept], 0.999)
    pixels, values = pixels[kept], values[kept] - values[kept].mean()
    slope = 0.1 / np.abs(values).max()
    counts = saved(tmp_path / "counts.fits", nside, pixels, 1e4 * (1 + slope * values))
    mask = saved(tmp_path / "mask.fits", nside, pixels, np.ones(pixels.size))
    given = ("--counts", counts, "--mask", mask, "--map", f"{data / source},frame=galactic")
    assert slopes(cli, *given, "--nside", fit_nside(nside, pixels)) == pytest.approx(
        [slope], rel=1e-5
    )


@pytest.mark.parametrize("source", MASKS)
def test_counts_that_follow_each_mask_give_the_trend_put_in(cli, data, tmp_path, source):
    nside, pixels, fraction = oracle(data, source)
    pixels, fraction = pixels[fraction > 0], fraction[fraction > 0].astype(float)
    x = hp.pix2vec(nside, pixels, nest=True)[0]
    x = (x - np.average(x, weights=fraction)) / np.ptp(x)
    counts = saved(tmp_path / "counts.fits", nside, pixels, 1e4 * fraction * (1 + 0.1 * x))
    given = ("--counts", counts, "--map", saved(tmp_path / "x.fits", nside, pixels, x))
    found = slopes(
        cli,
        *given,
        "--mask",
        f"{data / source},frame=galactic",
        "--nside",
        fit_nside(nside, pixels),
    )
    assert found == pytest.approx([0.1], rel=1e-5)


def test_catwise_twins(cli, data):
    both = data / "catwise/catwise.fits"
    common = ("--map", f"{both}:ABS_ECL_LAT", "--nside", 64)
    first = slopes(cli, "--counts", f"{both}:COUNTS", "--mask", f"{both}:MASK", *common)
    counts = data / "catwise/catwise_S22.npy,ordering=nest,frame=galactic"
    assert slopes(cli, "--counts", counts, "--mask", data / MASKS[2], *common) == first
    assert first == pytest.approx([-9.31e-4], abs=1e-6)


def test_2mrs(cli, data):
    catalog, mask = data / "2mrs/2MRS_group_member_catalog.dat", data / MASKS[0]
    lat, lon = np.loadtxt(catalog, usecols=(1, 2)).T
    inside = hp.read_map(mask)[hp.ang2pix(256, lon, lat, lonlat=True)] > 0
    assert inside.sum() == 34_738
    result = cli.json("measure", catalog, "--mask", mask, "--bins", "lin:2deg:4deg:2")
    assert result["npairs"] == pair_counts(lon[inside], lat[inside], [2, 3, 4])


def test_a_catalog_in_sixteen_files(cli, data, tmp_path):
    folder = data / SDSS / "pixelized_dr8_test"
    rows = vstack([Table.read(path) for path in sorted(folder.glob("*_00*.fit"))])["RA", "DEC"]
    rows.write(tmp_path / "all.parquet")
    common = ("--randoms", tmp_path / "all.parquet", "--bins", "lin:0.02deg:0.06deg:2")
    sources = [folder / "*.fit", *folder.glob("*master*"), tmp_path / "all.parquet"]
    first, *others = (cli.json("measure", source, *common) for source in sources)
    assert first["npairs"] == pair_counts(rows["RA"], rows["DEC"], [0.02, 0.04, 0.06])
    assert [other["w"] for other in others] == [first["w"]] * 2


def test_a_redshift_bin_of_a_catalog_with_vector_columns(cli, data):
    rows = fits.getdata(path := data / SDSS / "test_dr8_gals_with_zred.fit")
    rows = rows[(rows["ZRED"] >= 0.2) & (rows["ZRED"] < 0.4)]
    source = f"{path},bin=zred:0.2:0.4,z=zred,zerr=zred_e"
    result = cli.json("measure", source, "--randoms", path, "--bins", "lin:0.02deg:0.06deg:2")
    assert result["npairs"] == pair_counts(rows["RA"], rows["DEC"], [0.02, 0.04, 0.06])


def test_the_des_outline(cli, data, tmp_path):
    path = data / "des-footprint/des-round19-poly.txt"
    assert read_mask(path).area_deg2 == pytest.approx(5083, rel=1e-3)
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(-70, 110, 60_000), np.degrees(np.arcsin(rng.uniform(-0.95, 0.1, 60_000)))

    def gnomonic(lon, lat):
        """A projection that draws great circles straight."""
        x, y, z = hp.Rotator(rot=(20, -35)).mat @ hp.ang2vec(lon, lat, lonlat=True).T
        return np.column_stack([y / x, z / x])

    inside = Polygon(gnomonic(*np.loadtxt(path).T)).contains_points(gnomonic(ra, dec))
    Table({"RA": ra[inside], "DEC": dec[inside]}).write(catalog := tmp_path / "c.fits")
    result = cli.json("measure", catalog, "--mask", path, "--bins", "lin:2deg:4deg:2")
    expected = np.array(pair_counts(ra[inside], dec[inside], [2, 3, 4]))
    np.testing.assert_allclose(result["npairs"], expected, rtol=3e-4)
    assert np.all(np.abs(result["w"]) < 4 / np.sqrt(expected))
