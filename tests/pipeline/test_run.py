import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from double_loop import cap

from wtheta.io.catalogs import read_catalog, write_catalog
from wtheta.io.maps import read_mask, write_map, write_mask
from wtheta.io.vectors import read_data_vector
from wtheta.measure import measure
from wtheta.mocks import Contamination, GalaxySampler, LognormalFields
from wtheta.mocks.synthetic import box_footprint, photo_z_bin
from wtheta.sphere.pixels import lon_lat_deg, pixel_centres
from wtheta.survey import AngularBins, CountMap, SkyMap, Tracer
from wtheta.theory import PLANCK, angular_spectra

SPEC = "lin:0.5deg:5deg:15"
CONFIG = f"""
cosmology = "planck"
[survey]
mask = "mask.fits"
nz = "nz.txt"
[[tracers]]
name = "cost: $5 or $_"
catalog = "galaxies0.fits"
[[tracers]]
catalog = "galaxies1.fits"
[weights]
maps = ["map0.fits", "map1.fits"]
[measure]
bins = "{SPEC}"
[bao]
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A contaminated survey on disk, and the w(theta) that the true weights give."""
    folder, rng = tmp_path_factory.mktemp("survey"), np.random.default_rng(0)
    mask = box_footprint(
        256, (0, 50), (-20, 20), holes=50, hole_radius_arcmin=(10, 30), least_coverage=0.7
    )
    ra, dec = lon_lat_deg(pixel_centres(256, mask.pixels))
    maps = [SkyMap(256, mask.pixels, np.sin(angle / 3)) for angle in (ra, dec)]
    nzs = [photo_z_bin(z, z + 0.1, 0.02) for z in (0.6, 0.8)]
    tracers = [Tracer(str(index), nz, bias=2.0) for index, nz in enumerate(nzs)]
    fields = LognormalFields.matching(angular_spectra(PLANCK, tracers, 6 * 512), mask, 512)
    contamination = Contamination(0.08 * maps[0].on(mask) - 0.02 * maps[1].on(mask))
    truth = []
    for index, field in enumerate(fields.draw(0, 0)):
        catalog = GalaxySampler(mask, 512).catalog(2e5, field, rng, contamination)
        rows = mask.locate(catalog)[0]
        truth.append(replace(catalog, weights=1 / (1 + contamination.multiplicative[rows])))
        write_catalog(folder / f"galaxies{index}.fits", catalog)
        write_map(
            folder / f"counts{index}.fits",
            CountMap(256, mask.pixels, np.bincount(rows, minlength=len(mask))),
        )
        write_map(folder / f"map{index}.fits", maps[index])
    write_mask(folder / "mask.fits", mask)
    z = np.arange(0.3, 1.3, 0.01)
    np.savetxt(
        folder / "nz.txt", np.transpose([z, *(np.interp(z, nz.z, nz.density) for nz in nzs)])
    )
    return folder, measure(truth, mask, AngularBins.parse(SPEC)).w


@pytest.fixture
def configure(files, tmp_path, monkeypatch):
    shutil.copytree(files[0], tmp_path / "in")
    monkeypatch.chdir(tmp_path)

    def write(*changes):
        text = CONFIG
        for old, new in changes:
            text = text.replace(old, new)
        (tmp_path / "in/config.toml").write_text(text)
        return "run", "in/config.toml", "--out", "out"

    return write


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_removes_the_contamination_and_agrees_with_the_single_commands(
    cli, configure, files, tmp_path
):
    out = cli.json(*configure())
    vector, raw = (read_data_vector(f"out/{name}.json") for name in ("wtheta", "wtheta-raw"))
    sigma = np.sqrt(np.diag(vector.covariance))
    assert np.abs((vector.w - files[1]) / sigma).max() < 0.7
    assert np.abs((raw.w - files[1]) / sigma).max() > 2
    for fit in out["weights"]:
        assert (
            np.abs(
                (np.array(fit["slope"]) - [0.08, -0.02]) / np.sqrt(np.diag(fit["slope_covariance"]))
            ).max()
            < 3.5
        )
    np.testing.assert_allclose(out["biases"], 2, rtol=0.15)

    again = cli.json("bao", "out/wtheta.json", "--cosmology", "planck")
    assert (again["alpha"], again["chi2"]) == pytest.approx((out["alpha"], out["chi2"]))
    weighted = read_catalog("out/weights/bin1/catalog.fits", weight="WEIGHT")
    alone = measure(weighted, read_mask("out/mask.fits"), AngularBins.parse(SPEC))
    vector = read_data_vector("out/wtheta-weighted.json")
    assert np.abs((alone.w - vector.w[15:]) / alone.shot_sigma).max() < 0.05
    listed = json.loads((tmp_path / "out/run.json").read_text())["files"]
    assert {tmp_path / "out" / name for name in [*listed, "run.json"]} == set(
        contents(tmp_path / "out")
    )
    assert f"{out['alpha']:.4f}" in (tmp_path / "out/report.html").read_text()


def test_count_maps_go_the_same_way(cli, configure, files):
    counts = 'catalog = "galaxies', 'counts = "counts'
    assert "counts at nside 512 or more" in cli.refusal(*configure(counts))
    cli.json(*configure(counts, ("[bao]", "")))
    assert "pixels are 0.23 deg" in cli.refusal("bao", "out/wtheta.json", "--cosmology", "planck")
    vector, raw = (read_data_vector(f"out/{name}.json") for name in ("wtheta", "wtheta-raw"))
    sigma = np.sqrt(np.diag(vector.covariance))
    assert np.std((vector.w - files[1]) / sigma) < 0.6
    assert np.mean((raw.w - files[1]) / sigma) > 1


def test_a_rerun_replaces_its_own_files_and_no_others(cli, configure, tmp_path):
    cli.json(*configure())
    (tmp_path / "out/notes.txt").write_text("mine")
    minimal = [
        ("[bao]", 'jackknife = 20\n[covariance]\nkind = "jackknife"'),
        ('[weights]\nmaps = ["map0.fits", "map1.fits"]', ""),
    ]
    status, text, _ = cli(*configure(*minimal))
    assert (status, "Covariance: jackknife" in text) == (0, True)
    names = {path.name for path in contents(tmp_path / "out")}
    assert {"notes.txt", "run.json", "wtheta.json"} <= names
    assert not {"bao.json", "mask.fits", "model.json", "wtheta-weighted.json"} & names
    (tmp_path / "out/bao.json").write_text("mine too")
    before = contents(tmp_path / "out")
    assert "bao.json exists, and is not as an earlier run left it" in cli.refusal(*configure())
    assert contents(tmp_path / "out") == before


def test_a_run_does_not_replace_its_own_input_or_lose_a_result_to_a_failure(
    cli, configure, tmp_path, monkeypatch
):
    cli.json(*configure())
    before = contents(tmp_path / "out")
    assert "would replace its input" in cli.refusal(
        *configure(('"mask.fits"', '"../out/mask.fits"'))
    )

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("wtheta.pipeline.results.write_bao_outputs", interrupt)
    assert cli(*configure())[0] == 130
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("map1.fits", "absent.fits", ["absent.fits", "does not exist"]),
        (
            '"galaxies1.fits"',
            '"galaxies1.fits"\nweight = "W_SYS"',
            ["galaxies1.fits", "W_SYS", "RA"],
        ),
        ("galaxies1.fits", "elsewhere.fits", ["elsewhere.fits", "mask.fits", "0%"]),
        ("[bao]", '[covariance]\nfile = "cov.txt"\n[bao]', ["cov.txt", "7 x 7", "30 points"]),
        ("[bao]", "[bao]\ntheta_range = '0.5deg:2.2deg'", ["misses the BAO peak"]),
        ("[bao]", 'jackknife = 10\n[covariance]\nkind = "jackknife"\n[bao]', ["10 samples"]),
        ('[[tracers]]\ncatalog = "galaxies1.fits"', "", ["nz.txt", "2 redshift bins"]),
    ],
)
def test_bad_input_is_refused_before_any_pair_is_counted(
    cli, configure, tmp_path, monkeypatch, old, new, words
):
    write_catalog("in/elsewhere.fits", cap(np.random.default_rng(1), 500, 2.0, 200.0))
    np.savetxt("in/cov.txt", np.eye(7))
    monkeypatch.delattr("wtheta.pipeline.weights_stage.measure_weightings")
    message = cli.refusal(*configure((old, new)))
    assert all(word in message for word in words), message
    assert not (tmp_path / "out").exists()


def test_the_demo_recovers_its_alpha_and_slopes(cli, tmp_path):
    out = cli.json("demo", "--out", tmp_path / "demo")
    assert abs(out["alpha"] - out["alpha_true"]) < 2.5 * out["sigma"]
    assert out["sigma"] < 0.035
    assert out["alpha_true"] == pytest.approx(20.388 / 19.596, abs=0.003)
    for fit in out["weights"]:
        error = np.subtract(fit["slope"], list(out["true_slopes"].values()))
        assert error @ np.linalg.solve(fit["slope_covariance"], error) < 20
    assert (tmp_path / "demo/survey/config.toml").exists()
