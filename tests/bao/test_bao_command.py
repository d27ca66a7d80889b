import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bao_surveys import TRACERS, noiseless

from wtheta.bao import fit_bao
from wtheta.io.vectors import write_data_vector
from wtheta.survey import CovarianceTerm, Tracer
from wtheta.theory import PLANCK

TEXT = "w0.txt w1.txt w2.txt --nz nz.txt"
FULL = f"{TEXT} --cov cov.txt"


@pytest.fixture(scope="module")
def survey():
    return noiseless(0.96)


@pytest.fixture(autouse=True)
def _files(survey, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    z = np.arange(0.4, 1.2, 0.002)
    nz = np.column_stack([z] + [np.interp(z, t.nz.z, t.nz.density, 0, 0) for t in TRACERS])
    np.savetxt("nz.txt", nz)
    np.savetxt("nz2.txt", nz[:, :3])
    np.savetxt("nz1.txt", nz[:, :2])
    np.savetxt("cov.txt", survey.covariance)
    np.savetxt("small.txt", survey.covariance[:66, :66])
    for index in range(3):
        part = survey.select(survey.rows(index, index))
        np.savetxt(f"w{index}.txt", np.column_stack([part.theta_deg, part.w]))
        np.savetxt(f"arcmin{index}.txt", np.column_stack([60 * part.theta_deg, part.w]))
        jackknife = {"jackknife": CovarianceTerm(part.covariance, 20)}
        tracers = [Tracer("galaxies", density_per_sr=3e6)]
        part = replace(part, tracers=tracers, pairs=0 * part.pairs, covariances=jackknife)
        write_data_vector(f"r{index}", part)
    np.savetxt("nan.txt", np.column_stack([part.theta_deg, np.append(np.nan, part.w[1:])]))
    write_data_vector("all.txt", survey)


def command(text):
    return "bao", "--cosmology", "planck", *text.split()


@pytest.mark.parametrize(
    "arguments",
    [
        "all.txt",
        "r0 r1 r2 --nz nz.txt",
        FULL,
        "arcmin0.txt arcmin1.txt arcmin2.txt --theta-unit arcmin --nz nz.txt --cov cov.txt",
        f"{TEXT} --area 5000 --density 0.2538,0.2538,0.2538",
    ],
)
def test_every_form_of_input_gives_the_same_fit(cli, survey, arguments):
    result = cli.json(*command(arguments))
    given = arguments == "all.txt" or "--cov" in arguments
    expected = fit_bao(survey if given else replace(survey, covariances={}), PLANCK)
    assert result["alpha"] == pytest.approx(0.96, abs=0.002)
    assert result["sigma"] == pytest.approx(expected.sigma, rel=0.03)
    assert result["z_mean"] == pytest.approx([0.7, 0.8, 0.9], abs=1e-5)


def test_a_non_detection_is_a_result(cli):
    result = cli.json(*command("all.txt --no-wiggles"))
    assert (result["detected"], result["alpha"], result["sigma"]) == (False, None, None)
    status, out, _ = cli(*command("all.txt --no-wiggles"))
    assert (status, out[:12]) == (0, "No detection")


def test_summary_and_output_file(cli):
    status, out, _ = cli(*command(f"{FULL} --cov-mocks 500 --tomo-bins 0,2 --out fit.json"))
    stored = json.loads(Path("fit.json").read_text())
    assert (status, stored["format"], stored["format_version"]) == (0, "wtheta-bao-fit", 1)
    assert f"{stored['alpha']:.4f} +- {stored['sigma']:.4f}" in out
    assert stored["hartlap"] == pytest.approx((500 - 44 - 2) / 499)
    assert stored["points"]["row"] == [*range(1, 23), *range(49, 71)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.txt --nz nz.txt", "Cannot read absent.txt"),
        (f"{TEXT} --cov absent.txt", "absent.txt"),
        (f"{FULL} --nz absent.txt", "absent.txt"),
        (f"{FULL} --cosmology plank", "Give planck, mice or"),
        (f"{TEXT} --cov small.txt", "small.txt is 66 x 66, but the data have 72 points"),
        (f"{TEXT} --cov nz.txt", "square"),
        (f"{FULL} --nz nz2.txt", "n(z) for 2 redshift bins, but the data have 3"),
        ("nan.txt --nz nz1.txt", "nan.txt has NaN or infinity in row 1"),
        ("nz.txt --nz nz.txt", "has 4 column"),
        ("w0.txt w0.txt", "file once"),
        ("r0 r1 r2", "no n(z)"),
        ("r0 --nz nz1.txt", "20 samples, too few to invert for 22 points"),
        (f"{FULL} --cov-mocks 60", "too few to invert for 66 points"),
        (f"{TEXT} --cov-mocks 600", "Give --cov"),
        (TEXT, "--area"),
        (f"{TEXT} --area 5000", "--density"),
        (f"{TEXT} --area 5000 --density 900,900,900", "per square arcminute"),
        ("arcmin0.txt --nz nz1.txt", "likely unit is arcmin"),
        (f"{FULL} --theta-unit rad", "likely unit is deg"),
        (f"{FULL} --theta-unit arcmin", "likely unit is deg"),
        (f"{FULL} --theta-range 0.5deg:2.5deg", "Use --theta-range 0.5deg:5deg"),
        (f"{FULL} --theta-range 6deg:9deg", "misses the BAO peak"),
        (f"{FULL} --bias-range 0.1deg:0.2deg", "--bias-range"),
        (f"{FULL} --tomo-bins 1,3", "counting from 0"),
        (f"{FULL} --tomo-bins 1,1", "at most once"),
        (f"{FULL} --damping -1", "damping"),
        (f"{FULL} --amplitude-prior 0", "above 0"),
    ],
)
def test_refusals_leave_no_output(cli, arguments, message):
    assert message in cli.refusal(*command(f"{arguments} --out fit.json"))
    assert not Path("fit.json").exists()


def test_an_input_is_never_overwritten(cli):
    assert "not an earlier result" in cli.refusal(*command("all.txt --out all.txt"))


def test_the_gaussian_covariance_replaces_a_small_jackknife(cli):
    assert cli.json(*command("r0 --nz nz1.txt --gaussian-cov"))["covariance"] == ["gaussian"]
