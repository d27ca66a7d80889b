"""Honest errors and a safe default, on lognormal-Poisson surveys."""

import healpy
import numpy as np
import pytest
from weights_simulation import METHODS, Survey, chi2_per_coefficient, gaussian_field, standardised

from wtheta.survey import CountMap, Footprint, SkyMap
from wtheta.weights import fit_prepared, prepare_maps

SURVEY = Survey(nside=32, area_deg2=9000, per_deg2=15, clustering=1e-4, n_maps=6)
MOCKS = 120


@pytest.fixture(scope="module")
def ensemble():
    prepared = prepare_maps(SURVEY.footprint, SURVEY.maps(), nside=32)
    fits = {method: [] for method in METHODS}
    for index in range(MOCKS):
        counts = SURVEY.counts(np.random.default_rng([1, index]), SURVEY.slopes())
        for method in METHODS:
            fits[method].append(fit_prepared(counts, prepared, method=method))
    return fits


def is_honest(slopes, covariances):
    """Within 0.05 of 1, allowing three standard errors of the ensemble."""
    pairs = zip(slopes, covariances, strict=True)
    mean = np.mean([chi2_per_coefficient(*pair, SURVEY.slopes()) for pair in pairs])
    return abs(mean - 1) < 0.05 + 3 * np.sqrt(2 / SURVEY.n_maps / MOCKS)


@pytest.mark.parametrize("method", METHODS)
def test_chi2_per_coefficient_is_one(ensemble, method):
    fits = ensemble[method]
    assert is_honest([fit.slope for fit in fits], [fit.slope_covariance for fit in fits])


def test_errors_that_ignore_clustering_fail_that_test(ensemble):
    f, rng = SURVEY.footprint.fraction, np.random.default_rng(2)
    density = SURVEY.counts(rng, 0 * SURVEY.slopes()).values / SURVEY.expected
    covariance = np.mean(f * (density - 1) ** 2) * np.linalg.inv(
        np.cov(SURVEY.values, aweights=f) * f.sum()
    )
    assert not is_honest([fit.slope for fit in ensemble["ols"]], [covariance] * MOCKS)


def test_with_clean_maps_the_default_beats_least_squares(ensemble):
    def map_error(method):
        errors = np.array([fit.slope for fit in ensemble[method]]) - SURVEY.slopes()
        return np.sqrt(np.mean((errors @ SURVEY.values) ** 2))

    assert map_error("gls") < map_error("auto") < map_error("ols")
    assert np.mean([fit.choice.estimator == "smoothed" for fit in ensemble["auto"]]) > 0.9


def mean_first_slopes(spoil, truth, mocks=12):
    slopes = []
    for index in range(mocks):
        rng = np.random.default_rng([3, index])
        overdensity = SURVEY.overdensity(rng)
        values = SURVEY.values.copy()
        values[0] += spoil(rng, overdensity)
        prepared = prepare_maps(SURVEY.footprint, SURVEY.maps(values), nside=32)
        counts = SURVEY.counts(rng, truth, overdensity)
        slopes.append([fit_prepared(counts, prepared, method=m).slope[0] for m in METHODS])
    return dict(zip(METHODS, np.mean(slopes, axis=0), strict=True))


def test_a_noisy_map_keeps_its_least_squares_slope_under_the_default_but_not_under_gls():
    truth = np.array([0.06, 0, 0, 0, 0, 0])
    slope = mean_first_slopes(lambda rng, field: 0.1**0.5 * rng.normal(size=field.size), truth, 40)
    assert slope["gls"] < 0.9 * slope["ols"] < slope["auto"]


def test_a_map_that_traces_structure_misleads_gls_but_not_the_default():
    slope = mean_first_slopes(lambda rng, field: 0.1 * standardised(field), np.zeros(6))
    assert slope["gls"] > 1.5 * slope["ols"]
    assert slope["auto"] < 1.1 * slope["ols"]


def test_a_gradient_has_honest_errors_under_power_law_clustering():
    every, ell, mocks = np.arange(12 * 32**2), np.arange(96), 150
    lon, lat = healpy.pix2ang(32, every, nest=True, lonlat=True)
    footprint = Footprint(32, every, 1.0 * ((lon < 120) & (lat > -60) & (lat < 10)))
    prepared = prepare_maps(footprint, [SkyMap(32, every, lat)], nside=32)
    spectrum = (ell + 1.0) ** -2 * (ell > 1)
    spectrum *= 0.15**2 * 4 * np.pi / ((2 * ell + 1) @ spectrum)
    rng, pulls = np.random.default_rng(4), []
    for _ in range(mocks):
        counts = CountMap(32, every, rng.poisson(200 * np.exp(gaussian_field(spectrum, 32, rng))))
        fit = fit_prepared(counts, prepared, method="ols")
        pulls.append(fit.slope[0] / fit.slope_covariance[0, 0] ** 0.5)
    assert abs(np.sqrt(np.mean(np.square(pulls))) - 1) < 0.05 + 3 / np.sqrt(2 * mocks)
