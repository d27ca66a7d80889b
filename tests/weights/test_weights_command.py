"""``wtheta weights`` on simulated files and on real surveys."""

import json

import healpy
import numpy as np
import pytest
from astropy.table import Table
from weights_simulation import Survey, catalog_of, pixel_correlation

from wtheta.io.atomic import atomic_file
from wtheta.io.maps import read_counts, read_map, read_mask

SURVEY = Survey(nside=32, area_deg2=3000, per_deg2=10, clustering=3e-6, n_maps=2)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """The arguments for a small survey, whose files are written by other libraries."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    catalog = catalog_of(SURVEY.counts(rng, np.array([0.07, 0.0])), rng)
    Table({"RA": catalog.lon_deg, "DEC": catalog.lat_deg}).write("galaxies.fits")
    Table({"RA": catalog.lon_deg, "DEC": -catalog.lat_deg}).write("elsewhere.fits")
    sky = np.full((3, 12 * 32**2), healpy.UNSEEN, dtype=np.float32)
    sky[:, SURVEY.footprint.pixels] = [SURVEY.footprint.fraction, *SURVEY.values]
    sky[2, SURVEY.footprint.pixels[:9]] = healpy.UNSEEN
    healpy.write_map("mask.fits", sky[0], nest=True, coord="C")
    healpy.write_map("maps.fits", sky[1:], nest=True, coord="C", column_names=["A", "B"])
    return ["weights", "galaxies.fits", "--mask", "mask.fits", "--map", "maps.fits:A"]


def test_the_folder_holds_matching_weights_mask_model_and_catalog(cli, files, tmp_path):
    result = cli.json(*files, "--map", "maps.fits:B", "--cut", 0.12, "--out", "out")
    out = tmp_path / "out"
    names = {"catalog.fits", "mask.fits", "model.json", "weights.fits", "weights.hsp"}
    assert {path.name for path in out.iterdir()} == names
    model = json.loads((out / "model.json").read_text())
    assert model.items() >= ({"format": "wtheta-weights", "format_version": 1} | result).items()
    assert set(model["files"]) == names - {"model.json"}
    assert abs(result["slope"][0] - 0.07) < 3.5 * result["slope_covariance"][0][0] ** 0.5
    assert result["missing_area_deg2"][0] == 0 < result["missing_area_deg2"][1]
    lost = result["cut_area_deg2"] + result["missing_area_deg2"][1]
    assert result["area_deg2"] + lost == pytest.approx(SURVEY.footprint.area_deg2)

    given, written = Table.read("galaxies.fits"), Table.read(out / "catalog.fits")
    assert np.array_equal(given["RA"], written["RA"])
    rows = healpy.ang2pix(32, given["RA"], given["DEC"], nest=True, lonlat=True)
    weights, mask = (healpy.read_map(out / n, nest=True) for n in ("weights.fits", "mask.fits"))
    assert np.array_equal(written["WEIGHT"], np.where(mask > 0, weights, 0)[rows])
    assert (written["WEIGHT"] == 0).any()

    weighted = ["weights", out / "catalog.fits", "--weight", "WEIGHT", "--mask", out / "mask.fits"]
    again = cli.json(*weighted, "--map", "maps.fits:A")
    assert abs(again["slope"][0]) < 2 * again["slope_covariance"][0][0] ** 0.5
    cli.json(*files, "--out", "out")


def test_measure_takes_the_output_and_finds_less_correlation(cli, files):
    cli.json(*files, "--out", "out")
    bins = ["--bins", "lin:2deg:4deg:1"]
    raw = cli.json("measure", "galaxies.fits", "--mask", "mask.fits", *bins)
    weighted = cli.json(
        "measure", "out/catalog.fits", "--mask", "out/mask.fits", "--weight", "WEIGHT", *bins
    )
    assert abs(weighted["w"][0]) < raw["w"][0] / 2


def test_a_repeated_map_has_a_null_slope(cli, files):
    result = cli.json(*files, "--map", "maps.fits:A")
    assert result["slope"] == [pytest.approx(cli.json(*files)["slope"][0]), None]
    status, out, _ = cli(*files, "--map", "maps.fits:A")
    assert status == 0
    assert "repeats maps.fits:A" in out


@pytest.mark.parametrize(
    ("position", "argument", "message"),
    [
        (1, "absent.fits", "absent.fits does not exist"),
        (1, "elsewhere.fits", "inside the mask"),
        (5, "maps.fits:DEPTH", "DEPTH"),
    ],
)
def test_bad_input_leaves_no_output(cli, files, tmp_path, position, argument, message):
    files[position] = argument
    assert message in cli.refusal(*files, "--out", "out")
    assert not (tmp_path / "out").exists()


def test_other_files_are_never_replaced(cli, files, tmp_path):
    before = (tmp_path / "mask.fits").read_bytes()
    assert "not as an earlier run left it" in cli.refusal(*files, "--out", ".")
    assert (tmp_path / "mask.fits").read_bytes() == before
    (tmp_path / "out").mkdir()
    (tmp_path / "out/catalog.fits").write_text("mine")
    assert "not as an earlier run left it" in cli.refusal(*files, "--out", "out")


@pytest.mark.parametrize("name", ["counts.fits", "mask.fits", "catalog.fits"])
def test_a_file_added_or_edited_after_a_fit_is_kept(cli, files, tmp_path, name):
    cli.json(*files, "--out", "out")
    (tmp_path / "out" / name).write_text("mine")
    assert name in cli.refusal(*files, "--out", "out")
    assert (tmp_path / "out" / name).read_text() == "mine"


def test_an_earlier_fit_is_kept_if_it_is_an_input(cli, files):
    cli.json(*files, "--out", "out")
    files[3] = "out/mask.fits"
    assert "would replace its input" in cli.refusal(*files, "--out", "out")


def test_slopes_are_given_although_the_cut_leaves_nothing(cli, files, tmp_path):
    result = cli.json(*files, "--cut", 1e-12)
    assert result["slope"] == cli.json(*files)["slope"]
    assert (result["area_deg2"], result["weight_range"]) == (0, None)
    assert "leaves nothing" in cli.refusal(*files, "--cut", 1e-12, "--out", "out")
    assert not (tmp_path / "out").exists()


def test_a_failed_write_keeps_the_earlier_fit(cli, files, tmp_path, monkeypatch):
    def full_disk(*arguments):
        with atomic_file(arguments[0]):
            raise OSError(28, "No space left on device")

    cli.json(*files, "--out", "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    monkeypatch.setattr("wtheta.io.weights.write_catalog", full_disk)
    assert "No space left" in cli.refusal(*files, "--cut", 0.1, "--out", "out")
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


@pytest.fixture
def catwise(data):
    path = data / "catwise/catwise.fits"
    return path, ["weights", "--counts", f"{path}:COUNTS", "--mask", f"{path}:MASK"]


@pytest.mark.parametrize("nside", [[], ["--nside", 64]])
def test_catwise_slope_with_ecliptic_latitude(cli, catwise, nside):
    path, command = catwise
    result = cli.json(*command, "--map", f"{path}:ABS_ECL_LAT", "--method", "ols", *nside)
    assert result["slope"] == [pytest.approx(-9.31e-4, abs=0.005e-4)]
    # Shot noise alone would give 16 sigma.
    assert 10 < 9.31e-4 / result["slope_covariance"][0][0] ** 0.5 < 16


@pytest.mark.parametrize("method", ["ols", "auto"])
def test_catwise_weights_remove_the_excess_correlation(cli, catwise, tmp_path, method):
    path, command = catwise
    maps = [f"--map={path}:{column}" for column in ("ABS_ECL_LAT", "DUST_AV", "STARS")]
    cli.json(*command, "--log-map", f"{path}:W1COV", *maps, "--method", method, "--out", tmp_path)
    mask = read_mask(tmp_path / "mask.fits")
    raw, weighted = read_counts(f"{path}:COUNTS"), read_map(tmp_path / "counts.fits")
    fields = [(values := each.on(mask)) / values.mean(dtype=float) - 1 for each in (raw, weighted)]
    before, after = pixel_correlation(mask, fields, [2, 4])[:, 0]
    assert before == pytest.approx(4.7e-4, abs=0.1e-4)
    assert after == pytest.approx(0.5e-4, abs=0.1e-4)


@pytest.mark.parametrize("method", ["ols", "auto"])
def test_2mrs_has_no_trend_with_dust_or_stars(cli, data, method):
    result = cli.json(
        *("weights", f"{data}/2mrs/2MRS_group_member_catalog.dat,frame=galactic"),
        *("--mask", data / "2mrs/mask_v3.fits", "--method", method),
        *(
            f"--map={data}/sky-templates/map_{name}_NSIDE64.npy,frame=equatorial,ordering=ring"
            for name in ("dust", "stars")
        ),
    )
    assert result["dof"] == 2
    assert result["chi2_null"] < 5.99  # the 95% point
