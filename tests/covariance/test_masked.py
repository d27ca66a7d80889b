from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import TRACERS, empty_vector
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.polynomial.legendre import legval
from scipy.linalg import eigvalsh

from wtheta.covariance import gaussian_covariance, gaussian_matrix, with_mask, with_resolution
from wtheta.covariance.masked import masked_matrix
from wtheta.errors import InputError
from wtheta.measure import measure, measure_harmonic
from wtheta.mocks.galaxies import GalaxySampler
from wtheta.mocks.synthetic import box_footprint
from wtheta.sphere import pixels as hp
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.survey import AngularBins, CountMap, Footprint
from wtheta.theory import PLANCK, angular_spectra

BINS = AngularBins.parse("lin:1deg:6deg:5")
ELL = np.arange(301)
SHAPE = 1e-4 * (0.3 + ELL / 30) / (1 + (ELL / 30) ** 2) * np.exp(-((ELL / 120) ** 2))
SPECTRA = np.array([[1, 0.5], [0.5, 1.5]])[..., None] * SHAPE
SKY = Footprint(8, np.arange(768), np.ones(768))


def joined(*masks):
    pixels, fractions = zip(*((each.pixels, each.fraction) for each in masks), strict=True)
    return Footprint(masks[0].nside, np.concatenate(pixels), np.concatenate(fractions))


MASKS = {
    "fractions": lambda: box_footprint(64, (0, 16), (-6, 6), least_coverage=0.1).at_nside(128),
    "holes": lambda: box_footprint(128, (0, 20), (-7, 7), holes=60, hole_radius_arcmin=(20, 70)),
    "two fields": lambda: joined(
        box_footprint(128, (0, 14), (-4, 4)), box_footprint(128, (50, 60), (-4, 4))
    ),
}


def exact_covariance(mask, vector, kernel):
    """2 tr(K S K' S) over the mask's pixels, with the mean density taken out, plus w over
    the number of pairs.

    `kernel` gives each bin's weight of a pair from its angle.
    """
    centres, share = hp.pixel_centres(mask.nside, mask.pixels), mask.fraction / mask.fraction.sum()
    angles, grid = np.arccos(np.clip(centres @ centres.T, -1, 1)), np.linspace(0, 1.2, 6000)
    w = legval(np.cos(grid), (2 * ELL + 1) / (4 * np.pi) * SHAPE)
    signal, areas = np.interp(angles, grid, w), share * mask.area_sr

    def centred(matrix):
        matrix = matrix - share @ matrix
        return matrix - (matrix @ share)[:, None]

    parts = centred(signal), centred(np.diag(1 / areas))
    pairs = [each * np.outer(share, share) for each in kernel(angles)]
    products = np.array([[each @ part / each.sum() for each in pairs] for part in parts])
    traces = np.einsum("saxy,tbyx->stab", products, products, optimize=True)
    crowded = np.array([each / each.sum() for each in pairs]).reshape(len(pairs), -1)
    crowding = (crowded * (signal / np.outer(areas, areas)).ravel()) @ crowded.T
    noise = np.diag([1 / tracer.density_per_sr for tracer in vector.tracers])
    sizes = np.stack([SPECTRA[..., 0] / SHAPE[0], noise], axis=-1)

    def block(i, j, m, n):
        weights = np.outer(sizes[i, m], sizes[j, n]) + np.outer(sizes[i, n], sizes[j, m])
        return np.tensordot(weights, traces) + weights[1, 1] * sizes[i, j, 0] * crowding

    return np.block([[block(*p, *q) for q in vector.tracer_pairs] for p in vector.tracer_pairs])


def assert_close_and_fsky_is_not(vector, exact):
    found = masked_matrix(vector, SPECTRA)
    assert eigvalsh(exact, found).mean() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(np.sqrt(np.diag(found) / np.diag(exact)), 1, atol=0.08)
    assert eigvalsh(exact, gaussian_matrix(vector, SPECTRA)).mean() > 1.15


def catalog(mask, number, seed):
    sampler, rng = GalaxySampler(mask, mask.nside), np.random.default_rng(seed)
    return sampler.catalog(number / mask.area_sr, np.ones(len(mask)), rng)


@pytest.mark.parametrize("name", MASKS)
def test_count_maps_match_the_sum_over_all_pixels(name):
    mask, rng = MASKS[name](), np.random.default_rng(0)
    maps = [CountMap(128, mask.pixels, rng.poisson(n * mask.fraction)) for n in (4, 8)]
    vector = measure(maps, mask, BINS, cross=True).vector
    edges = BINS.edges_rad
    exact = exact_covariance(
        mask, vector, lambda x: [(x >= edges[a]) & (x < edges[a + 1]) for a in range(len(BINS))]
    )
    # The oracle samples the field at the centres, with no pixel's smoothing.
    assert_close_and_fsky_is_not(replace(vector, pixel_deg=1e-9), exact)


def test_harmonic_estimate_matches_the_sum_over_all_pixels():
    mask = MASKS["holes"]()
    bins = AngularBins.parse("lin:1.5deg:7.5deg:4")
    catalogs = [catalog(mask, 4000, 0), catalog(mask, 8000, 1)]
    vector = measure_harmonic(catalogs, mask, bins, 170, cross=True)
    edges, grid = bins.edges_rad, np.linspace(0, 1.2, 6000)
    terms = bin_averaged_legendre(edges[:-1], edges[1:], 170) * vector.window * (2 * ELL[:171] + 1)
    exact = exact_covariance(
        mask, vector, lambda x: [np.interp(x, grid, legval(np.cos(grid), each)) for each in terms]
    )
    assert_close_and_fsky_is_not(vector, exact)


def test_the_full_sky_loses_only_the_monopole():
    vector = with_mask(empty_vector(pairs=[(0, 0), (0, 1), (1, 1), (2, 2)]), SKY)
    spectra = angular_spectra(PLANCK, TRACERS, 12_000, nonlinear=True)
    without = spectra.copy()
    without[..., 0] = -np.eye(3) / 3e6
    ratios = eigvalsh(masked_matrix(vector, spectra), gaussian_matrix(vector, without))
    assert ratios.min() == pytest.approx(1, abs=2e-3)
    assert ratios.max() < 1.03  # Shot noise grows by 1 + w, and w reaches 0.03.


def test_shot_variance_is_one_over_the_pairs_that_the_mask_allows():
    mask = box_footprint(512, (0, 12), (-4, 4), holes=400, hole_radius_arcmin=(5, 20))
    result = measure(catalog(mask, 5000, 0), mask, AngularBins.parse("lin:0deg:3deg:15"))
    found = np.diag(masked_matrix(result.vector, np.zeros((1, 1, 300))))
    # Fixing the number of galaxies takes off one over all the pairs.
    np.testing.assert_allclose(found, result.shot_sigma**2 - 2 / 5000**2, rtol=0.02)


def test_weights_and_randoms_add_their_shot_noise():
    mask, bins = box_footprint(256, (0, 10), (-5, 5)), AngularBins.parse("lin:0.1deg:1.1deg:10")
    rng, weights = np.random.default_rng(0), np.tile([1.0, 3.0], 150)

    def points(count):
        ra, sine = rng.uniform(0, 10, count), rng.uniform(-1, 1, count) * np.sin(np.radians(5))
        return ra, np.degrees(np.arcsin(sine))

    def share(a, b, wa, wb):
        cosines, products = hp.unit_vectors(*a) @ hp.unit_vectors(*b).T, np.outer(wa, wb)
        near = cosines > np.cos(bins.edges_rad[-1])
        pairs = np.histogram(
            np.arccos(cosines[near].clip(max=1)), bins.edges_rad, weights=products[near]
        )
        return pairs[0] / (products.sum() - (wa @ wa if a is b else 0))

    samples, ones = [], np.ones(600)
    for _ in range(300):
        d, r = points(300), points(600)
        rr = share(r, r, ones, ones)
        samples.append((share(d, d, weights, weights) - 2 * share(d, r, weights, ones) + rr) / rr)
    galaxies, randoms = (
        replace(catalog(mask, 300, 0), lon_deg=d[0], lat_deg=d[1], weights=weights),
        catalog(mask, 600, 1),
    )
    vector = measure(galaxies, randoms, bins).vector
    variance = np.var(samples, axis=0)

    def chi2(vector):
        return np.mean(variance / np.diag(masked_matrix(vector, np.zeros((1, 1, 300)))))

    assert chi2(vector) == pytest.approx(1, abs=0.15)
    assert chi2(replace(vector, tracers=[replace(vector.tracers[0], randoms_per_sr=None)])) > 1.7


def test_randoms_give_the_covariance_of_their_mask():
    mask = box_footprint(256, (0, 20), (-7, 7), holes=60, hole_radius_arcmin=(20, 70))
    layout = empty_vector(TRACERS[:1], "lin:0.5deg:5deg:15")

    def matrix(coverage):
        vector = with_mask(layout, coverage)
        density = 2e5 / (vector.area_deg2 / hp.DEG2_PER_SR)
        tracers = [replace(TRACERS[0], density_per_sr=density)]
        return gaussian_covariance(replace(vector, tracers=tracers), PLANCK).matrix

    ratios = eigvalsh(matrix(catalog(mask, 600_000, 0)), matrix(mask))
    np.testing.assert_allclose(ratios, 1, atol=0.05)


@settings(max_examples=4, phases=[Phase.generate])
@given(st.floats(0.05, 1), st.integers(0, 200), st.integers(0, 2**31))
def test_only_the_shape_of_the_coverage_matters(scale, holes, seed):
    """The same galaxies on a mask with every fraction scaled have the same, positive covariance."""
    mask = box_footprint(64, (0, 30), (40, 60), holes=holes, least_coverage=0.2, seed=seed)
    layout = empty_vector(TRACERS[:2], "log:0.5deg:9deg:8", [(0, 0), (0, 1), (1, 1)])
    thinned = Footprint(64, mask.pixels, mask.fraction * scale)
    denser = replace(layout, tracers=[replace(t, density_per_sr=3e6 / scale) for t in TRACERS[:2]])
    matrix = masked_matrix(with_mask(layout, mask), SPECTRA)
    np.testing.assert_allclose(
        eigvalsh(masked_matrix(with_mask(denser, thinned), SPECTRA), matrix), 1, atol=1e-3
    )


@pytest.mark.parametrize("bins", ["lin:0.4deg:5.2deg:24", "log:2.5arcmin:250arcmin:20"])
def test_default_is_on_the_mask_and_converged_and_follows_cuts(bins):
    mask = box_footprint(512, (0, 30), (-10, 10), holes=2000)
    vector = with_mask(empty_vector(TRACERS[:1], bins), mask)
    default = gaussian_covariance(vector, PLANCK).matrix
    lmax = 2 * int(40 / np.radians(np.diff(vector.edges_deg).min()))
    finer = gaussian_covariance(vector, PLANCK, form="mask", lmax=lmax).matrix
    np.testing.assert_allclose(eigvalsh(default, finer), 1, atol=2e-3)
    rows = np.array([15, 0, 3, 9])
    cut = gaussian_covariance(vector.select(rows), PLANCK).matrix
    np.testing.assert_allclose(cut, default[np.ix_(rows, rows)], rtol=1e-9)


def test_bins_wider_than_the_mask_leave_the_others_alone():
    mask = box_footprint(256, (0, 4), (0, 4))
    vector = with_mask(empty_vector(TRACERS[:1], "lin:0.5deg:8.5deg:16"), mask)
    inner = with_mask(empty_vector(TRACERS[:1], "lin:0.5deg:2.5deg:4"), mask)
    matrix, expected = (gaussian_covariance(each, PLANCK).matrix for each in (vector, inner))
    np.testing.assert_allclose(eigvalsh(matrix[:4, :4], expected), 1, atol=0.06)
    assert matrix[-1, -1] > 1000 * matrix[3, 3]


def test_simulated_fields_have_the_covariance_of_the_power_that_they_hold():
    vector = with_mask(empty_vector(), SKY)
    wanted = angular_spectra(PLANCK, TRACERS, 6000, nonlinear=True)
    held = wanted * np.exp(-((np.arange(6001) / 1500) ** 2))
    found = gaussian_covariance(with_resolution(vector, held, wanted), PLANCK).matrix
    np.testing.assert_allclose(eigvalsh(found, masked_matrix(vector, held)), 1, atol=2e-3)
    assert eigvalsh(found, gaussian_covariance(vector, PLANCK).matrix).min() < 0.8


def test_refusals():
    vector = empty_vector()
    with pytest.raises(InputError, match="do not carry their mask"):
        gaussian_covariance(vector, PLANCK, form="mask")
    with pytest.raises(InputError, match="no form 'exact'"):
        gaussian_covariance(vector, PLANCK, form="exact")
    narrow = with_mask(empty_vector(bins="lin:1deg:2deg:4"), SKY)
    with pytest.raises(InputError, match=r"summarised over 1-2 deg, and the bins span 0\.4-5\.2"):
        gaussian_covariance(replace(vector, geometry=narrow.geometry), PLANCK)
