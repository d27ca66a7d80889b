"""Two surveys that differ only in alpha must look alike when blind."""

import json
import re
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from bao_surveys import TRACERS, noiseless
from tiny_survey import configure, copy_survey

from wtheta.bao import check_robustness, fit_bao
from wtheta.errors import InputError
from wtheta.io.exchange import save_data_vector
from wtheta.io.vectors import write_data_vector
from wtheta.report.bao import feature_figure, profile_figure, robustness_figure
from wtheta.theory import PLANCK

ALPHA = 0.9137
COMMAND = ("bao", "w.json", "--cosmology", "planck")


def survey(alpha=ALPHA):
    return noiseless(alpha, tracers=TRACERS[:2], area_deg2=20_000.0)


@pytest.fixture(autouse=True)
def _file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data_vector("w.json", survey())


def shows(text, values):
    numbers = np.array(re.findall(r"\d+\.\d+(?:e[+-]?\d+)?", text), dtype=float)
    return any(np.any(np.abs(numbers / value - 1) < 3e-4) for value in values)


def everything(cli, *options):
    """All that a command prints and writes as text."""
    options = (*options, "--estimator", "mcmc", "--vary-cosmology", "mice")
    printed = [*cli(*COMMAND, *options)[1:], *cli(*COMMAND, *options, "--json", "--out", "out")[1:]]
    files = [file for file in Path("out").iterdir() if file.suffix != ".pdf"]
    return "\n".join([*printed, *(file.read_text() for file in files)])


def test_no_output_shows_alpha_until_it_is_unblinded(cli, monkeypatch):
    monkeypatch.setattr("wtheta.bao.mcmc._SAMPLES", 0)
    blind = everything(cli, "--blind")
    hidden = json.loads(Path("out/bao.json").read_text())
    assert not list(Path("out").glob("bao-chain*"))
    assert cli.json(*COMMAND, "--out", "out")["blind"]
    unblinded = everything(cli, "--unblind")
    shown = json.loads(Path("out/bao.json").read_text())
    secrets = shown["alpha"], shown["dm_over_rd"], ALPHA
    assert not shows(blind, secrets)
    assert all(shows(unblinded, [each]) for each in secrets[:2])
    assert {key for key in shown if hidden.get(key) != shown[key]} == {
        *("alpha", "dm_over_rd", "blind", "settings", "profile", "broadband", "points"),
    }
    assert set(shown["points"]) - set(hidden["points"]) == {"w", "model", "smooth"}


def test_data_of_a_blind_run_stay_blind(cli):
    save_data_vector("w.sacc", survey(), extra={"blind": True})
    assert cli.json("bao", "w.sacc", *COMMAND[2:])["alpha"] is None
    write_data_vector("w.json", survey(), extra={"blind": True})
    status, out, err = cli(*COMMAND)
    assert (status, out[:14]) == (0, "alpha    blind")
    assert "until --unblind" in err
    assert cli.json(*COMMAND, "--unblind")["alpha"] == pytest.approx(ALPHA, abs=1e-3)
    assert "not blinded" in cli.refusal(*COMMAND, "--fit-damping")


def test_any_file_in_a_blind_run_folder_stays_blind(cli):
    for blind in (True, False):
        Path("run.json").write_text(json.dumps({"blind": blind}))
        assert cli.json(*COMMAND)["blind"] == blind


def test_links_and_conversions_of_such_a_file_stay_blind(cli, tmp_path):
    Path("run.json").write_text(json.dumps({"blind": True}))
    Path("other").mkdir()
    Path("other/link.json").symlink_to(tmp_path / "w.json")
    cli.json("convert", "w.json", "--out", "other/w.sacc")
    for name in ("link.json", "w.sacc"):
        assert cli.json("bao", f"other/{name}", *COMMAND[2:])["blind"]


def test_a_blind_run_folder_is_unblinded_only_in_so_many_words(cli, tmp_path_factory, tmp_path):
    copy_survey(tmp_path_factory, tmp_path)

    def config(line):
        plain = ('[weights]\nmaps = ["seeing.fits", "depth.fits"]\nnside = 32\n', "")
        bao = f'lin:1deg:5deg:8"\n[bao]\nrobustness = false\n{line}'
        return configure(plain, ('lin:2deg:8deg:3"', bao))

    assert cli.json("run", config("blind = true"), "--out", "out")["blind"]
    assert "blind = false to unblind" in cli.refusal("run", config(""), "--out", "out")
    assert not cli.json("run", config("blind = false"), "--out", "out")["blind"]


def test_the_result_itself_holds_no_alpha():
    fit = fit_bao(survey(), PLANCK, blind=True)
    assert (fit.detected, fit.alpha, fit.dm_over_rd, fit.solution) == (True, None, None, None)
    arrays = [getattr(fit, each.name) for each in fields(fit) if each.name != "vector"]
    assert not shows(repr(arrays), [ALPHA])
    np.testing.assert_allclose(fit.offsets, -fit.offsets[::-1], atol=1e-15)
    assert np.interp([-fit.sigma, fit.sigma], fit.offsets, fit.chi2_rise).mean() == pytest.approx(
        1, 0.02
    )
    with pytest.raises(InputError, match="blind"):
        _ = fit.model


def test_the_figures_of_two_alphas_differ_only_when_unblinded():
    def places(alpha, blind):
        """Where each curve has its extreme, as a share of the frame."""
        result = check_robustness(survey(alpha), PLANCK, standard=False, blind=blind)
        profile = profile_figure(result.fit).axes[0]
        x, y = profile.lines[0].get_data()
        heights = [np.ptp(axes.lines[0].get_ydata()) for axes in feature_figure(result.fit).axes]
        centre = robustness_figure(result).axes[0].lines[0].get_xdata()[0]
        return np.interp(x[np.argmin(y)], profile.get_xlim(), [0, 1]), max(heights) > 0.05, centre

    assert places(0.9, True) == pytest.approx(places(1.1, True))
    assert places(0.9, True) == pytest.approx((0.5, False, 0))
    assert places(0.9, False) == pytest.approx((0.25, True, 0), abs=0.01)


def test_a_blind_non_detection_has_no_curve():
    vector = survey()
    fit = fit_bao(replace(vector, w=0 * vector.w), PLANCK, blind=True)
    assert (fit.detected, fit.offsets.size) == (False, 0)
    assert profile_figure(fit).axes[0].get_title() == "No detection"
