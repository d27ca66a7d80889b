"""The validation, on Gaussian draws whose right answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from bao_surveys import TRACERS, draws, noiseless

from wtheta.bao import fit_bao_batch
from wtheta.bao.validation import validate_fit
from wtheta.errors import InputError
from wtheta.io.jsontext import to_json
from wtheta.pipeline.config import Config
from wtheta.pipeline.validate_bao import validate_bao
from wtheta.theory import PLANCK

COUNT = 600


@pytest.fixture(scope="module")
def survey():
    return noiseless(tracers=TRACERS[:2], bins="lin:0.2deg:5deg:16", area_deg2=40_000.0)


def configured(**bao):
    settings = {"tracers": [{"photo_z": (0.6, 0.7), "photo_z_error": 0.03}], "bao": bao}
    return Config.model_validate(
        settings | {"cosmology": PLANCK, "measure": {"bins": "lin:1deg:2deg:2"}}
    )


@pytest.fixture(scope="module")
def validated(survey, tmp_path_factory):
    folder = tmp_path_factory.mktemp("validation")
    theory = replace(survey, covariances={})
    return validate_bao(configured(), theory, draws(survey, COUNT, 0), folder), folder


def test_the_summary_is_that_of_the_default_fit(survey, validated):
    summary = validated[0].summary()
    expected = fit_bao_batch(survey, draws(survey, COUNT, 0), PLANCK).statistics()
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert summary["analytic_chi2_per_dof"] == pytest.approx(1, abs=3 * np.sqrt(2 / 30 / COUNT))


def test_every_case_gives_its_prediction_with_honest_errors(validated):
    tables = [Table.read(validated[1] / f"bao-table{number}.ecsv") for number in range(1, 8)]
    assert [len(table) // 6 for table in tables] == [3, 2, 3, 2, 3, 3, 2]
    for row in (row for table in tables for row in table if "Chan" not in row["case"]):
        assert row["alpha_mean"] == pytest.approx(row["predicted"], abs=0.005)
        assert row["mean_fit_alpha"] == pytest.approx(row["predicted"], abs=0.005)
        assert row["coverage_of_mean"] == pytest.approx(0.683, abs=3 * np.sqrt(0.217 / COUNT))
    assert len(list(validated[1].glob("*.pdf"))) == 5
    assert "mice template" in validated[0].text()


def test_noisier_mocks_show_in_all_but_the_mock_covariance(survey):
    samples = survey.w + 1.5 * (draws(survey, 300, 1) - survey.w)
    fits = validate_fit(survey, samples, PLANCK, tomo_bins=[1])
    ratios = {row["case"]: row["sigma_over_scatter"] for row in fits.table("covariance")[::6]}
    assert fits.analytic_chi2_per_dof == pytest.approx(2.25, rel=0.07)
    assert ratios["fiducial"] == pytest.approx(1 / 1.5, rel=0.12)
    assert ratios["mock covariance"] == pytest.approx(1, rel=0.12)


def test_two_mocks_with_no_detection(survey, tmp_path):
    samples = 1e-3 * draws(survey, 2, 2)
    samples[:, 0] = np.nan
    result = validate_bao(configured(tomo_bins=[0], blind=True), survey, samples, tmp_path)
    assert '"alpha_mean": null' in to_json(result.summary())
    assert "mock covariance" not in result.text()
    with pytest.raises(InputError, match="2 or more"):
        validate_fit(survey, samples[:1], PLANCK)
