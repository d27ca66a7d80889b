import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from bao_surveys import SHAPES, TRACERS, draws, noiseless
from hypothesis import given
from hypothesis import strategies as st

from wtheta.bao import fit_bao_batch
from wtheta.bao.forecast import forecast_bao
from wtheta.bao.photoz import PhotoZSample, PhotoZSlice
from wtheta.pipeline.forecast import forecast_config
from wtheta.survey import AngularBins
from wtheta.theory import PLANCK, build_templates

EXAMPLE = Path(__file__).parents[2] / "examples/des-y1-bao.toml"
SAMPLE = "--photo-z 0.6,0.8,1.0 --photo-z-error 0.03 --density 0.3 --bias 1.8"
SURVEY = "--area 5000 --cosmology planck --no-scans"


def test_the_findings_of_chan_et_al():
    forecast = forecast_config(EXAMPLE, area_deg2=1318)
    errors = {}
    for each in forecast.scans:
        errors.setdefault(each.scan, {})[each.value] = each.sigma
    widths, bins = errors["angular bin width"], errors["photo-z bins"]
    assert bins["4"] == pytest.approx(forecast.survey.sigma)
    assert widths["0.3 deg"] < 1.1 * widths["0.05 deg"]
    assert bins["2"] > 1.25 * bins["4"]
    assert bins["4"] - bins["8"] < (bins["2"] - bins["4"]) / 2
    assert 0.9 < errors["cross-correlations"]["all"] / errors["cross-correlations"]["none"] < 1


def test_the_forecast_is_the_scatter_of_fits():
    survey, bins = noiseless(area_deg2=40_000.0), AngularBins.parse("lin:0.4deg:5.2deg:24")
    forecast = forecast_bao(TRACERS, PLANCK, 40_000.0, bins=bins, scans=False)
    scatter = fit_bao_batch(survey, draws(survey, 2000, 0), PLANCK).alpha.std()
    assert forecast.survey.sigma == pytest.approx(scatter, rel=0.05)
    assert forecast.survey.sigma_fisher == pytest.approx(forecast.survey.sigma, rel=0.01)


def test_the_fisher_error_is_that_of_the_whole_matrix():
    vector = noiseless(tracers=TRACERS[:1], bins="lin:0.5deg:5deg:30")
    low, at, high = build_templates(vector, PLANCK, alpha_range=(0.99, 1.01)).w(
        [1.8], [0.999, 1, 1.001]
    )
    design = np.array([(high - low) / 0.002, at, *(vector.theta_deg**-n for n in range(3))])
    fisher = design @ np.linalg.solve(vector.covariance, design.T) + np.diag([0, 1 / 0.16, 0, 0, 0])
    forecast = forecast_bao(TRACERS[:1], PLANCK, 5000.0, scans=False)
    assert forecast.survey.sigma_fisher == pytest.approx(
        np.linalg.inv(fisher)[0, 0] ** 0.5, rel=1e-4
    )


def test_a_nearby_sample_gets_its_own_range_and_a_tiny_survey_no_detection():
    forecast = forecast_bao([replace(TRACERS[0], nz=SHAPES["nearby"])], PLANCK, 300.0, scans=False)
    assert forecast.settings.theta_range_deg == (2.6, 20)
    assert np.isnan(forecast.survey.sigma)
    assert forecast.survey.sigma_fisher > 0.2


@given(st.integers(1, 9))
def test_any_bins_hold_the_same_galaxies(count):
    slices = [PhotoZSlice(0.6, 0.7, 0.02, 3e5, 1.5), PhotoZSlice(0.8, 1.1, 0.04, 1e5, 2.3)]
    tracers = PhotoZSample(slices).tracers(count)
    numbers = [tracer.density_per_sr for tracer in tracers]
    assert sum(numbers) == pytest.approx(4e5, rel=1e-5)
    means = np.average([(t.bias, t.nz.mean) for t in tracers], weights=numbers, axis=0)
    assert means == pytest.approx([1.7, 0.725], abs=1e-4)


def test_the_bins_are_those_of_simulated_photo_z():
    rng = np.random.default_rng(0)
    z = rng.normal(0.75, 0.05, 400_000)
    slices = [PhotoZSlice(low, low + 0.1, 0.03, 1, 2) for low in (0.6, 0.7)]
    tracers = PhotoZSample(slices, SHAPES["photometric"]).with_total(1e6).tracers()
    members = [
        np.abs(rng.normal(z, 0.03 * (1 + middle)) - middle) < 0.05 for middle in (0.65, 0.75)
    ]
    numbers = np.sum(members, axis=1)
    assert [t.density_per_sr for t in tracers] == pytest.approx(1e6 * numbers / numbers.sum(), 0.01)
    assert [t.nz.mean for t in tracers] == pytest.approx([z[m].mean() for m in members], abs=5e-4)


def test_the_command_takes_a_sample_or_its_bins(cli, tmp_path):
    first = cli.json("forecast", *f"{SAMPLE} {SURVEY}".split(), "--out", tmp_path / "out")
    assert json.loads((tmp_path / "out/forecast.json").read_text())["sigma"] == first["sigma"]
    assert Table.read(tmp_path / "out/forecast.ecsv")["sigma"][0] == first["sigma"]
    slices = [PhotoZSlice(low, low + 0.2, 0.03, 1, 1) for low in (0.6, 0.8)]
    z, nzs = np.arange(0.2, 1.4, 0.004), [t.nz for t in PhotoZSample(slices).tracers()]
    np.savetxt(
        tmp_path / "nz", np.transpose([z, *(np.interp(z, n.z, n.density, 0, 0) for n in nzs)])
    )
    given = ("--nz", tmp_path / "nz", "--density", "0.15,0.15", "--bias", "1.8")
    assert cli.json("forecast", *given, *SURVEY.split())["sigma"] == pytest.approx(
        first["sigma"], 1e-3
    )
    assert f"{first['sigma']:.4f}" in cli("forecast", *f"{SAMPLE} {SURVEY}".split())[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (SAMPLE, "needs --area, --cosmology"),
        (f"{SAMPLE} {SURVEY} --area -5", "area"),
        (f"{SAMPLE} {SURVEY} --bias 1,2,3", "--bias has 3"),
        (f"{SAMPLE} {SURVEY} --bias 0", "bias"),
        (f"{SAMPLE} {SURVEY} --density 1000", "per square arcminute"),
        (f"{SAMPLE} {SURVEY} --photo-z 1,0.6", "increasing"),
        (f"{SAMPLE} {SURVEY} --photo-z 0.6", "0 redshift bins"),
        (f"{SAMPLE} {SURVEY} --photo-z-error 0", "above 0"),
        (f"{SAMPLE} {SURVEY} --alpha-range 1.1:1.3", "alpha = 1"),
        (f"{SAMPLE} {SURVEY} --theta-range 0.5deg:2deg", "misses the BAO peak"),
        (f"--density 1 --bias 1 {SURVEY}", "--photo-z-error, or else"),
        (f"{EXAMPLE} --bias 2", "Leave out --bias"),
    ],
)
def test_refusals(cli, arguments, message):
    assert message in cli.refusal("forecast", *arguments.split())
