"""The weights' options through whole runs and validations, on a small simulated survey."""

import json

import numpy as np
import pytest
from astropy.table import Table
from scipy.special import chdtrc

from wtheta.io.correction import read_correction
from wtheta.io.maps import read_map, write_map, write_mask
from wtheta.io.vectors import read_data_vector
from wtheta.mocks.synthetic import property_maps
from wtheta.pipeline import read_config
from wtheta.pipeline.simulation import read_recipe

SIMULATED = """
cosmology = "planck"
[survey.box]
nside = 128
ra_deg = [0, 60]
dec_deg = [-20, 20]
least_coverage = 0.7
[[tracers]]
photo_z = [0.2, 0.4]
photo_z_error = 0.02
density_per_arcmin2 = 0.004
bias = 1.5
[weights]
simulated_maps = 6
nside = 32
[measure]
bins = "lin:2deg:8deg:3"
[mocks]
nside = 128
slopes = [0.05, -0.03, 0, 0.02, 0, 0]
"""
FROM_FILES = """
cosmology = "planck"
[survey]
mask = "mask.fits"
[[tracers]]
catalog = "galaxies.fits,z=Z,zerr=DZ,bin=Z:0.2:0.3"
compare_weight = "TRUE"
compare_above = "3.5deg"
[[tracers]]
catalog = "galaxies.fits,z=Z,zerr=DZ,bin=Z:0.3:0.4"
compare_weight = "WRONG"
[weights]
maps = ["map0.fits", "map1.fits", "map3.fits"]
nside = 32
cut = 0.12
[measure]
bins = "lin:2deg:8deg:3"
[mocks]
nside = 128
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def configured(tmp_path, text, *changes):
    for old, new in changes:
        text = text.replace(old, new)
    (tmp_path / "config.toml").write_text(text)
    return "config.toml"


@pytest.fixture
def galaxies(tmp_path):
    mocks = read_recipe(read_config(configured(tmp_path, SIMULATED)), contaminated=True).build()
    (catalog,), mask = mocks.catalogs(0), mocks.footprint
    write_mask("mask.fits", mask)
    for each in property_maps(mask, 6):
        write_map(f"{each.name}.fits", each)
    systematics = mocks.contamination.multiplicative[mask.locate(catalog)[0]]
    z = np.random.default_rng(0).uniform(0.2, 0.4, len(catalog))
    table = Table({"RA": catalog.lon_deg, "DEC": catalog.lat_deg, "Z": z, "DZ": 0 * z + 0.02})
    table["TRUE"], table["WRONG"] = 1 / (1 + systematics), 1 + 2 * systematics
    table.write("galaxies.fits")
    return table


def test_validation_passes_with_weights_and_fails_without(cli, tmp_path):
    command = "validate", configured(tmp_path, SIMULATED), "--out", "out", "--workers", 1
    found = cli.json(*command, "-n", 24)
    assert abs(found["chi2_per_coefficient"] - 1) < 0.1 + 3 * found["chi2_per_coefficient_error"]
    worst = {name: each["beyond_3_errors"] for name, each in found["worst_offset_sigma"].items()}
    assert max(worst["debiased"], worst["calibrated"]) < 0.1 < worst["raw"]
    curves = Table.read("out/weights/curves.ecsv")
    pooled = (curves["debiased_clean"] + curves["debiased_contaminated"]) / 2
    assert found["max_bias_sigma"] == pytest.approx(np.abs(pooled).max())
    assert (curves["weighted_clean"] < 0).all()
    assert len(list((tmp_path / "out/weights").glob("*.pdf"))) == 5
    configured(tmp_path, SIMULATED, ("0.05, -0.03", "0.04, -0.03"))
    assert "mocks that differ" in cli.refusal(*command, "-n", 2)


def test_threads_give_the_same_mocks_as_one_process(cli, tmp_path):
    config = configured(tmp_path, SIMULATED)
    alone, threaded = (
        cli.json("validate", config, "-n", 3, "--out", name, *options)
        for name, options in (("one", ["--workers", 1]), ("two", ["--threads", 2]))
    )
    assert alone == threaded


def test_additive_contamination_is_subtracted(cli, tmp_path):
    changes = (
        ("nside = 32", "nside = 32\nsubtract = true"),
        ("slopes", 'contamination = "additive"\nslopes'),
    )
    config = configured(tmp_path, SIMULATED, *changes)
    worst = cli.json("validate", config, "-n", 6, "--out", "out", "--workers", 1)[
        "worst_offset_sigma"
    ]
    assert worst["debiased"]["beyond_3_errors"] < 0.1 < worst["raw"]["beyond_3_errors"]


def test_bins_of_one_file_get_their_n_z_row_weights_and_comparisons(cli, tmp_path, galaxies):
    found = cli.json("run", configured(tmp_path, FROM_FILES), "--out", "out")
    vector, weighted = (read_data_vector(f"out/wtheta{name}.json") for name in ("", "-weighted"))
    assert list(vector.covariances) == ["gaussian", "stat", "sys"]
    assert (vector.w > weighted.w)[::3].all()
    assert [t.nz.mean for t in vector.tracers] == pytest.approx([0.25, 0.35], abs=0.002)
    right, wrong = found["comparisons"]
    assert (right["points"], wrong["points"]) == (2, 3)
    assert chdtrc(wrong["modes"], wrong["chi2_stat_sys"]) < 1e-3
    assert chdtrc(right["modes"], right["chi2_stat_sys"]) > 1e-3
    change = (read_data_vector("out/wtheta-compared.json").w - vector.w)[3:]
    chi2 = change @ np.linalg.solve(vector.covariance[3:, 3:], change)
    assert wrong["chi2_total"] == pytest.approx(chi2)

    mask = read_map("out/mask.fits")
    for index, model in enumerate(found["weights"]):
        rows = Table.read(f"out/weights/bin{index}/catalog.fits")
        assert np.array_equal(rows["RA"], galaxies["RA"][rows["ROW"]])
        assert (model["before_cut"]["count"], model["after_cut"]["count"]) == (
            len(rows),
            np.count_nonzero(rows["WEIGHT"]),
        )
        assert model["after_cut"]["count"] < len(rows)
        sparse, dense = (read_map(f"out/weights/bin{index}/weights.{e}") for e in ("hsp", "fits"))
        assert np.array_equal(sparse.pixels, mask.pixels)
        assert np.array_equal(sparse.values, dense.values)

    cli.json("weights", "galaxies.fits", "--apply", "out/weights/bin1", "--out", "other")
    assert np.array_equal(Table.read("other/catalog.fits")["WEIGHT"][rows["ROW"]], rows["WEIGHT"])
    galaxies["DEC"] += 50
    galaxies.write("north.fits")
    assert "inside the mask" in cli.refusal(
        "weights", "north.fits", "--apply", "out/weights/bin1", "--out", "none"
    )


def test_mocks_calibrate_a_run_with_the_kind_of_fit_that_the_data_had(cli, tmp_path, galaxies):
    config = configured(tmp_path, FROM_FILES, ("cut = 0.12", 'mocks = 6\nmethod = "auto"'))
    found = cli.json("run", config, "--out", "out", "--workers", 1)
    closed, mocked = (read_correction(f"out/correction{name}.json") for name in ("", "-mocks"))
    vector, weighted = (read_data_vector(f"out/wtheta{name}.json") for name in ("", "-weighted"))
    np.testing.assert_allclose(vector.w, weighted.w - mocked.offset)
    np.testing.assert_allclose(
        vector.covariances["stat"].matrix, found["calibration_factor"] * closed.statistical
    )
    assert 0.4 < found["calibration_factor"] < 2
    assert np.sum(mocked.offset) / np.sum(closed.over_correction(weighted.w)) == pytest.approx(
        1, abs=0.7
    )
    (manifest,) = (tmp_path / "out/calibration-mocks").glob("*/mocks.json")
    kinds = [
        each["options"]["method"] for each in json.loads(manifest.read_text())["settings"]["fits"]
    ]
    assert kinds == [each["estimator"] for each in found["weights"]]
