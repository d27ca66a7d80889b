import re
from dataclasses import replace

import getdist
import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.stats import truncnorm
from toy_universe import PRIORS, TRUTH, likelihood_of, three_parameters, toy_survey, toy_table

from wtheta.impact.bestfit import find_best_fit
from wtheta.impact.proposal import Proposal
from wtheta.impact.walkers import Walkers
from wtheta.pipeline.impact import run_impact

QUICK = ("--priors", "priors.toml", "--best-fit-only")


def updated(survey, size):
    rows, values, covariance = (
        survey.where("wtheta"),
        survey.values.copy(),
        survey.covariance.copy(),
    )
    values[rows] -= size * np.sqrt(np.diag(covariance))[rows]
    covariance[np.ix_(rows, rows)] *= 1 + size
    return replace(survey, values=values, covariance=covariance)


def test_the_best_fit_is_that_of_a_plain_optimiser_on_the_exact_model(toy):
    likelihood = likelihood_of(toy_survey(toy, noise=1).save(toy / "a.sacc"), "priors.toml")
    parameters, fit = likelihood.parameters, find_best_fit(likelihood)
    scale = parameters.scale
    plain = least_squares(
        lambda x: likelihood.misfits(scale * x[None], likelihood.exact_tables(scale * x[None]))[0],
        [TRUTH[name] for name in parameters.names] / scale,
        bounds=(parameters.low / scale, parameters.high / scale),
    )
    assert fit.chi2 + fit.chi2_priors == pytest.approx(2 * plain.cost, abs=0.01)
    assert fit.values["omega_m"] == pytest.approx(plain.x[0] * scale[0], abs=0.002)


def test_the_command_finds_the_truth_with_camb(tmp_path, cli):
    survey = toy_survey(tmp_path)
    (tmp_path / "priors.toml").write_text(re.sub("h = .*", "h = 0.66", PRIORS))
    path = survey.save(tmp_path / "a.sacc")
    out = cli.json("impact", path, "--priors", tmp_path / "priors.toml", "--best-fit-only")
    assert out["before"]["chi2"] < 0.01
    assert out["before"]["omega_m"] == pytest.approx(TRUTH["omega_m"], abs=0.002)
    assert (out["after"], out["delta_chi2"]) == (None, None)


def test_the_same_data_in_any_form_give_no_change(toy, cli):
    survey = toy_survey(toy, noise=1)
    survey.save(toy / "a.sacc")
    names = {"lens_names": ["x"], "source_names": ["zeta", "alpha"], "shear_first": True}
    survey.shuffled().save_sacc(toy / "b.hdf5", **names)
    out = cli.json("impact", "a.sacc", "b.hdf5", *QUICK)
    assert (out["delta_chi2"], *out["delta_chi2_terms"].values()) == (0, 0, 0, 0)
    assert out["after"]["sources"] == ["zeta", "alpha"]
    out = cli.json("impact", "a.sacc", survey.shuffled().save(toy / "c.fits"), *QUICK)
    assert out["delta_chi2"] == pytest.approx(0, abs=1e-5)


def test_the_papers_two_terms_leave_a_remainder_of_second_order(toy):
    survey = toy_survey(toy, noise=1)
    before = survey.save(toy / "a.sacc")
    large, small = (
        run_impact(before, path, priors="priors.toml", best_fit_only=True).change
        for path in (updated(survey, size).save(toy / f"{size}.sacc") for size in (0.1, 0.01))
    )
    assert abs(small.remainder) < 0.02 * min(abs(small.data), abs(small.covariance))
    assert large.remainder / small.remainder == pytest.approx(100, rel=0.3)


def test_a_large_change_is_fitted_as_if_alone(toy):
    survey = toy_survey(toy, noise=1)
    after = updated(survey, 5).save(toy / "b.sacc")
    options = {"priors": "priors.toml", "best_fit_only": True}
    second = run_impact(survey.save(toy / "a.sacc"), after, **options).after.fit
    assert second.chi2 == pytest.approx(run_impact(after, **options).before.fit.chi2, abs=0.02)


def on_a_grid(likelihood):
    """The mean and deviation of omega_m, a_s and the bias, which enters as a power."""
    axes = np.linspace(0.2, 0.6, 40), np.linspace(0.5e-9, 4e-9, 90), np.linspace(1.3, 2.7, 40)
    points = np.array([[omega_m, 1e-9, 1] for omega_m in axes[0]])
    unit = likelihood.model(points, likelihood.exact_tables(points))
    powers = np.sum(likelihood.joint.pairs == 0, axis=1)
    models = unit[:, None, None] * axes[1][:, None, None] / 1e-9 * axes[2][:, None] ** powers
    chi2 = np.sum(((likelihood.joint.vector.w - models) @ likelihood.whitener.T) ** 2, axis=-1)
    weights, grids = np.exp(-(chi2 - chi2.min()) / 2), np.meshgrid(*axes, indexing="ij")
    mean, square = (np.array([np.average(g**n, weights=weights) for g in grids]) for n in (1, 2))
    return mean, np.sqrt(square - mean**2)


def test_posteriors_and_shifts_equal_sums_on_a_grid(toy, cli):
    survey = toy_survey(toy, noise=1)
    three_parameters(toy)
    paths = survey.save(toy / "a.sacc"), updated(survey, 2).save(toy / "b.sacc")
    out = cli.json("impact", *paths, "--priors", "priors.toml", "--out", "out", "--samples", 3000)
    exact = [on_a_grid(likelihood_of(path, "priors.toml")) for path in paths]
    for key, (mean, sigma) in zip(("before", "after"), exact, strict=True):
        chain, posterior = getdist.loadMCSamples(f"out/{key}", no_cache=True), out[key]["posterior"]
        assert posterior["n_effective"] > 3000
        assert posterior["emulator_chi2_max"] < 0.05
        np.testing.assert_allclose((chain.getMeans()[:3] - mean) / sigma, 0, atol=4 / 3000**0.5)
        np.testing.assert_allclose(np.sqrt(chain.getVars()[:3]), sigma, rtol=0.05)
        assert chain.mean("s8") == pytest.approx(posterior["mean"]["s8"])
        assert chain.getUpper("omega_m") == 0.9
    shift, error = (exact[1][0] - exact[0][0])[0] / exact[0][1][0], out["shift_sigma_error"]
    assert abs(shift) > 8 * error
    assert out["shift_sigma"]["omega_m"] == pytest.approx(shift, abs=4 * error)
    assert (toy / "out/contours.pdf").stat().st_size > 10_000


def test_identical_files_have_no_shift(toy, cli, monkeypatch):
    path = toy_survey(toy, noise=1).save(toy / "a.sacc")
    three_parameters(toy)
    monkeypatch.setattr("wtheta.impact.posterior._ROUNDS", {3: 1, 4: 1})
    status, out, _ = cli("impact", path, path, "--priors", "priors.toml", "--samples", 100)
    assert (status, out.count("+0.00 sigma"), out.count("+0.00")) == (0, 3, 7)


def test_an_emulator_that_fails_its_check_gives_no_contours(toy, cli, monkeypatch):
    path = toy_survey(toy).save(toy / "a.sacc")
    three_parameters(toy)

    def rough(grid, cosmology):
        table = toy_table(grid, cosmology)
        table[1 + 3 * grid.z.size :] += 0.05 * np.sin(3000 * cosmology[0])
        return table

    def fit_then_roughen(*arguments):
        fit = find_best_fit(*arguments)
        monkeypatch.setattr("wtheta.impact.matter._table", rough)
        return fit

    monkeypatch.setattr("wtheta.impact.analysis.find_best_fit", fit_then_roughen)
    monkeypatch.setattr("wtheta.impact.posterior._ROUNDS", {3: 1, 4: 1})
    message = cli.refusal(
        "impact", path, "--priors", "priors.toml", "--out", "out", "--samples", 100
    )
    assert "emulator is off" in message
    assert not (toy / "out").exists()


@pytest.mark.parametrize("corrected", [True, False])
def test_the_proposal_keeps_a_distribution_that_it_has_not_learnt(corrected):
    random, size = np.random.RandomState(0), 4000
    wrong = random.beta(3, 5, (size, 3))
    wrong[:, 1] = (wrong[:, 1] + 4 * (wrong[:, 0] - 0.5) ** 2) / 2
    proposal = Proposal(wrong, np.zeros(3), np.ones(3), [0, 2, 1], 2)
    target = truncnorm(-2, 2, 0.5, 0.25)
    points = target.rvs((size, 3), random_state=random)
    for _ in range(15):
        new, log_ratio = proposal(points, random)
        gain = np.sum(target.logpdf(new) - target.logpdf(points), axis=1) + corrected * log_ratio
        points = np.where((gain > -random.exponential(size=size))[:, None], new, points)
    offset = np.abs(points.mean(axis=0) - 0.5).max() / target.std() * size**0.5
    assert (offset < 4 and np.allclose(points.std(axis=0), target.std(), 0.04)) == corrected


def test_the_des_y1_best_fit(data):
    path = data / "des-y1-3x2pt/des_y1_3x2pt_sacc_data.fits"
    fit = run_impact(path, priors="des-y1", best_fit_only=True).before.fit
    assert 497 < fit.chi2 < 499
    assert fit.values["s8"] == pytest.approx(0.813, abs=0.007)


def test_a_chain_in_which_a_walker_lingered_is_run_again(toy, monkeypatch):
    path, chains, run = toy_survey(toy, noise=1).save(toy / "a.sacc"), [], Walkers._chain
    three_parameters(toy)

    def first_one_lingers(*arguments):
        chains.append(run(*arguments))
        return replace(chains[0], r_minus_1=0.099, steps=10**5) if len(chains) == 1 else chains[-1]

    monkeypatch.setattr(Walkers, "_chain", first_one_lingers)
    monkeypatch.setattr("wtheta.impact.posterior._ROUNDS", {3: 1, 4: 1})
    posterior = run_impact(path, priors="priors.toml", samples=100).before.posterior
    assert (len(chains), posterior.r_minus_1) == (2, chains[1].r_minus_1)
