from dataclasses import replace

import camb
import numpy as np
import pytest
from scipy.integrate import quad

from wtheta.errors import InputError
from wtheta.io.cosmology import read_cosmology
from wtheta.theory import MICE, PLANCK, damping_scales_mpc_h, linear_theory


@pytest.mark.parametrize(
    ("cosmology", "r_d", "ratio"), [(PLANCK, 147.78, 20.388), (MICE, 153.44, 19.596)]
)
def test_standard_ruler(cosmology, r_d, ratio):
    linear = linear_theory(cosmology)
    assert linear.sound_horizon_mpc == pytest.approx(r_d, abs=0.01)
    assert linear.dm_over_rd(0.851) == pytest.approx(ratio, abs=0.002)
    assert linear_theory(replace(cosmology)) is linear


def test_damping_scales():
    assert damping_scales_mpc_h(PLANCK) == pytest.approx((5.286, 2.700), abs=0.001)


def test_growth_equals_heaths_integral():
    def growth(a):
        def hubble(a):
            return np.sqrt(0.25 / a**3 + 0.75)

        return hubble(a) * quad(lambda x: (x * hubble(x)) ** -3, 0, a)[0]

    assert MICE.growth(1.5) == pytest.approx(growth(0.4) / growth(1), rel=1e-7)


def test_reference_power_spectrum(data):
    k, power, smooth = np.loadtxt(data / "des-y6-bao/reference/pk_planck_z0.txt").T
    linear = linear_theory(PLANCK)
    np.testing.assert_allclose(linear.no_wiggle_power(k), smooth, rtol=1e-4)
    # The table has the numerical error of an older CAMB, about 0.1%. The next test is tighter.
    np.testing.assert_allclose(linear.power(k[k < 3]), power[k < 3], rtol=2e-3)
    np.testing.assert_allclose(linear.power(k), power, rtol=0.025)


def test_the_power_spectrum_is_converged():
    cold = (PLANCK.omega_m - PLANCK.omega_b - PLANCK.omega_nu) * PLANCK.h**2
    parameters = camb.set_params(H0=67.6, ombh2=0.022, omch2=cold, mnu=0.06, ns=0.97, WantCls=False)
    parameters.set_matter_power([0.0], kmax=3, k_per_logint=100, silent=True)
    results = camb.get_results(parameters.set_accuracy(AccuracyBoost=2, lAccuracyBoost=2))
    k, _, (power,) = results.get_linear_matter_power_spectrum()
    power, inside = power * (0.8 / results.get_sigma8_0()) ** 2, (k > 1e-3) & (k < 1)
    np.testing.assert_allclose(linear_theory(PLANCK).power(k[inside]), power[inside], rtol=1e-3)


def test_toml(tmp_path):
    path = tmp_path / "c.toml"
    path.write_text("h = 0.7\nomega_m = 0.25\nomega_b = 0.044\nn_s = 0.95\nsigma8 = 0.8")
    assert read_cosmology(path) == read_cosmology("mice") == MICE
    path.write_text('[cosmology]\npreset = "planck"\nh = 0.7')
    assert read_cosmology(path) == replace(PLANCK, h=0.7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sigma_8 = 0.8", "Did you mean sigma8"),
        ("H0 = 70", "Did you mean h"),
        ("h = 0.7", "lacks omega_m"),
        ('preset = "planck"\nh = 67.6', "H0 / 100"),
        ('preset = "planck"\nomega_b = 0.022', "without h"),
        ('preset = "planck"\nh = "0.7"', "Give a number"),
        ('preset = "wmap"', "planck or mice"),
        ("h: 0.7", "not TOML"),
    ],
)
def test_bad_toml(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError, match=f"c.toml.*{message}"):
        read_cosmology(tmp_path / "c.toml")
