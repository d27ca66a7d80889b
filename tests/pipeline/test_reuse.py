"""Whole runs that are repeated, changed or killed."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from tiny_survey import configure, copy_survey

from wtheta.io.maps import read_map, read_mask, write_map, write_mask
from wtheta.pipeline import run_analysis

STAGES = ["weights", "measurement"]


@pytest.fixture(autouse=True)
def _in_a_survey(tmp_path, tmp_path_factory, monkeypatch):
    copy_survey(tmp_path_factory, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rerun(cli, monkeypatch):
    """Run into one folder, without the figures, and return the stages that were reused."""
    monkeypatch.setattr("wtheta.pipeline.run.write_results", lambda *_: None)
    options = ("--out", "out", "--workers", 1)
    return lambda *changes: cli.json("run", configure(*changes), *options)["reused"]


def change_galaxies():
    Table.read("galaxies.fits")[1:].write("galaxies.fits", overwrite=True)


def change_mask():
    mask = read_mask("mask.fits")
    write_mask("mask.fits", replace(mask, fraction=mask.fraction * 0.99))


def change_map():
    """Its size and its time of modification stay."""
    before, sky_map = Path("depth.fits").stat(), read_map("depth.fits")
    write_map("depth.fits", replace(sky_map, values=sky_map.values**2))
    os.utime("depth.fits", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Path("depth.fits").stat().st_size == before.st_size


def change_nz():
    np.savetxt("nz.txt", np.loadtxt("nz.txt") + np.array([0.05, 0, 0]))


def change_covariance():
    np.savetxt("cov.txt", 2e-6 * np.eye(6))


def rewrite_all():
    for file in Path().glob("*.*"):
        file.write_bytes(file.read_bytes())


def test_a_changed_file_repeats_exactly_the_stages_that_depend_on_it(rerun):
    given = ("[measure]", '[covariance]\nfile = "cov.txt"\n[measure]')
    np.savetxt("cov.txt", 1e-6 * np.eye(6))
    assert rerun(given) == []
    for change, reused in (
        (rewrite_all, STAGES),
        (change_galaxies, []),
        (change_mask, []),
        (change_map, []),
        (change_covariance, STAGES),
        (change_nz, ["measurement"]),  # The de-biasing takes its shape from theory.
    ):
        change()
        assert rerun(given) == reused, change.__name__
    resumed, fresh = (run_analysis("config.toml", out) for out in ("out", "fresh"))
    assert (resumed.reused, fresh.reused) == (STAGES, [])
    np.testing.assert_allclose(resumed.vector.w, fresh.vector.w, rtol=0, atol=1e-13)
    np.testing.assert_allclose(resumed.vector.covariance, fresh.vector.covariance, rtol=1e-9)


def test_a_changed_setting_does_the_same(rerun):
    changes = [("[measure]", '[covariance]\nkind = "none"\n[measure]')]
    rerun(*changes)
    for change, reused in (
        (('0.7"\nbias', '0.7"\nname = "near"\nbias'), STAGES),
        (("bias = 1.8", "bias = 2"), ["measurement"]),
        (('deg:3"', 'deg:3"\njackknife = 8'), ["weights"]),
        (("lin:2deg", "lin:3deg"), []),
        (("nside = 32", "nside = 16"), []),
        (("nside = 16", "nside = 16\nmocks = 2\n[mocks]\nnside = 64"), STAGES),
        (('kind = "none"', 'kind = "jackknife"'), [*STAGES, "calibration"]),
        (("nside = 64", "nside = 64\nseed = 1"), STAGES),
        (("mocks = 2", "mocks = 0"), STAGES),
        (("Z:0.7:0.8", "Z:0.7:0.79"), []),
        (('name = "near"', 'name = "near"\nweight = "Z"'), []),
    ):
        changes.append(change)
        assert rerun(*changes) == reused, change


def test_without_weights_the_randoms_count_and_the_nz_does_not(rerun):
    galaxies, rng = Table.read("galaxies.fits"), np.random.default_rng(0)
    changes = [
        (
            '[weights]\nmaps = ["seeing.fits", "depth.fits"]\nnside = 32',
            '[covariance]\nkind="none"',
        ),
        ('mask = "mask.fits"', 'randoms = "randoms.fits"'),
    ]
    for _ in range(2):
        shuffled = {key: rng.permutation(galaxies[key]) for key in ("RA", "DEC")}
        Table(shuffled).write("randoms.fits", overwrite=True)
        assert rerun(*changes) == []
    change_nz()
    assert rerun(*changes) == ["measurement"]


def numbers(out):
    """The JSON and FITS files, less the lists of checksums, since other formats hold dates."""
    files = json.loads((out / "run.json").read_text())["files"]
    on_disk = {file.relative_to(out).as_posix() for file in out.rglob("*") if file.is_file()}
    assert on_disk == {*files, "run.json"}
    return {name: each for name, each in files.items() if name.endswith(".fits")} | {
        name: json.loads((out / name).read_text()) | {"files": None}
        for name in files
        if name.endswith(".json")
    }


def kill_and_resume(whole, out):
    """The whole run shows how many moments there are. Then one is killed again and again."""
    from killing import killed_at, watch

    from wtheta.threads import set_threads

    set_threads(1)
    moments = []
    watch(whole, lambda: moments.append(None))
    run_analysis("config.toml", whole)
    total, rng = len(moments), np.random.default_rng(0)
    chosen = rng.integers(total // 10, total // 2, 4).tolist()
    kills = [killed_at(each, out, lambda: run_analysis("config.toml", out)) for each in chosen]
    run_analysis("config.toml", out)
    return sum(kills)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_run_killed_at_random_moments_resumes_to_the_same_results_and_provenance(tmp_path):
    configure()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    whole, out = tmp_path / "whole", tmp_path / "out"
    kills = int(subprocess.check_output([sys.executable, __file__, whole, out], env=environment))
    assert kills >= 3
    assert numbers(out) == numbers(whole)
    sparse = [read_map(each / "weights/bin0/weights.hsp").values for each in (out, whole)]
    np.testing.assert_array_equal(*sparse)

    record, result = (json.loads((out / name).read_text()) for name in ("run.json", "wtheta.json"))
    names = ["mask.fits", "nz.txt", "galaxies.fits", "seeing.fits", "depth.fits"]
    for document, provenance in ((record, record), (result, result["extra"])):
        assert (document["format_version"], document["wtheta_version"]) == (1, version("wtheta"))
        assert provenance["versions"]["numpy"] == np.__version__
        assert provenance["settings"]["mocks"]["seed"] == 0
        assert provenance["settings"]["weights"]["cut"] == 0.2
        assert {Path(name): each for name, each in provenance["inputs"].items()} == {
            Path(name): hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in names
        }


if __name__ == "__main__":
    print(kill_and_resume(*map(Path, sys.argv[1:])))
