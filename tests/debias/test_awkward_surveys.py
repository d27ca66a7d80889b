"""De-biasing on inputs unlike the examples, and what may be done with its covariance terms."""

from dataclasses import replace

import numpy as np
import pytest
from weights_simulation import Survey, catalog_of

from wtheta.covariance import invert_covariance
from wtheta.debias import Correction, closed_form_correction
from wtheta.errors import InputError
from wtheta.io.covariance import with_covariance_file
from wtheta.io.vectors import write_data_vector
from wtheta.io.weights import read_weights, write_weights
from wtheta.measure import measure
from wtheta.survey import AngularBins, Catalog, CountMap, CovarianceTerm, SkyMap, Tracer
from wtheta.survey.datavector import empty_vector
from wtheta.survey.polygon import polygon_footprint
from wtheta.weights import fit_prepared, fit_samples, fit_weights, on_shared_area, prepare_maps

SURVEY = Survey(nside=32, area_deg2=1500, per_deg2=100, n_maps=2)
FOOTPRINT, BINS = SURVEY.footprint, AngularBins.parse("lin:1deg:5deg:4")


@pytest.mark.parametrize("as_catalog", [False, True])
def test_subtraction_removes_a_noisy_map_down_to_its_pixels(as_catalog):
    rng = np.random.default_rng(0)
    stars = SURVEY.values[0] + rng.normal(size=len(FOOTPRINT))
    galaxies = CountMap(32, FOOTPRINT.pixels, rng.poisson(SURVEY.expected * (1 + 0.1 * stars)))
    galaxies = catalog_of(galaxies, rng) if as_catalog else galaxies
    bins = AngularBins.parse("lin:0.5deg:3deg:5" if as_catalog else "lin:1.5deg:7.5deg:3")
    fit = fit_weights(galaxies, FOOTPRINT, SURVEY.maps([stars]), cut=0.9, subtract=[0])
    weighted = fit.weighted(galaxies)
    found = measure(weighted, fit.footprint, bins)
    w = closed_form_correction([fit], [weighted], bins).debias(found.vector).w
    assert np.abs(w / found.shot_sigma).max() < 3.5 < np.abs(found.w / found.shot_sigma).min()


def test_fits_of_very_different_resolutions_have_a_cross_correlation():
    survey, rng = replace(SURVEY, nside=64), np.random.default_rng(1)
    field = survey.overdensity(rng)
    samples = [survey.counts(rng, survey.slopes(0.01), field) for _ in range(2)]
    prepared = [prepare_maps(survey.footprint, survey.maps(), nside=n) for n in (16, 64)]
    fits = on_shared_area(
        [fit_prepared(c, p, method="ols") for c, p in zip(samples, prepared, strict=True)]
    )
    first, cross, second = closed_form_correction(fits, samples, BINS, cross=True).fraction[::4]
    assert cross == pytest.approx((first + second) / 2, rel=0.3)


def test_a_constant_map_corrects_nothing():
    counts = SURVEY.counts(np.random.default_rng(2), 0 * SURVEY.slopes())
    fits = fit_samples([counts], FOOTPRINT, SURVEY.maps([np.ones(len(FOOTPRINT))]))
    correction = closed_form_correction(fits, [counts], BINS)
    assert not correction.fraction.any()
    assert not correction.statistical.any()


def test_stored_weights_keep_a_polygons_boundary(tmp_path):
    rng = np.random.default_rng(3)
    mask = polygon_footprint([10, 40, 35, 12], [-10, -12, 15, 10], nside=64, edges="great")
    catalog = Catalog(rng.uniform(9, 41, 40_000), rng.uniform(-13, 16, 40_000))
    fit = fit_weights(
        catalog, mask, [SkyMap(64, mask.pixels, rng.normal(size=len(mask)))], method="ols"
    )
    write_weights(tmp_path, fit, catalog)
    again = read_weights(tmp_path).weighted_catalog(catalog).weights
    assert np.array_equal(again > 0, mask.locate(catalog)[1])


def debiased(tracers, **terms):
    vector = replace(empty_vector(tracers, BINS, False), covariances=terms)
    size = len(vector)
    return Correction(np.zeros(size), np.full(size, 0.01), 0.01 * np.eye(size)).debias(vector)


def test_the_weights_terms_are_no_covariance_alone_nor_do_they_mend_one():
    assert debiased([Tracer("a")]).covariance is None
    with pytest.raises(InputError, match="no covariance"):
        invert_covariance(debiased([Tracer("a")]))
    with pytest.raises(InputError, match="too few"):
        invert_covariance(debiased([Tracer("a")], jackknife=CovarianceTerm(np.ones((4, 4)), 6)))


def test_a_files_covariance_replaces_the_surveys_alone_and_must_be_of_this_sample(tmp_path):
    tracers = [Tracer("bin 0", density_per_sr=1e5), Tracer("bin 1", density_per_sr=2e5)]
    path = tmp_path / "other.json"
    write_data_vector(path, debiased(tracers, mocks=CovarianceTerm(np.eye(8), 100)))
    own = debiased(tracers, gaussian=CovarianceTerm(2 * np.eye(8)))
    assert list(with_covariance_file(own, path).covariances) == ["mocks", "stat", "sys"]
    assert list(with_covariance_file(replace(own, covariances={}), path).covariances) == ["mocks"]
    with pytest.raises(InputError, match="has 2 redshift bin"):
        with_covariance_file(debiased(tracers[:1]), path)
    with pytest.raises(InputError, match="another sample"):
        with_covariance_file(debiased([tracers[0], replace(tracers[1], density_per_sr=1e6)]), path)
