"""The harmonic machinery against dense matrices written out pixel by pixel."""

import healpy
import numpy as np
import pytest
from numpy.polynomial.legendre import legval
from weights_simulation import Survey

from wtheta.survey import Footprint, SkyMap
from wtheta.weights import fit_prepared, prepare_maps

SURVEY = Survey(nside=32, area_deg2=1000, per_deg2=60, n_maps=3)


def dense(footprint, spectrum):
    centres = np.transpose(healpy.pix2vec(footprint.nside, footprint.pixels, nest=True))
    return legval(centres @ centres.T, spectrum * (2 * np.arange(len(spectrum)) + 1) / (4 * np.pi))


@pytest.fixture(scope="module")
def prepared():
    return prepare_maps(SURVEY.footprint, SURVEY.maps(), nside=32)


@pytest.mark.parametrize("method", ["ols", "gls"])
def test_slopes_and_covariance_equal_the_dense_solution(prepared, method):
    counts = SURVEY.counts(np.random.default_rng(0), SURVEY.slopes())
    fit = fit_prepared(counts, prepared, method=method)
    f, model = SURVEY.footprint.fraction, fit.pixel_covariance
    covariance = dense(SURVEY.footprint, model.spectrum) + np.diag(model.shot / f + model.white)
    assert np.linalg.eigvalsh(covariance).min() > 0

    x = np.vstack([np.ones(f.size), SURVEY.values])
    weighted = x * f if method == "ols" else np.linalg.solve(covariance, x.T).T
    operator = np.linalg.solve(weighted @ x.T, weighted)[1:]
    slope = operator @ (counts.values / f * f.sum() / counts.values.sum() - 1)
    expected = operator @ covariance @ operator.T
    sigma = np.sqrt(expected.diagonal())
    assert np.abs((fit.slope - slope) / sigma).max() < (1e-4 if method == "ols" else 0.03)
    assert np.abs((fit.slope_covariance - expected) / np.outer(sigma, sigma)).max() < 1e-3


def test_mean_band_powers_include_the_mask_and_the_projection(prepared):
    bands, f = prepared.bands, SURVEY.footprint.fraction
    spectrum = 1e-2 / (np.arange(96) + 3.0) ** 2
    covariance = dense(SURVEY.footprint, spectrum) + np.diag(0.002 / f + 0.001)
    # A quadratic form's mean is its sum over the columns of any square root of the covariance.
    mean = sum(bands.measure(column) for column in np.linalg.cholesky(covariance).T)
    model = bands.signal @ spectrum + 0.002 * bands.shot + 0.001 * bands.white
    np.testing.assert_allclose(model, mean, rtol=1e-4)


def test_equations_2_to_7_equal_a_loop_over_pixels():
    footprint, values = SURVEY.footprint, 5 + SURVEY.values * [[1], [100], [0.01]]
    prepared = prepare_maps(footprint, SURVEY.maps(values), nside=16)
    parts = [footprint.pixels // 4 == pixel for pixel in np.unique(footprint.pixels // 4)]
    f = np.array([footprint.fraction[part].sum() / 4 for part in parts])
    coarse = np.transpose([np.average(values[:, p], 1, footprint.fraction[p]) for p in parts])
    mean = coarse @ f / f.sum()
    scale = 1.4826 * np.median(np.abs(coarse - np.median(coarse, 1, keepdims=True)), 1)
    np.testing.assert_allclose(prepared.coarse.fraction, f)
    np.testing.assert_allclose(prepared.mean, mean, rtol=1e-6)
    np.testing.assert_allclose(prepared.scale, scale, rtol=1e-5)
    standard = (coarse - mean[:, None]) / scale[:, None]
    np.testing.assert_allclose(prepared.rotation @ prepared.modes, standard, atol=1e-5)
    covariance = np.cov(prepared.modes, aweights=f)
    np.testing.assert_allclose(covariance, np.diag(covariance.diagonal()), atol=1e-10)


def test_a_mask_of_small_integers_degrades_without_overflow():
    pixels = np.arange(64 * 1024)
    footprint = Footprint(1024, pixels, np.ones(pixels.size, np.uint8))
    prepared = prepare_maps(footprint, [SkyMap(1024, pixels, pixels // 300)], nside=32)
    assert np.array_equal(prepared.coarse.fraction, np.ones(64))
