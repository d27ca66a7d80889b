from dataclasses import replace

import numpy as np
import pytest
from ccl_model import ccl_model
from hypothesis import given, settings
from hypothesis import strategies as st
from joint_survey import make_survey
from scipy.integrate import quad
from scipy.special import eval_jacobi
from toy_universe import toy_table

from wtheta.impact import DES_Y1
from wtheta.impact.hankel import hankel_matrix
from wtheta.impact.likelihood import Likelihood
from wtheta.impact.matter import Grid, matter_tables
from wtheta.impact.model import Model, grid_for
from wtheta.impact.scales import valid_rows
from wtheta.io.joint import read_joint_vector
from wtheta.survey import RedshiftDistribution, Tracer
from wtheta.survey.cells import running_integral

ELL = Grid(1, 0.1).ell
SPINS = {"wtheta": (0, 0), "gammat": (2, 0), "xip": (2, 2), "xim": (2, -2)}


def spectrum(ell):
    return ell / (1 + (ell / 30) ** 2) * (1 + 0.05 * np.sin(ell / 15) * np.exp(-ell / 150))


def sum_on_the_sphere(kind, theta):
    """Over every multipole, with Wigner's d from the Jacobi polynomials."""
    m, n = SPINS[kind]
    ell, a, b = np.arange(m, 1500), abs(m - n), abs(m + n)
    degree, shift = ell - m, ell + 0.5
    factorials = (ell + 2.0) * (ell + 1) * ell * (ell - 1)
    d = eval_jacobi(degree, a, b, np.cos(theta)) * np.sin(theta / 2) ** a * np.cos(theta / 2) ** b
    if kind == "gammat":
        d = d * np.sqrt((ell + 2) * (ell + 1) / (ell * (ell - 1)))
    spin = (factorials / shift**4) ** ((abs(m) + abs(n)) / 4)
    return np.sum(shift / (2 * np.pi) * d * spin * spectrum(shift) * np.exp(-((shift / 400) ** 2)))


@pytest.mark.parametrize("kind", SPINS)
def test_the_transform_equals_the_sum_over_multipoles(kind):
    ell, theta = ELL, np.radians([0.3, 1, 2, 4])
    values = spectrum(ell) * np.exp(-((ell / 400) ** 2))
    exact = np.array([sum_on_the_sphere(kind, each) for each in theta])
    # These functions cross zero near 4 deg, so there the scale is their size at 1 deg.
    errors = hankel_matrix(kind, ell, theta, None) @ values - exact
    np.testing.assert_allclose(errors / exact[[0, 1, 1, 1]], 0, atol=2e-3)
    edges = np.radians([[0.5, 1]])
    angles = np.radians(np.arange(0.5125, 1, 0.025))
    mean = np.average([sum_on_the_sphere(kind, each) for each in angles], weights=np.sin(angles))
    assert hankel_matrix(kind, ell, edges.mean(1), edges) @ values == pytest.approx(mean, 2e-3)


def test_the_transform_of_a_power_law_at_small_angles():
    ell, theta = ELL, np.radians([0.5, 3, 10]) / 60
    for kind in ("wtheta", "xim"):
        xi = hankel_matrix(kind, ell, theta, None) @ (1 / ell)
        np.testing.assert_allclose(2 * np.pi * theta * xi, 1, rtol=2e-3)


@settings(max_examples=10)
@given(
    st.lists(st.floats(0.1, 5), min_size=2, max_size=6), st.floats(0, 2), st.sampled_from([1, 2])
)
def test_running_integrals_equal_quadrature(density, end, power):
    nz = RedshiftDistribution(np.geomspace(0.2, 1.5, len(density)), density)
    exact, _ = quad(lambda z: np.interp(z, nz.z, nz.density, 0, 0) ** power, 0, end, points=nz.z)
    assert running_integral(nz, power)(np.array(end)) == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize("shift", [0, 0.004, 0.009])
def test_a_top_hat_of_a_thin_shell_is_converged(tmp_path, shift):
    joint = read_joint_vector(make_survey([0.4], [1.0]).save(tmp_path / "x.sacc"))
    joint = replace(joint, lenses=(Tracer("thin", RedshiftDistribution([0.4, 0.43], [1, 1])),))
    values = np.array([[0.3, 2e-9, 0.05, 0.7, 0.96, 0, 1, 0, 0.62, 1.5, shift, 0, 0]])
    coarse, fine = (
        Model(joint, grid)(values, toy_table(grid, values[0, :6])[None])[0]
        for grid in (grid_for([joint]), Grid(2, 0.001))
    )
    np.testing.assert_allclose(coarse, fine, rtol=3e-3)


def test_the_model_agrees_with_ccl_far_from_des(tmp_path):
    survey = make_survey([0.35, 0.8], [0.5, 1.1], theta=(5, 40, 100))
    joint = read_joint_vector(survey.save(tmp_path / "x.sacc"))
    values = {"omega_m": 0.4, "a_s": 1.5e-9, "omega_b": 0.04, "h": 0.62, "n_s": 0.92}
    values |= {"m_nu_ev": 0.06, "ia_amplitude": -1.5, "ia_slope": 2, "ia_pivot_z": 0.5}
    values |= {"lens0_bias": 1.2, "lens0_dz": 0.03, "lens1_bias": 2.5, "lens1_dz": -0.02}
    values |= {"source0_m": 0.05, "source0_dz": 0.04, "source1_m": -0.1, "source1_dz": -0.05}
    grid, point = grid_for([joint]), np.array([list(values.values())])
    model = Model(joint, grid)(point, matter_tables(grid, point[:, :6]))[0]
    np.testing.assert_allclose(model, ccl_model(joint, values), rtol=0.01)


def test_des_y1_at_the_reference_point(data):
    joint = read_joint_vector(data / "des-y1-3x2pt/des_y1_3x2pt_sacc_data.fits")
    likelihood = Likelihood(joint, DES_Y1, grid_for([joint]))
    lenses = [[1.3667, 1.5804, 1.5592, 1.878, 1.9364], [0.0034, 0.002, 0.0047, 0.0026, 0.0002]]
    sources = [[0.0136, 0.0146, 0.0087, 0.0103], [-0.0009, -0.0293, 0.0068, -0.025]]
    shared = [0.2449, 2e-9, 0.0677, 0.91, 1.0487, 0.5052, -1.291]
    point = np.concatenate([shared, np.ravel(lenses, "F"), np.ravel(sources, "F")])[None]
    point[0, 1] *= (
        0.8129 / likelihood.derived(point, likelihood.exact_tables(point))["s8"][0]
    ) ** 2
    tables = likelihood.exact_tables(point)
    assert valid_rows(joint).all()
    assert likelihood.chi2(point, tables)[0] == pytest.approx(497.85, abs=1)  # From Cobaya.
    values = zip(
        likelihood.parameters.priors, likelihood.parameters.complete(point)[0], strict=True
    )
    difference = likelihood.model(point, tables)[0] - ccl_model(joint, dict(values))
    assert np.sum((likelihood.whitener @ difference) ** 2) < 0.1
