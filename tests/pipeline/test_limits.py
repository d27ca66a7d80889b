"""No file named here exists, so each refusal comes before any is read."""

import subprocess
import sys

import pytest
from tiny_survey import configure

from wtheta.pipeline import read_config

MEASURE = ("measure", "--mask", "m.fits", "--bins")
WEIGHTS = ("weights", "g.fits", "--mask", "m.fits")
MANY_BINS = "g.fits,bin=Z:" + ":".join(map(str, range(102)))


def tracers(count):
    return "[weights]", '[[tracers]]\ncatalog = "g.fits"\n' * (count - 2) + "[weights]"


def maps(count, second_order="none"):
    return "nside = 32", f'simulated_maps = {count - 2}\nsecond_order = "{second_order}"'


def added(text):
    return 'deg:3"', f'deg:3"\n{text}'


def box(nside):
    return 'mask = "mask.fits"', f"box = {{nside = {nside}, ra_deg = [0, 90], dec_deg = [0, 60]}}"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("largest", "beyond", "words"),
    [
        ([("deg:3", "deg:1000")], [("deg:3", "deg:1001")], "1 to 1000"),
        ([tracers(100)], [tracers(101)], "at most 100"),
        ([tracers(10), ("deg:3", "deg:1000")], [tracers(11), ("deg:3", "deg:1000")], "10,000"),
        ([tracers(81), added("cross=true")], [tracers(82), added("cross=true")], "10,000"),
        ([added("jackknife = 2000")], [added("jackknife = 2001")], "2 to 2000"),
        ([maps(200)], [maps(201)], "at most 200"),
        ([maps(18, "all")], [maps(19, "all")], "second-order"),
        ([("= 32", "= 1024")], [("= 32", "= 2048")], "at most 1024"),
        ([added("[mocks]\nnside = 4096")], [added("[mocks]\nnside = 8192")], "4 to 4096"),
        ([("nside = 32", "mocks = 1000000")], [("nside = 32", "mocks = 1000001")], "1000000"),
        ([box(16384)], [box(32768)], "1,073,741,824"),
    ],
)
def test_a_configuration_is_taken_up_to_each_limit(cli, largest, beyond, words):
    read_config(configure(*largest))
    configure(*beyond)
    for command in (["run"], ["mocks", "-n", 2], ["validate", "-n", 2]):
        assert words in cli.refusal(*command, "config.toml", "--out", "out")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*MEASURE, "lin:1deg:2deg:1001", "g.fits"], "1 to 1000"),
        ([*MEASURE, "lin:1deg:2deg:5", MANY_BINS], "at most 100"),
        ([*MEASURE, "lin:1deg:2deg:1000", *["g.fits"] * 5, "--cross"], "10,000"),
        ([*MEASURE, "lin:1deg:2deg:5", "g.fits", "--jackknife", 2001], "2 to 2000"),
        ([*WEIGHTS, *["--map", "s.fits"] * 201], "at most 200"),
        ([*WEIGHTS, "--map", "s.fits", "--nside", 2048], "at most 1024"),
        (["mocks", "config.toml", "-n", 10**6 + 1, "--out", "out"], "1,000,000"),
        (["validate", "config.toml", "-n", 10**6 + 1, "--out", "out"], "1,000,000"),
    ],
)
def test_the_options_are_refused_beyond_them(cli, arguments, words):
    configure()
    assert words in cli.refusal(*arguments)


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "wtheta", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in ("init", "check"))
    assert not any(name in done.stderr for name in ("numpy", "pydantic", "rich"))
