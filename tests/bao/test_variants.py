"""Other templates beside their predictions, the robustness table and the damping scale."""

from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import SHAPES, TRACERS, draws, noiseless
from hypothesis import given
from hypothesis import strategies as st

from wtheta.bao import Variant, check_robustness, fit_bao, fit_damping
from wtheta.bao.variants import cosmology_variant, moved_nz, shift_variant, stretch_variant
from wtheta.errors import InputError
from wtheta.theory import MICE, PLANCK, angular_correlation, linear_theory


@pytest.fixture(scope="module")
def survey():
    return noiseless()


def row_of(vector, variant, **options):
    result = check_robustness(vector, PLANCK, variants=[variant], standard=False, **options)
    return result.rows[1], result.fit


def test_another_cosmology_moves_alpha_as_equation_26(survey):
    row, fit = row_of(survey, cosmology_variant(MICE))
    expected = fit.dm_over_rd_fiducial / linear_theory(MICE).dm_over_rd(fit.z_eff)
    assert row["predicted"] == pytest.approx(expected, abs=1e-4)
    assert row["ratio"] == pytest.approx(expected, abs=0.005)


def test_a_shift_moves_alpha_as_equation_29(survey):
    row, fit = row_of(survey, shift_variant(survey, 0.01))
    z = fit.z_eff
    hubble = np.sqrt(0.31 * (1 + z) ** 3 + 0.69) / 2997.9
    change = -0.01 * z / hubble / linear_theory(PLANCK).distance_mpc_h(z)
    assert (row["predicted"], row["ratio"]) == pytest.approx((1 + change,) * 2, abs=2e-4)


def test_a_wider_n_of_z_leaves_alpha(survey):
    row, _ = row_of(survey, stretch_variant(1.2))
    assert (row["predicted"], row["ratio"]) == pytest.approx((1, 1), abs=0.003)


def test_the_search_follows_the_prediction(survey):
    options = {"alpha_range": (0.95, 1.05)}
    row, _ = row_of(survey, shift_variant(survey, 0.1), **options)
    assert row["alpha"] < 0.95
    assert row["shift"] == pytest.approx(0, abs=0.002)


def test_a_shift_for_each_bin_keeps_to_its_bin(survey):
    variant = Variant("n(z)", "last", nz_shift=[0, 0, 0.02])
    assert row_of(survey, variant, tomo_bins=[0, 1])[0]["ratio"] == 1
    assert row_of(survey, variant, tomo_bins=[2])[0]["ratio"] < 0.985


@given(st.floats(-0.2, 0.2), st.floats(0.5, 2))
def test_moving_an_n_of_z_moves_its_moments(shift, stretch):
    moved = moved_nz(SHAPES["photometric"], shift, stretch)
    width = np.trapezoid(moved.density * (moved.z - moved.mean) ** 2, moved.z) ** 0.5
    assert (moved.mean, width) == pytest.approx((0.75 + shift, 0.05 * stretch), rel=1e-4)


def test_an_n_of_z_is_cut_at_zero():
    assert moved_nz(SHAPES["nearby"], -0.15, 1).mean == pytest.approx(0.025 * 0.7979, rel=1e-3)


def test_each_row_is_the_fit_with_its_options(survey):
    vector = replace(survey, w=draws(survey, 1, 0)[0])
    rows = {row["name"]: row for row in check_robustness(vector, PLANCK, tomo_bins=[0, 2]).rows}
    for name, options in {
        "fiducial": {},
        "bin 2 alone": {"tomo_bins": [2]},
        "theta > 1.5 deg": {"theta_range_deg": (1.5, 5)},
        "broadband terms: 4": {"broadband_terms": 4},
        "amplitude prior: none": {"amplitude_prior": None},
        "estimator: marginal": {"estimator": "marginal"},
    }.items():
        fit = fit_bao(vector, PLANCK, **{"tomo_bins": [0, 2]} | options)
        expected = (fit.alpha, fit.sigma, fit.chi2, fit.dof, fit.z_pivot)
        found = tuple(rows[name][key] for key in ("alpha", "sigma", "chi2", "dof", "z_pivot"))
        assert found == pytest.approx(expected, rel=1e-9)
    assert "bin 1 alone" not in rows


def test_variants_share_the_gaussian_covariance_and_extend_it_where_they_must(survey):
    bare, options = replace(survey, covariances={}), {"theta_range_deg": (0.5, 4.5)}
    wider = Variant("scale cuts", "wider", {"theta_range_deg": (0.4, 5.2)})
    expected = fit_bao(bare, PLANCK, **wider.options)
    assert row_of(bare, wider, **options)[0]["dof"] == expected.dof == 72 - 13
    for vector in (bare, survey):
        sigma = row_of(vector, stretch_variant(2), **options)[0]["sigma"]
        assert sigma == pytest.approx(
            row_of(survey, stretch_variant(2), **options)[0]["sigma"], 1e-3
        )


def test_a_standard_variant_that_cannot_be_fitted_says_why():
    vector = noiseless(tracers=TRACERS[:1], bins="lin:0.5deg:4deg:7")
    rows = {row["name"]: row for row in check_robustness(vector, PLANCK).rows}
    assert "misses the BAO peak" in rows["theta < 3.2 deg"]["note"]
    assert not rows["theta < 3.2 deg"]["detected"]
    with pytest.raises(InputError, match="misses the BAO peak"):
        row_of(vector, Variant("scale cuts", "short", {"theta_range_deg": (0.5, 3.2)}))


@pytest.mark.parametrize("terms", [0, 3])
def test_the_damping_of_a_mean_is_recovered(survey, terms):
    mean = replace(survey, w=angular_correlation(survey, PLANCK, damping=6.3))
    fit = fit_damping(mean, PLANCK, mean_of=1000, broadband_terms=terms)
    np.testing.assert_allclose(fit.best, 6.3, atol=0.01)
    assert np.all(fit.sigma < 0.3)


def test_a_photo_z_bin_sees_the_transverse_damping(survey):
    fit = fit_damping(survey, PLANCK, mean_of=1000)
    np.testing.assert_allclose(fit.best, fit.computed, rtol=0.1)
