from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import SHAPES, TRACERS, des_y6_files, empty_vector
from scipy.interpolate import CubicSpline
from scipy.special import eval_legendre, spherical_jn

from wtheta.covariance import gaussian_covariance
from wtheta.io.nz import read_nz
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.survey import DataVector, Tracer
from wtheta.theory import PLANCK, angular_correlation, angular_spectra, linear_theory

ANGLES_DEG = np.array([0.5, 1.0, 2.0, 2.7, 3.0, 3.4, 4.5])


def at_points(tracers, theta_deg, pairs):
    rows = np.repeat(pairs, len(theta_deg), axis=0)
    return DataVector(tracers, rows, np.tile(theta_deg, len(pairs)), np.zeros(len(rows)))


@pytest.fixture(scope="module")
def xi():
    """The integrals of Eq. 3 for Sigma = 5.2, by the trapezoid rule."""
    linear = linear_theory(PLANCK)
    k = np.concatenate([np.geomspace(1e-5, 2e-3, 200), np.arange(2.5e-3, 12, 5e-4)])
    smooth = linear.no_wiggle_power(k)
    power = smooth + (linear.power(k) - smooth) * np.exp(-((5.2 * k) ** 2))
    weight = k**2 * power * np.exp(-((k / 5) ** 4)) / (2 * np.pi**2)
    s = np.concatenate([np.geomspace(2, 60, 50)[:-1], np.arange(60, 160, 2.0)])
    s = np.concatenate([s, np.geomspace(160, 5000, 40)])

    def integral(ell, s):
        return np.trapezoid(weight * spherical_jn(ell, k * s) * np.exp(-((k * s / 150) ** 4)), k)

    return {ell: CubicSpline(s, [x**2 * integral(ell, x) for x in s]) for ell in (0, 2, 4)}


def double_integral(xi, first, second, theta_deg):
    """Eqs. 1-5 of Chan et al. on a grid of redshifts."""

    def cells(nz):
        count = 2000 if np.ptp(nz.z) > 1 else 300
        z = nz.z[0] + np.ptp(nz.z) * (np.arange(count) + 0.5) / count
        g = np.interp(z, nz.z, nz.density) * np.ptp(nz.z) / count * PLANCK.growth(z)
        return linear_theory(PLANCK).distance_mpc_h(z), g, PLANCK.growth_rate(z)

    (r1, g1, f1), (r2, g2, f2) = cells(first.nz), cells(second.nz)
    r1, f1, theta = r1[:, None], f1[:, None], np.radians(theta_deg)
    s = np.maximum(np.sqrt(r1**2 + r2**2 - 2 * r1 * r2 * np.cos(theta)), 2)
    mu = (r2 - r1) / s * np.cos(theta / 2)
    mixed, ff = first.bias * f2 + second.bias * f1, f1 * f2
    terms = {
        0: first.bias * second.bias + mixed / 3 + ff / 5,
        2: -(2 * mixed / 3 + 4 * ff / 7),
        4: 8 * ff / 35,
    }
    return g1 @ sum(a * eval_legendre(ell, mu) * xi[ell](s) / s**2 for ell, a in terms.items()) @ g2


@pytest.mark.parametrize(
    "shapes",
    [(name, name) for name in ("photometric", "top-hat", "one-cell", "wide")]
    + [("photometric", "top-hat"), ("one-cell", "wide")],
)
def test_equals_the_double_integral(xi, shapes):
    tracers = [Tracer("a", SHAPES[shapes[0]], bias=1.5), Tracer("b", SHAPES[shapes[1]], bias=2.0)]
    theta = ANGLES_DEG[1::2] if "wide" in shapes else ANGLES_DEG
    w = angular_correlation(at_points(tracers, theta, [(0, 1)]), PLANCK, damping=5.2)
    expected = [double_integral(xi, *tracers, angle) for angle in theta]
    # Eq. 2 takes the two lines of sight as parallel, which is wrong at order theta^2.
    np.testing.assert_allclose(w, expected, rtol=2e-3, atol=5e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [("aniso", {}), ("iso5.2", {"damping": 5.2}), ("nowiggle", {"wiggles": False})],
)
def test_reference_templates(data, name, options):
    files = des_y6_files(data)
    table = np.loadtxt(data / f"des-y6-bao/reference/template_planck_{name}.txt")[:93:4]
    biases = [1.8, 1.8, 1.82, 1.97, 2.12, 2.42]
    tracers = [Tracer(str(i), nz, bias=biases[i]) for i, nz in enumerate(read_nz(files["nz"]))]
    vector = at_points(tracers, table[:, 0], [(i, i) for i in range(6)])
    difference = angular_correlation(vector, PLANCK, **options) - table[:, 1:].T.ravel()
    assert np.abs(difference / np.sqrt(np.diag(np.loadtxt(files["covariance"])))).max() < 0.03


@pytest.mark.parametrize("nonlinear", [False, True])
def test_bin_averages_equal_the_legendre_sum_of_the_spectra(nonlinear):
    vector = empty_vector(pairs=[(0, 0), (0, 1), (2, 2)])
    ell = np.arange(60_001)
    spectra = angular_spectra(PLANCK, TRACERS, ell[-1], nonlinear=nonlinear)[*vector.pairs.T]
    legendre = bin_averaged_legendre(*np.radians(vector.edges_deg.T), ell[-1])
    expected = (spectra * legendre) @ (2 * ell + 1) / (4 * np.pi)
    sigma = np.sqrt(np.diag(gaussian_covariance(vector, PLANCK).matrix))
    w = angular_correlation(vector, PLANCK, nonlinear=nonlinear)
    assert np.abs((w - expected) / sigma).max() < 0.005


def test_a_tracer_does_not_depend_on_the_others():
    others = [replace(TRACERS[1], nz=SHAPES["one-cell"]), replace(TRACERS[2], nz=SHAPES["wide"])]
    alone, among = (
        angular_correlation(at_points(tracers, ANGLES_DEG, [(0, 0)]), PLANCK)
        for tracers in (TRACERS[:1], [TRACERS[0], *others])
    )
    np.testing.assert_allclose(alone, among, rtol=0, atol=1e-7)
