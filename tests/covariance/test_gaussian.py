from dataclasses import replace

import numpy as np
import pyccl
import pytest
from bao_surveys import TRACERS, empty_vector
from scipy.integrate import quad
from scipy.interpolate import CubicSpline
from scipy.linalg import eigvalsh
from scipy.special import eval_legendre, legendre_p_all
from scipy.stats import wishart

from wtheta.covariance import bin_edges_deg, gaussian, gaussian_covariance
from wtheta.errors import InputError
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.theory import MICE, PLANCK, angular_spectra

SKY_DEG2 = 129_600 / np.pi
PAIRS = [(0, 0), (1, 0), (1, 1)]


def with_spectrum(monkeypatch, values):
    def spectra(cosmology, tracers, lmax, **options):
        result = np.zeros((len(tracers), len(tracers), lmax + 1))
        for ell, value in values.items():
            result[..., ell] = value
        return result

    monkeypatch.setattr(gaussian, "angular_spectra", spectra)


def test_shot_noise_is_one_over_the_number_of_pairs(monkeypatch):
    with_spectrum(monkeypatch, {})
    vector = empty_vector(pairs=PAIRS)
    ring = -2 * np.pi * np.diff(np.cos(np.radians(vector.edges_deg)))[:, 0]
    ordered_pairs = 3e6 * 5000 * np.radians(1) ** 2 * 3e6 * ring
    pairs = ordered_pairs / np.where(vector.pairs[:, 0] == vector.pairs[:, 1], 2, 1)
    matrix = gaussian_covariance(vector, PLANCK).matrix
    np.testing.assert_allclose(matrix, np.diag(1 / pairs), rtol=1e-9, atol=1e-25)


def test_one_multipole_gives_the_bin_averaged_legendre_polynomial(monkeypatch):
    with_spectrum(monkeypatch, {300: 1.0})
    vector = empty_vector([replace(TRACERS[0], density_per_sr=1e20)], area_deg2=SKY_DEG2)
    ends = np.cos(np.radians(vector.edges_deg))
    mean = [quad(lambda x: eval_legendre(300, x), a, b)[0] / (b - a) for a, b in ends]
    expected = 2 * 601 / (4 * np.pi) ** 2 * np.outer(mean, mean)
    np.testing.assert_allclose(gaussian_covariance(vector, PLANCK).matrix, expected, atol=1e-9)


def test_matches_an_ensemble_of_gaussian_skies():
    """On the full sky, the measured spectra at each l are Wishart."""
    tracers = [replace(TRACERS[0], density_per_sr=1e5), replace(TRACERS[1], density_per_sr=2e5)]
    vector = replace(empty_vector(tracers, "lin:1deg:7deg:3", PAIRS, SKY_DEG2), window=np.ones(151))
    total = angular_spectra(PLANCK, tracers, 150, nonlinear=True).T + np.diag([1e-5, 5e-6])
    legendre = bin_averaged_legendre(*np.radians(vector.edges_deg.T), 150)
    rng, count = np.random.default_rng(0), 20_000
    w = sum(
        wishart.rvs(2 * ell + 1, total[ell], count, rng)[:, *vector.pairs.T] * legendre[:, ell]
        for ell in range(1, 151)
    ) / (4 * np.pi)
    matrix = gaussian_covariance(vector, PLANCK).matrix
    whitened = np.linalg.solve(np.linalg.cholesky(matrix), w.T)
    np.testing.assert_allclose(np.cov(whitened), np.eye(9), atol=4 * np.sqrt(2 / count))


@pytest.mark.parametrize(
    ("bins", "lmax"), [("lin:0.4deg:5.2deg:24", 60_000), ("log:2.5arcmin:250arcmin:20", 600_000)]
)
def test_every_mode_is_converged_in_lmax(bins, lmax):
    vector = empty_vector([replace(TRACERS[0], density_per_sr=5e7)], bins)
    default, finer = (gaussian_covariance(vector, PLANCK, lmax=n).matrix for n in (None, lmax))
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(finer, default)), 1, atol=2e-3)


def test_rows_are_matched_by_key():
    vector = empty_vector(pairs=PAIRS)
    rows = np.random.default_rng(0).permutation(len(vector))[:50]
    expected = gaussian_covariance(vector, PLANCK).matrix[np.ix_(rows, rows)]
    np.testing.assert_allclose(gaussian_covariance(vector.select(rows), PLANCK).matrix, expected)


@pytest.mark.parametrize("bins", ["lin:0deg:5deg:25", "log:0.1deg:6deg:20"])
def test_bin_widths_follow_from_even_midpoints(bins):
    vector = empty_vector(bins=bins)
    bare = replace(vector, edges_deg=None)
    np.testing.assert_allclose(bin_edges_deg(bare), vector.edges_deg, 0.006, 1e-12)
    with pytest.raises(InputError, match="not evenly spaced"):
        gaussian_covariance(bare.select(np.arange(len(bare)) != 5), PLANCK)


def test_agrees_with_the_same_sums_over_pyccl_spectra():
    """Eqs. 9-12 written out, on non-Limber spectra with redshift distortions."""
    cosmology = pyccl.Cosmology(
        Omega_c=0.206, Omega_b=0.044, h=0.7, n_s=0.95, sigma8=0.8, matter_power_spectrum="linear"
    )
    counts = [
        pyccl.NumberCountsTracer(
            cosmology, has_rsd=True, dndz=(t.nz.z, t.nz.density), bias=(t.nz.z, t.bias + 0 * t.nz.z)
        )
        for t in TRACERS[:2]
    ]
    ell, known = np.arange(12_001), np.unique(np.geomspace(1, 12_000, 160).round())
    total = np.empty((2, 2, ell.size))
    for i, j in PAIRS:
        some = pyccl.angular_cl(
            cosmology, counts[i], counts[j], known, l_limber=400, fkem_Nchi=2000
        )
        total[i, j] = total[j, i] = CubicSpline(known, some)(ell) + (i == j) / 3e6
    vector = empty_vector(TRACERS[:2], pairs=PAIRS)
    x = np.cos(np.radians(np.linspace(0.4, 5.2, 25)))
    p = legendre_p_all(ell.size, x)[0]
    averaged = np.diff(p[1:] - np.vstack([p[:1], p[:-2]])) / np.outer(2 * ell + 1, np.diff(x))

    def block(i, j, m, n):
        pure = ((i == m and j == n) + (i == n and j == m)) / 3e6**2
        rest = total[i, m] * total[j, n] + total[i, n] * total[j, m] - pure
        summed = (averaged.T * (2 * ell + 1) * rest) @ averaged + np.diag(-2 * pure / np.diff(x))
        return summed / (4 * np.pi) ** 2 / (5000 / SKY_DEG2)

    theirs = np.block([[block(*first, *second) for second in PAIRS] for first in PAIRS])
    ours = gaussian_covariance(vector, MICE, nonlinear=False, damping=0).matrix
    np.testing.assert_allclose(np.diag(ours), np.diag(theirs), rtol=0.02)
    np.testing.assert_allclose(eigvalsh(ours, theirs), 1, atol=0.02)
