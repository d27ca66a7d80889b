import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client

from wtheta.io.mockfolder import read_mocks
from wtheta.io.vectors import read_data_vector
from wtheta.pipeline import read_config, run_mocks
from wtheta.pipeline.executors import LocalWorkers
from wtheta.pipeline.simulation import read_recipe

CONFIG = """
cosmology = "planck"
[survey.box]
nside = 256
ra_deg = [-15, 15]
dec_deg = [-10, 10]
holes = 20
hole_radius_arcmin = [10, 30]
[[tracers]]
photo_z = [0.6, 0.7]
photo_z_error = 0.03
density_per_arcmin2 = 0.004
bias = 1.8
[[tracers]]
photo_z = [0.7, 0.8]
photo_z_error = 0.03
density_per_arcmin2 = 0.003
bias = 2
[weights]
simulated_maps = 2
[measure]
bins = "lin:1deg:5deg:8"
[mocks]
nside = 512
slopes = [0.1, -0.05]
"""
MANY = 60


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """Mocks from one process that nothing disturbed."""
    folder = tmp_path_factory.mktemp("reference")
    (folder / "config.toml").write_text(CONFIG)
    run_mocks(folder / "config.toml", MANY, folder / "mocks", workers=LocalWorkers(1))
    return read_mocks(folder / "mocks")


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.toml").write_text(CONFIG)


def command(n, *options, out="mocks"):
    return "mocks", "config.toml", "-n", n, "--out", out, *options


def start(*arguments):
    return subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL)


def finished():
    return len(list(Path("mocks/realisations").glob("0*.json")))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_set_grows_and_only_the_missing_are_made(cli, reference):
    assert cli.json(*command(3, "--workers", 1))["made"] == 3
    Path("mocks/realisations/000001.json").write_text('{"w": [0.1')
    out = cli.json(*command(10, "--workers", 1))
    assert (out["n"], out["made"], out["route"], out["faithful_above_deg"]) == (10, 8, "pixels", 1)
    np.testing.assert_array_equal(read_mocks("mocks"), reference[:10])
    assert len(np.unique(reference[:, 0])) == MANY
    np.testing.assert_allclose(out["mean"], reference[:10].mean(axis=0), atol=1e-15)
    np.testing.assert_allclose(
        np.loadtxt("mocks/covariance.txt"), np.cov(reference[:10].T), atol=1e-18
    )
    assert read_data_vector("mocks/mean.json").covariances["mocks"].n_samples == 10
    assert cli.json(*command(1))["mean"] == reference[0].tolist()


def test_the_mean_is_the_theory_less_the_integral_constraint(cli, reference):
    cli.json(*command(1))
    residuals = (reference - read_data_vector("mocks/theory.json").w).reshape(MANY, 2, 8)
    residuals -= residuals.mean(axis=2, keepdims=True)
    assert np.abs(residuals.mean(axis=0) / residuals.std(axis=0)).max() < 3.5 / np.sqrt(MANY)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("bias = 2", "bias = 2.1", "bias"),
        ("holes = 20", "holes = 21", "mask"),
        ("nside = 512", "nside = 512\nseed = 1", "seed"),
        ("0.03", "0.031", "n(z)"),
    ],
)
def test_a_folder_of_other_mocks_is_refused(cli, old, new, name):
    cli.json(*command(1))
    assert "differ in: contamination" in cli.refusal(*command(2, "--contaminated"))
    Path("config.toml").write_text(CONFIG.replace(old, new))
    assert f"differ in: {name}" in cli.refusal(*command(2))
    assert finished() == 1


def test_other_refusals_leave_nothing(cli):
    assert "1 to 1,000,000" in cli.refusal(*command(0))
    assert "holds other files" in cli.refusal(*command(1, out="."))
    Path("config.toml").write_text(CONFIG.replace("bias = 2\n", ""))
    assert "each tracer's bias" in cli.refusal(*command(1))
    assert os.listdir() == ["config.toml"]  # noqa: PTH208


def test_two_workers_a_killed_worker_and_a_killed_run_change_nothing(cli, reference):
    run = start("wtheta", *command(MANY, "--workers", 2))
    wait_for(lambda: finished() >= 2)
    max(psutil.Process(run.pid).children(), key=lambda child: child.memory_info().rss).kill()
    before = finished()
    wait_for(lambda: finished() >= before + 10)
    orphans = psutil.Process(run.pid).children()
    run.send_signal(signal.SIGKILL)
    run.wait()
    for orphan in orphans:
        orphan.kill()
    assert 0 < cli.json(*command(MANY, "--workers", 2))["made"] <= MANY - 12
    np.testing.assert_array_equal(read_mocks("mocks"), reference)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same(reference):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    processes = [start("dask", "scheduler", "--port", port, *local)]
    try:
        processes += [
            start("dask", "worker", address, "--nthreads", 1, "--no-nanny", *local)
            for _ in range(2)
        ]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        processes.append(run := start("wtheta", *command(MANY, "--scheduler", address)))
        wait_for(lambda: finished() >= 4)
        processes[1].kill()
        assert finished() < MANY
        assert run.wait(120) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    np.testing.assert_array_equal(read_mocks("mocks"), reference)


def test_a_full_disk_is_reported_and_loses_nothing(cli, reference, monkeypatch):
    write = Path.write_text

    def fill_up(path, text, **options):
        if finished() >= 3:
            write(path, text[:9], **options)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, text, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", fill_up)
        assert "No space left" in cli.refusal(*command(6, "--workers", 1))
    assert len(list(Path("mocks/realisations").iterdir())) == 3
    assert cli.json(*command(6, "--workers", 1))["made"] == 3
    np.testing.assert_array_equal(read_mocks("mocks"), reference[:6])


def test_point_catalogs_come_back_as_a_users_own(cli):
    cli.json(*command(3, "--keep-catalogs", "--contaminated", "--workers", 2))
    cli.json(*command(3, "--contaminated", "--workers", 1, out="again"))
    np.testing.assert_array_equal(read_mocks("again"), read_mocks("mocks"))
    own = command(3, "--from-catalogs", "mocks/catalogs", "--workers", 1, out="own")
    cli.json(*own)
    np.testing.assert_allclose(read_mocks("own"), read_mocks("mocks"), atol=1e-9)
    shutil.copy("mocks/catalogs/mock000000_bin0.fits", "mocks/catalogs/mock000002_bin0.fits")
    assert "Mock 2 in own came from" in cli.refusal(*own)
    Path("mocks/catalogs/mock000001_bin1.fits").unlink()
    assert "mock000001_bin0.fits has the redshift bins [0]" in cli.refusal(*own)


def test_a_users_vectors_are_taken_in_the_order_of_their_numbers(cli, reference):
    Path("theirs").mkdir()
    theta = np.radians(np.arange(1.25, 5, 0.5))
    for number, w in enumerate(reference[:12]):
        for index, block in enumerate(w.reshape(2, 8)):
            np.savetxt(f"theirs/w_bin{index + 1}_mock{number}.txt", np.column_stack([theta, block]))
    cli.json(*command(11, "--from-vectors", "theirs/w_*.txt", "--theta-unit", "rad"))
    np.testing.assert_array_equal(read_mocks("mocks"), reference[:11])
    assert "holds 12 mock(s)" in cli.refusal(*command(13, "--from-vectors", "theirs"))
    assert "--theta-unit rad" in cli.refusal(*command(2, "--from-vectors", "theirs", out="other"))
    Path("config.toml").write_text(CONFIG.replace("1deg:5deg", "2deg:6deg"))
    message = cli.refusal(
        *command(2, "--from-vectors", "theirs", "--theta-unit", "rad", out="other")
    )
    assert "those of the mocks" in message


def test_run_analyses_the_first_mock_where_there_are_no_catalogs(cli):
    out = cli.json("run", "config.toml", "--out", "run")
    assert sum(fit["chi2_null"] for fit in out["weights"]) > 18.5  # The 0.1% point for 4.
    for fit in out["weights"]:
        error = np.subtract(fit["slope"], [0.1, -0.05])
        assert error @ np.linalg.solve(fit["slope_covariance"], error) < 14


@pytest.mark.parametrize(
    ("name", "galaxies"), [("des-y1-bao", 1.3e6), ("des-y1-redmagic", 653_691)]
)
def test_the_examples_are_the_papers_surveys(name, galaxies):
    recipe = read_recipe(read_config(Path(__file__).parents[2] / f"examples/{name}.toml"))
    assert recipe.footprint.area_deg2 == pytest.approx(1320, rel=0.01)
    total = sum(tracer.density_per_sr for tracer in recipe.tracers) * recipe.footprint.area_sr
    assert total == pytest.approx(galaxies, rel=0.01)
