"""Templates and covariances for a harmonic estimate."""

from dataclasses import replace

import numpy as np
import pytest

from wtheta.bao import fit_bao
from wtheta.covariance import gaussian_covariance
from wtheta.mocks.synthetic import photo_z_bin
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.sphere.windows import steep_cut
from wtheta.survey import AngularBins, DataVector, Tracer
from wtheta.theory import PLANCK, angular_spectra, build_templates

BINS = AngularBins.parse("lin:0.5deg:5deg:15")
TRACER = Tracer("a", photo_z_bin(0.7, 0.8, 0.02), density_per_sr=3e6, bias=1.8)
COUNTED = DataVector.from_blocks([TRACER], [(0, 0)], BINS, np.zeros(15), area_deg2=10_000)


def test_the_template_is_the_windowed_legendre_sum():
    vector, ell = replace(COUNTED, window=steep_cut(700)), np.arange(701)
    terms = angular_spectra(PLANCK, [TRACER], 700)[0, 0] * (2 * ell + 1) / (4 * np.pi)
    expected = bin_averaged_legendre(*np.radians(vector.edges_deg.T), 700) @ (terms * vector.window)
    np.testing.assert_allclose(build_templates(vector, PLANCK).w([1.8]), expected, atol=1e-9)
    assert np.abs(build_templates(COUNTED, PLANCK).w([1.8]) - expected).max() > 3e-4


@pytest.mark.parametrize("alpha", [0.85, 1.0, 1.15])
def test_a_wide_window_gives_the_templates_of_pair_counts(alpha):
    wide, counted = (
        build_templates(vector, PLANCK, alpha_range=(0.8, 1.2)).w([1.8], alpha)
        for vector in (replace(COUNTED, window=steep_cut(8000)), COUNTED)
    )
    np.testing.assert_allclose(wide, counted, atol=3e-6)


def test_the_fit_needs_the_window_and_the_covariance_lacks_its_shot_noise():
    vector = replace(COUNTED, window=steep_cut(700))
    w = build_templates(vector, PLANCK, alpha_range=(0.8, 1.2)).w([1.8], 1.05)
    term = gaussian_covariance(COUNTED, PLANCK)
    measured = replace(vector, w=w).with_covariance("gaussian", term)
    fit = fit_bao(measured, PLANCK)
    assert fit.alpha == pytest.approx(1.05, abs=0.002)
    assert fit_bao(replace(measured, window=None), PLANCK).chi2 > fit.chi2 + 3
    least = [
        np.linalg.eigvalsh(each.matrix)[0] for each in (gaussian_covariance(vector, PLANCK), term)
    ]
    assert least[0] < 0.6 * least[1]
