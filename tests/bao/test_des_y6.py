from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import des_y6_files

from wtheta.bao import CHAN_ET_AL, check_robustness, fit_bao
from wtheta.bao.selection import with_bin_edges
from wtheta.errors import InputError
from wtheta.io.vectors_load import load_data_vector
from wtheta.survey import AngularBins, CovarianceTerm
from wtheta.theory import MICE, PLANCK


@pytest.fixture(scope="module")
def vector(data):
    return load_data_vector(**des_y6_files(data), theta_unit="rad")


@pytest.fixture(scope="module")
def fit(vector):
    return lambda cosmology=PLANCK, **options: fit_bao(
        vector, cosmology, bias_range_deg=(0.6, 2.0), **options
    )


@pytest.mark.parametrize(
    ("options", "alpha", "sigma", "chi2"),
    [
        ({}, 0.9526, 0.0219, 84.47),
        ({"amplitude_prior": None}, 0.9512, 0.0254, 81.82),
        (CHAN_ET_AL, 0.9549, 0.0286, 82.60),
        (CHAN_ET_AL | {"estimator": "profile"}, 0.9554, 0.0328, 82.60),
        ({"cosmology": MICE}, 0.9885, 0.0228, 84.17),
    ],
)
def test_reference_fits(fit, options, alpha, sigma, chi2):
    result = fit(**options)
    assert result.alpha == pytest.approx(alpha, abs=0.0005)
    assert result.sigma == pytest.approx(sigma, abs=0.0003)
    assert (result.chi2, result.dof) == pytest.approx((chi2, 107), abs=0.3)


def test_no_wiggles(fit):
    result = fit(wiggles=False)
    assert not result.detected
    assert result.chi2 == pytest.approx(96.01, abs=0.3)
    assert fit().significance == pytest.approx((96.01 - 84.47) ** 0.5, abs=0.05)


def test_the_distance_at_the_published_redshift(fit):
    own, named = fit(), fit(z_eff=0.851)
    assert named.dm_over_rd == pytest.approx(0.9526 * 20.388, abs=0.012)
    assert (named.alpha, named.z_pivot) == (own.alpha, own.z_eff)


def test_the_robustness_table(vector):
    rows = {row["name"]: row for row in check_robustness(vector, PLANCK).rows}
    assert [name for name, row in rows.items() if not row["detected"]] == ["bin 0 alone"]
    assert [name for name, row in rows.items() if row["note"]] == ["bin 5 alone"]
    assert rows["mice template"]["alpha"] == pytest.approx(0.9885, abs=0.0005)
    assert rows["amplitude prior: none"]["alpha"] == pytest.approx(0.9512, abs=0.0005)


def test_bins_that_are_not_the_datas_are_refused(vector):
    assert with_bin_edges(vector, AngularBins.parse("lin:0.2deg:5deg:24")).edges_deg[0, 0] == 0.2
    with pytest.raises(InputError, match="no centre of the bin"):
        with_bin_edges(vector, AngularBins.parse("lin:0.25deg:5.05deg:24"))


def test_a_prior_that_would_drown_chi2_is_refused(fit):
    assert fit(amplitude_prior=1e-3).amplitudes == pytest.approx(1, abs=1e-4)
    with pytest.raises(InputError, match="already fixes"):
        fit(amplitude_prior=1e-8)


def test_an_inverse_covariance_is_named(vector, caplog):
    inverse = {"file": CovarianceTerm(np.linalg.inv(vector.covariance))}
    assert not fit_bao(replace(vector, covariances=inverse), PLANCK).detected
    assert "inverse covariance" in caplog.text


def test_biases(fit):
    assert fit().biases == pytest.approx([1.80, 1.80, 1.82, 1.97, 2.12, 2.42], abs=0.01)


def test_published_result_at_default_settings(data, cli):
    files = des_y6_files(data)
    inputs = [*files["paths"], "--nz", files["nz"], "--cov", files["covariance"]]
    result = cli.json("bao", *inputs, "--theta-unit", "rad", "--cosmology", "planck")
    assert result["alpha"] == pytest.approx(0.952, abs=0.002)
    assert result["sigma"] == pytest.approx(0.0226, abs=0.001)
    assert (result["dof"], result["detected"]) == (107, True)
    assert "likely unit is rad" in cli.refusal("bao", *inputs, "--cosmology", "planck")
