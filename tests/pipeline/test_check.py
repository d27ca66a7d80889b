import json
from dataclasses import replace
from pathlib import Path

import healpy
import numpy as np
import pytest
from astropy.table import Table
from tiny_survey import NSIDE, configure, copy_survey

from wtheta.io.maps import read_map, read_mask, write_map
from wtheta.pipeline import check_config
from wtheta.survey import CountMap

WEIGHTS = '[weights]\nmaps = ["seeing.fits", "depth.fits"]\nnside = 32'


@pytest.fixture(autouse=True)
def _in_a_survey(tmp_path, tmp_path_factory, monkeypatch):
    copy_survey(tmp_path_factory, tmp_path)
    monkeypatch.chdir(tmp_path)


def cut_map(name, share):
    sky_map = read_map("depth.fits")
    kept = slice(int(share * sky_map.pixels.size))
    write_map(name, replace(sky_map, pixels=sky_map.pixels[kept], values=sky_map.values[kept]))
    return kept


def test_the_facts_are_those_of_the_files_and_nothing_is_written(cli):
    galaxies, mask = Table.read("galaxies.fits"), read_mask("mask.fits")
    galaxies["DEC"][:5000:10] = 60
    galaxies.write("galaxies.fits", overwrite=True)
    kept = cut_map("part.fits", 0.9)
    stacked = [('nz = "nz.txt"', ""), (",bin=", ",z=Z,bin="), ("depth.fits", "part.fits")]
    configure(*stacked)
    before = set(Path().rglob("*"))
    out = cli.json("check", "config.toml", "--out", "out")
    assert set(Path().rglob("*")) == before

    area = mask.fraction.sum() * healpy.nside2pixarea(NSIDE, degrees=True)
    assert out["area"]["area_deg2"] == pytest.approx(area)
    for tracer, rows in zip(
        out["tracers"], (galaxies["Z"] < 0.7, galaxies["Z"] >= 0.7), strict=True
    ):
        inside = rows & (galaxies["DEC"] < 60)
        assert tracer["count"] == inside.sum()
        assert tracer["share_inside"] == pytest.approx(inside.sum() / rows.sum())
        assert tracer["per_arcmin2"] == pytest.approx(inside.sum() / area / 3600)
        assert tracer["mean_z"] == pytest.approx(galaxies["Z"][inside].mean(), abs=1e-4)
    shares = [1, mask.fraction[kept].sum() / mask.fraction.sum()]
    assert [each["share_covered"] for each in out["maps"]] == pytest.approx(shares)
    seeing = np.average(read_map("seeing.fits").values, weights=mask.fraction)
    assert out["maps"][0]["mean"] == pytest.approx(seeing)
    assert out["problems"] == []
    assert [sum(w in each for each in out["warnings"]) for w in ("500 of", "part.fits")] == [1, 1]

    status, text, _ = cli("check", "config.toml")
    assert status == 0
    assert all(word in text for word in (f"{area:.1f} deg2", "wtheta run", "No problem"))


def test_every_problem_is_listed_once_beside_what_is_sound(cli):
    cut_map("half.fits", 0.5)
    cut_map("third.fits", 0.3)
    Path("empty.fits").touch()
    Path("out").mkdir()
    Path("out/wtheta.json").write_text("mine")
    configure(
        ('"depth.fits"', '"absent.fits", "half.fits", "empty.fits", "third.fits", "depth.fits"'),
        ('0.7:0.8"', '0.7:0.8"\nweight = "W_SYS"'),
        ("nside = 32", "nside = 2"),
        ('deg:3"', "deg:3\"\n[bao]\ntheta_range = '6deg:8deg'"),
    )
    status, text, notices = cli("check", "config.toml", "--out", "out", "--json")
    out = json.loads(text)
    words = ["absent.fits", "half.fits", "empty.fits", "third.fits", "W_SYS", "wtheta.json"]
    words += ["usable pixels", "BAO peak"]
    found = [[word for word in words if word in each] for each in out["problems"]]
    assert sorted(found) == sorted([word] for word in words), out["problems"]
    assert (status, notices.count("wtheta: error: "), out["cost"]) == (2, len(words), None)
    assert [each["name"] for each in out["tracers"]] == ["bin 0"]
    assert [Path(each["name"]).stem for each in out["maps"]] == ["seeing", "depth"]


def test_the_other_files_are_still_read_without_a_mask():
    changes = [("mask.fits", "no-mask.fits"), ("depth.fits", "nz.txt"), ("Z:0.7:0.8", "Z:2:3")]
    problems = check_config(configure(*changes)).problems
    assert len(problems) == 3
    assert all(any(w in each for each in problems) for w in ("no-mask", "nz.txt", "Z runs from"))


def test_every_fault_of_the_text_is_listed():
    typos = [("mask =", "maks ="), ("nside = 32", "nsid = 32\ncut = 2"), ("8deg:3", "8:3")]
    problems = check_config(configure(*typos)).problems
    words = ["mean mask?", "mean nside?", "weights.cut is 2", "measure.bins"]
    assert all(word in each for word, each in zip(words, problems, strict=True))


@pytest.mark.parametrize(
    ("old", "new", "word"),
    [
        ("lin:2deg:8deg:3", "log:0.01arcmin:8deg:30", "multipoles"),
        ('"mask.fits"', '"mask.fits,bin=Z:0:1"', "not a key here"),
        ("bias = 1.8", 'compare_weight = "OTHER"', "OTHER"),
        ('"depth.fits"', '"left.fits", "right.fits"', "brings the area without values"),
    ],
)
def test_check_and_run_refuse_alike(cli, old, new, word):
    depth = read_map("depth.fits")
    for name, kept in (("left.fits", slice(600, None)), ("right.fits", slice(-600))):
        write_map(name, replace(depth, pixels=depth.pixels[kept], values=depth.values[kept]))
    (problem,) = check_config(configure((old, new))).problems
    assert word in problem
    assert cli.refusal("run", "config.toml", "--out", "out").strip() == problem


def test_a_catalog_beside_the_mask_is_named_as_such_when_its_nz_is_stacked(cli):
    galaxies = Table.read("galaxies.fits")
    galaxies["RA"][galaxies["Z"] < 0.7] += 100
    galaxies.write("galaxies.fits", overwrite=True)
    configure(('nz = "nz.txt"', ""), (",bin=", ",z=Z,bin="), ("[measure]", "[bao]\n[measure]"))
    for command in ("check", "run"):
        status, _, notices = cli(command, "config.toml", "--out", "out")
        assert (status, notices.count("error: "), "Only 0% of" in notices) == (2, 1, True)


def test_randoms_count_maps_and_simulated_surveys():
    galaxies, mask = Table.read("galaxies.fits"), read_mask("mask.fits")
    area = check_config(configure()).area.area_deg2

    changes = [(WEIGHTS, ""), ('mask = "mask.fits"', 'randoms = "galaxies.fits"')]
    found = check_config(configure(*changes))
    box = 30 * np.degrees(2 * np.sin(np.radians(15)))  # Randoms cannot tell an even thinning.
    assert found.area.area_deg2 == pytest.approx(box, rel=0.05)
    assert (sum(each.count for each in found.tracers), found.cost.mock) == (len(galaxies), None)

    pixels = healpy.ang2pix(NSIDE, galaxies["RA"], galaxies["DEC"], nest=True, lonlat=True)
    counts = np.bincount(pixels, minlength=12 * NSIDE**2)[mask.pixels]
    for name in ("a", "b"):
        write_map(f"{name}.fits", CountMap(NSIDE, mask.pixels, counts))
    catalogs = [f'catalog = "galaxies.fits,bin=Z:{edges}"' for edges in ("0.6:0.7", "0.7:0.8")]
    changes = list(zip(catalogs, ['counts = "a.fits"', 'counts = "b.fits"'], strict=True))
    assert [each.count for each in check_config(configure(*changes)).tracers] == [len(galaxies)] * 2
    problems = check_config(configure(*changes, ("nside = 32", "nside = 256"))).problems
    assert ["cannot be fitted at nside 256" in each for each in problems] == [True, True]

    found = check_config(configure(*((each, "density_per_arcmin2 = 0.01") for each in catalogs)))
    assert found.tracers[0].count == round(36 * area)
    assert "SIMULATED" in found.warnings[0]


def test_the_estimate_grows_with_the_work():
    def cost(*changes):
        return check_config(configure(*changes)).cost

    plain, finer = cost(), cost(("deg:3", "deg:60"))
    assert finer.steps["w(theta)"] > plain.steps["w(theta)"]
    counted = cost(("[measure]", '[mocks]\nroute = "points"\n[measure]'))
    assert counted.mock.cpu_seconds > plain.mock.cpu_seconds
    assert cost(("nside = 32", "nside = 128")).steps["weights"] > plain.steps["weights"]
    calibrated = cost(("nside = 32", "nside = 32\nmocks = 100")).run.cpu_seconds
    assert calibrated == pytest.approx(
        plain.run.cpu_seconds + 100 * plain.weighted_mock.cpu_seconds
    )
