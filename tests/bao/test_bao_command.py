import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bao_surveys import TRACERS, noiseless

from wtheta.bao import fit_bao, fit_bao_batch
from wtheta.io.vectors import write_data_vector
from wtheta.survey import CovarianceTerm, Tracer
from wtheta.theory import PLANCK, angular_correlation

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
    status, out, _ = cli(*command(f"{FULL} --cov-mocks 500 --tomo-bins 0,2 --out out"))
    stored = json.loads(Path("out/bao.json").read_text())
    assert (status, stored["format"], stored["format_version"]) == (0, "wtheta-bao-fit", 1)
    assert f"{stored['alpha']:.4f} +- {stored['sigma']:.4f}" in out
    assert stored["hartlap"] == pytest.approx((500 - 44 - 2) / 499)
    assert stored["points"]["row"] == [*range(1, 23), *range(49, 71)]

    alpha, chi2, distance = np.loadtxt("out/bao-profile.csv", delimiter=",", skiprows=1).T
    fine = np.linspace(0.8, 1.2, 40_001)
    inside = fine[np.interp(fine, alpha, chi2) < 1]
    assert np.ptp(inside) / 2 == pytest.approx(stored["sigma"], rel=0.01)
    assert stored["error_factor"] > 1.02
    grid, likelihood = np.loadtxt("out/bao-likelihood.txt").T
    np.testing.assert_allclose([grid, -2 * np.log(likelihood)], [distance, chi2], atol=1e-6)
    assert grid[likelihood.argmax()] == pytest.approx(stored["dm_over_rd"], rel=1e-3)


def test_given_bins_average_the_templates_as_stated_ones_do(cli):
    stated, given, points = (
        cli.json(*command(each))
        for each in ("all.txt", f"{FULL} --bins lin:0.4deg:5.2deg:24", FULL)
    )
    assert given["sigma"] == pytest.approx(stated["sigma"], rel=1e-3)
    assert points["sigma"] < 0.995 * stated["sigma"]


def test_variants_and_the_damping(cli):
    result = cli.json(*command("all.txt --vary-nz-shift=-3% --vary-nz-stretch 1.2 --fit-damping"))
    names = ["fiducial", "n(z) shifted by -3%", "n(z) width x 1.2"]
    assert [row["name"] for row in result["robustness"]] == names
    assert result["robustness"][1]["ratio"] == pytest.approx(1.024, abs=0.001)
    assert [row["tracer"] for row in result["damping"]] == ["bin0", "bin1", "bin2"]


def test_a_histogram_by_edges_or_by_centres_gives_one_alpha(cli):
    """Its lower edges, mistaken for centres, move alpha by half a percent."""
    low = np.arange(0.4, 1.2, 0.01)
    counts = np.transpose([np.interp(low + 0.005, t.nz.z, t.nz.density, 0, 0) for t in TRACERS])
    results = []
    for redshifts in ([low + 0.005], [low, low + 0.01], [low]):
        np.savetxt("histogram.txt", np.column_stack([*redshifts, counts]))
        results.append(cli.json(*command("all.txt --nz histogram.txt")))
    centres, edges, mistaken = results
    assert centres["z_mean"] == pytest.approx([0.7, 0.8, 0.9], abs=1e-5)
    assert [*edges["z_mean"], edges["alpha"]] == pytest.approx(
        [*centres["z_mean"], centres["alpha"]]
    )
    assert mistaken["alpha"] / centres["alpha"] == pytest.approx(1.005, abs=0.001)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.txt --nz nz.txt", "absent.txt does not exist"),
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
        (f"{FULL} --amplitude-prior 0", "0.001 or more"),
        (f"{FULL} --broadband-terms -1", "0 or more"),
        (f"{FULL} --broadband-terms 20", "has 22 points in the range of the fit, which needs 23"),
        (f"{FULL} --alpha-range 0.1:1.2", "Templates reach from 0.4"),
        (f"{FULL} --alpha-range 1.2:0.8", "--alpha-range"),
        (f"{FULL} --alpha-prior 0.9:1.1", "must hold the search"),
        (f"{FULL} --z-eff 2.3", "measure distances from z = 0.665 to 0.945"),
        (f"{FULL} --mean-of 0", "1 or more"),
        (f"{FULL} --bins lin:0.4deg:5.2deg:12", "one in each of the bins"),
        ("all.txt --bins lin:0.4deg:5.2deg:24", "state their own bins"),
        (f"{FULL} --vary-nz-shift 3", "up to 0.3"),
        (f"{FULL} --vary-nz-shift 0.01,0.02", "2 shifts of n(z) for 3"),
        (f"{FULL} --vary-nz-shift big", "not a shift"),
        (f"{FULL} --vary-nz-stretch 20", "1.2 for 20% wider"),
    ],
)
def test_refusals_leave_no_output(cli, arguments, message):
    assert message in cli.refusal(*command(f"{arguments} --out out"))
    assert not Path("out").exists()


def test_an_input_is_never_overwritten(cli):
    assert "all.txt is a file" in cli.refusal(*command("all.txt --out all.txt"))
    Path("bao-profile.csv").write_text("mine")
    assert "not as an earlier run left it" in cli.refusal(*command("all.txt --out ."))


def test_the_gaussian_covariance_replaces_a_small_jackknife(cli):
    assert cli.json(*command("r0 --nz nz1.txt --gaussian-cov"))["covariance"] == ["gaussian"]


def test_data_without_a_feature_are_a_non_detection_wherever_chi2_dips(survey):
    smooth = angular_correlation(survey, PLANCK, wiggles=False)
    draws = np.random.default_rng(0).multivariate_normal(smooth, survey.covariance / 9, 100)
    batch = fit_bao_batch(survey, draws, PLANCK)
    assert batch.passes("mle", 1).any()
    assert not batch.detected.any()
