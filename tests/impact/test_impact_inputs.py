import importlib.util
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from joint_survey import make_survey
from toy_universe import PRIORS, toy_survey

from wtheta.errors import InputError
from wtheta.impact import DES_Y1
from wtheta.impact.likelihood import Likelihood
from wtheta.impact.model import grid_for
from wtheta.impact.parameters import Parameters
from wtheta.impact.scales import Cut, apply_cuts
from wtheta.io.cuts import read_cuts
from wtheta.io.joint import read_joint_vector
from wtheta.io.priors import read_priors

QUICK = ("--priors", "priors.toml", "--best-fit-only")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n_s = 0.96", "", "do not cover n_s of the cosmology"),
        ("slope = 0", "", "do not cover slope of the intrinsic alignments"),
        ("dz = -0.01", "", "do not cover dz of source bin src1"),
        ("[[source]]\nm = 0\ndz = -0.01", "", "do not cover the source bin src0"),
        ("[[lens]]", "[lens]", "two brackets"),
        ("[[lens]]", '[[lens]]\ntracer = "other"', "do not cover the lens bin lens0"),
        ("n_s =", "ns =", "Did you mean n_s?"),
        ("n_s = 0.96", "n_s = [0.9, 1]", "{min = 0, max = 1} for a flat prior"),
        ("n_s = 0.96", "n_s = {mean = 0.96, sigma = 0}", "just the number"),
        ("{min = 0.6, max = 0.8}", "{min = 60, max = 80}", "h must lie from 0.4 to 1"),
        ("{min = 0.6, max = 0.8}", "{min = 0.8, max = 0.6}", "min below max"),
        ("{min = 0.5e-9, max = 5e-9}", "2e-9", "fix omega_m or a_s"),
        ("omega_b = 0.05", "omega_b = 0.11", "without cold dark matter"),
    ],
)
def test_faulty_priors_are_named(toy, cli, old, new, message):
    path = make_survey([0.4]).save(toy / "a.fits" if "bin" not in message else toy / "a.sacc")
    (toy / "priors.toml").write_text(PRIORS.replace(old, new))
    assert message in cli.refusal("impact", path, *QUICK)


def test_des_priors_follow_the_redshifts_and_cover_no_other_bins(toy):
    def priors(lens_z):
        survey = make_survey(lens_z, [0.97, 0.39], theta=[100])
        return Parameters(DES_Y1, read_joint_vector(survey.save(toy / f"{lens_z}.fits"))).priors

    found = priors([0.68, 0.38])
    names = ("lens0_dz", "lens1_dz", "source0_dz", "source1_dz")
    assert [found[name].mean for name in names] == [0.002, 0.003, -0.001, -0.018]
    for lens_z in ([0.38, 1.2], [0.33, 0.42], [0.24, 0.38, 0.53, 0.68, 0.83, 0.88]):
        with pytest.raises(InputError, match="des-y1 do not cover the lens bin"):
            priors(lens_z)


def test_priors_may_name_their_tracers(toy):
    joint = read_joint_vector(make_survey([0.4]).save(toy / "a.sacc"))
    text = PRIORS.replace("m = 0\n", 'm = 0\ntracer = "src0"\n')
    (toy / "priors.toml").write_text(text.replace("dz = 0\n", 'dz = 0\ntracer = "src1"\n'))
    priors = Parameters(read_priors("priors.toml"), joint).priors
    assert (priors["source0_dz"].low, priors["source1_m"].sigma) == (-0.01, 0.02)


def test_the_manuals_examples_are_valid(toy):
    manual = (Path(__file__).parents[2] / "docs/impact.md").read_text()
    priors, cuts = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    (toy / "priors.toml").write_text(priors)
    (toy / "cuts.toml").write_text(cuts)
    joint = read_joint_vector(make_survey().save(toy / "a.sacc"))
    assert len(Parameters(read_priors("priors.toml"), joint)) == 15
    assert 0 < len(apply_cuts(joint, read_cuts("cuts.toml"))) < len(joint)


def test_scales_beyond_the_model_need_cuts(toy, caplog):
    # At z = 0.4, 8 and 12 Mpc/h are 25 and 38 arcmin.
    survey = make_survey([0.4], [1.0], theta=(2, 10, 30, 100, 400))
    joint = read_joint_vector(survey.save(toy / "a.sacc"))
    with pytest.raises(InputError, match="does not hold: 2 xip, 4 xim, 4 gammat, 3 wtheta"):
        apply_cuts(joint)

    def kept(cuts):
        cut = apply_cuts(joint, cuts)
        return {k: (60 * cut.vector.theta_deg[cut.kinds == k]).round().tolist() for k in cut.kinds}

    assert kept("auto") == {
        "xip": [10, 30, 100],
        "xim": [100],
        "gammat": [100],
        "wtheta": [30, 100],
    }
    text = 'xip = "5arcmin:1deg"\nxim = "none"\nwtheta = "5arcmin:5deg"\n'
    (toy / "cuts.toml").write_text(text)
    with pytest.raises(InputError, match="does not hold: 4 gammat"):
        apply_cuts(joint, read_cuts("cuts.toml"))
    pairs = '[gammat]\n"src0, lens0" = "1deg:2deg"\nall = "none"'
    (toy / "cuts.toml").write_text(text + pairs)
    assert kept(read_cuts("cuts.toml")) == {
        "xip": [10, 30],
        "gammat": [100],
        "wtheta": [10, 30, 100],
    }
    assert "may not hold: 1 wtheta" in caplog.text
    (toy / "cuts.toml").write_text(text + pairs.replace("src0", "src7"))
    with pytest.raises(InputError, match="src7 and lens0"):
        apply_cuts(joint, read_cuts("cuts.toml"))


def test_a_covariance_from_mocks_gets_hartlaps_factor(toy):
    path = toy_survey(toy).save(toy / "a.sacc")
    plain, mocks = (
        Likelihood(joint, read_priors("priors.toml"), grid_for([joint]))
        for joint in (read_joint_vector(path), read_joint_vector(path, n_mocks=101))
    )
    np.testing.assert_allclose(mocks.whitener, plain.whitener * np.sqrt((101 - 36 - 2) / 100))


def test_files_that_cannot_be_fitted_or_compared(toy, cli, monkeypatch):
    survey = toy_survey(toy)
    good = survey.save(toy / "a.sacc")
    other_angles = [(kind, a, b, 1.1 * theta) for kind, a, b, theta in survey.rows]
    faults = {
        "hold different points": survey.select(range(1, 36)),
        "angular bins": replace(survey, rows=other_angles),
        "cannot tell S8": survey.select(survey.where("wtheta")),
        "NaN in 1 xip": replace(survey, values=np.r_[np.nan, survey.values[1:]]),
        "not positive definite": replace(survey, covariance=np.ones((36, 36))),
        "no n(z) for lens0": replace(survey, lenses=[0 * survey.lenses[0]]),
    }
    for number, (message, faulty) in enumerate(faults.items()):
        assert message in cli.refusal("impact", good, faulty.save(toy / f"{number}.sacc"), *QUICK)
    assert "neither a SACC" in cli.refusal("impact", "priors.toml", *QUICK)
    assert "Give des-y1" in cli.refusal("impact", good, "--priors", "des-y3")
    find = importlib.util.find_spec
    monkeypatch.setattr("importlib.util.find_spec", lambda x: None if x == "getdist" else find(x))
    assert "wtheta[cosmology]" in cli.refusal("impact", good, *QUICK[:2], "--out", "out")


def test_priors_with_redshifts_may_come_in_any_order(toy):
    joint = read_joint_vector(make_survey([0.4]).save(toy / "a.sacc"))
    text = PRIORS.replace("m = 0\n", "m = 0\nredshift = [0.5, 0.7]\n")
    (toy / "priors.toml").write_text(text.replace("dz = 0\n", "dz = 0\nredshift = [0.9, 1.1]\n"))
    priors = Parameters(read_priors("priors.toml"), joint).priors
    assert (priors["source0_dz"].low, priors["source1_m"].sigma) == (-0.01, 0.02)


def test_bins_that_are_cut_away_have_no_parameters_and_need_no_priors(toy, cli):
    path = toy_survey(toy).save(toy / "a.sacc")
    (toy / "cuts.toml").write_text('gammat = "none"\nwtheta = "none"')
    (toy / "priors.toml").write_text(re.sub(r"\[\[lens]]\n.*\n.*\n", "", PRIORS))
    fit = cli.json("impact", path, *QUICK, "--cuts", "cuts.toml")["before"]
    assert (fit["n_parameters"], "lens0_bias" in fit["best_fit"]) == (5, False)


def test_cuts_name_the_first_files_tracers(toy, cli):
    survey = toy_survey(toy)
    paths = survey.save(toy / "a.sacc"), survey.save_sacc(toy / "b.sacc", lens_names=["red"])
    (toy / "cuts.toml").write_text('[gammat]\n"lens0,src0" = "none"')
    out = cli.json("impact", *paths, *QUICK, "--cuts", "cuts.toml")
    assert (out["after"]["n_points"], out["delta_chi2"]) == (32, 0)


def test_w_between_two_bins_is_kept_only_by_name(toy):
    survey = make_survey(theta=[100])
    rows = [("wtheta", 0, 1, 100.0) if row[:3] == ("wtheta", 1, 1) else row for row in survey.rows]
    joint = read_joint_vector(replace(survey, rows=rows).save(toy / "a.sacc"))
    every, pair = Cut("wtheta", (0.5, 4)), Cut("wtheta", (0.5, 4), ("lens0", "lens1"))
    assert [len(joint) - len(apply_cuts(joint, c)) for c in ([every], [every, pair])] == [1, 0]
