import numpy as np
import pyccl
import pytest
from bao_surveys import SHAPES, TRACERS
from scipy.special import spherical_jn

from wtheta.errors import InputError
from wtheta.survey import Tracer
from wtheta.theory import MICE, angular_spectra, linear_theory, radial
from wtheta.theory.halofit import halofit
from wtheta.theory.spectra import forget_spectra


def ccl(**options):
    return pyccl.Cosmology(
        Omega_c=0.206, Omega_b=0.044, h=0.7, n_s=0.95, sigma8=0.8, T_CMB=2.7255, **options
    )


def counts(cosmology, tracer):
    z = tracer.nz.z
    bias = (z, np.full_like(z, tracer.bias))
    return pyccl.NumberCountsTracer(cosmology, has_rsd=True, dndz=(z, tracer.nz.density), bias=bias)


def test_linear_spectra_match_pyccl_beyond_limber():
    cosmology, ell = (
        ccl(matter_power_spectrum="linear"),
        np.array([2, 5, 10, 30, 77, 150, 333, 700]),
    )
    ours = angular_spectra(MICE, TRACERS, 700, damping=0)[..., ell]
    for i, j in [(0, 0), (0, 1), (0, 2), (2, 2)]:
        pair = counts(cosmology, TRACERS[i]), counts(cosmology, TRACERS[j])
        theirs = pyccl.angular_cl(cosmology, *pair, ell, l_limber=1000, fkem_Nchi=2000)
        assert np.abs((ours[i, j] - theirs) / np.sqrt(ours[i, i] * ours[j, j])).max() < 0.01
        limber = pyccl.angular_cl(cosmology, *pair, ell)
        assert abs(limber[1] / ours[i, j, 1] - 1) > 0.05


@pytest.mark.parametrize("shape", ["photometric", "wide", "nearby"])
def test_halofit_spectra_match_pyccl_where_limber_holds(shape):
    cosmology = ccl(transfer_function="eisenstein_hu_nowiggles")
    tracer, ell = Tracer("a", SHAPES[shape], bias=1.5), np.array([500, 1500, 5000, 20_000])
    ours = angular_spectra(MICE, [tracer], ell[-1], nonlinear=True, wiggles=False)[0, 0, ell]
    theirs = pyccl.angular_cl(cosmology, *[counts(cosmology, tracer)] * 2, ell)
    np.testing.assert_allclose(ours, theirs, rtol=0.01)


@pytest.mark.parametrize("z", [0.0, 0.8, 2.0])
def test_halofit_matches_pyccl(z):
    cosmology, k = ccl(transfer_function="eisenstein_hu_nowiggles"), np.geomspace(0.01, 30, 20)
    arguments = 0.7 * k, 1 / (1 + z)
    theirs = cosmology.nonlin_matter_power(*arguments) / cosmology.linear_matter_power(*arguments)
    np.testing.assert_allclose(halofit(MICE).boost_at(np.array(z))(k), theirs, rtol=0.005)


@pytest.mark.parametrize("ell", [0, 1, 2, 20])
def test_lowest_multipoles_equal_direct_bessel_integrals(ell):
    nz, linear = SHAPES["nearby"], linear_theory(MICE)
    k = np.arange(1, 2500) * 2e-4
    x = np.outer(k, linear.distance_mpc_h(nz.z))
    j, slope = spherical_jn(ell, x), spherical_jn(ell, x, derivative=True)
    curvature = -2 * slope / x + (ell * (ell + 1) / x**2 - 1) * j
    source = (1.3 * j - MICE.growth_rate(nz.z) * curvature) * nz.density * MICE.growth(nz.z)
    expected = 2 / np.pi * np.trapezoid(k**2 * linear.power(k) * np.trapezoid(source, nz.z) ** 2, k)
    ours = angular_spectra(MICE, [Tracer("a", nz, bias=1.3)], ell, damping=0)[0, 0, ell]
    assert ours == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_converged_in_the_radial_series(shape, monkeypatch):
    def spectrum():
        forget_spectra()
        return angular_spectra(MICE, [Tracer("a", SHAPES[shape], bias=1.5)], 3000, nonlinear=True)

    default = spectrum()
    monkeypatch.setattr(radial, "_LOST_POWER", 1e-8)
    monkeypatch.setattr(radial, "_MAX_RADIAL_K_H_MPC", 6.0)
    np.testing.assert_allclose(default, spectrum(), rtol=2e-3)
    forget_spectra()


def test_spectra_form_a_covariance_at_every_multipole():
    spectra = angular_spectra(MICE, TRACERS, 3000, nonlinear=True)
    assert spectra.shape == (3, 3, 3001)
    assert np.linalg.eigvalsh(spectra.T).min() > 0


def test_missing_inputs_are_named():
    with pytest.raises(InputError, match=r"no n\(z\) for a"):
        angular_spectra(MICE, [Tracer("a", bias=1.0)], 10)
    with pytest.raises(InputError, match="no galaxy bias for a"):
        angular_spectra(MICE, [Tracer("a", SHAPES["wide"])], 10)
