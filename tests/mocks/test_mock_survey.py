import logging

import glass
import healpy
import numpy as np
import pytest
from double_loop import full_sky

from wtheta.errors import InputError
from wtheta.mocks import Contamination, LognormalFields, MockSurvey
from wtheta.mocks.synthetic import box_footprint, photo_z_bin
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.sphere.windows import steep_cut
from wtheta.survey import AngularBins, Tracer
from wtheta.theory import PLANCK, angular_spectra

TRACERS = [
    Tracer("near", photo_z_bin(0.3, 0.4, 0.03), density_per_sr=4e4, bias=1.5),
    Tracer("far", photo_z_bin(0.4, 0.5, 0.03), density_per_sr=2.5e4, bias=1.8),
]
BINS = AngularBins.parse("lin:3deg:7deg:8")


@pytest.fixture(scope="module")
def footprint():
    return box_footprint(
        256, (-12, 12), (-10, 10), holes=40, hole_radius_arcmin=(10, 40), least_coverage=0.4
    )


def build(footprint, **options):
    return MockSurvey.build(PLANCK, TRACERS, footprint, BINS, **{"seed": 0, "nside": 128} | options)


def test_the_pixel_route_has_the_mean_and_covariance_of_exact_counts(footprint, monkeypatch):
    fast, exact = build(footprint, cross=True), build(footprint, cross=True, seed=1, route="points")
    assert (fast.route, exact.route) == ("pixels", "points")
    counted = np.array([exact.w(number) for number in range(150)])

    def chi2_per_point(n=1500):
        samples = np.array([fast.w(number) for number in range(n)])
        residuals = counted - samples.mean(axis=0)
        precision = np.linalg.inv(np.cov(samples.T)) * (n - 24 - 2) / (n - 1)
        return np.mean(residuals @ precision * residuals), residuals

    chi2, residuals = chi2_per_point()
    assert chi2 == pytest.approx(1, abs=3 * np.sqrt(2 / residuals.size) + 0.01)
    assert np.abs(residuals.mean(axis=0) / residuals.std(axis=0)).max() < 3.5 / np.sqrt(150)
    monkeypatch.setattr(fast._pixel_route, "_noise", np.zeros((24, 24)))
    assert chi2_per_point(300)[0] > 1.5


@pytest.mark.parametrize("nside", [512, 1024])
def test_the_fields_match_the_theory_from_a_few_cells_on(footprint, nside):
    """At these resolutions the multipoles reach past the BAO wiggles."""
    top = 40 * nside
    spectra = angular_spectra(PLANCK, TRACERS, top, nonlinear=True)
    fields = LognormalFields.matching(spectra, footprint, nside)
    edges = np.geomspace(5, 40, 12) / nside
    kernel = bin_averaged_legendre(edges[:-1], edges[1:], top) * (2 * np.arange(top + 1) + 1)
    found = fields.spectra
    theory = (spectra * steep_cut(top)) @ kernel.T
    error = found @ kernel[:, : found.shape[2]].T - theory
    assert np.abs(error).max() < 2e-3 * theory[1, 1, 0]


def test_a_set_states_where_it_is_faithful(footprint):
    bins = AngularBins.parse("log:0.05deg:5deg:12")
    scales = [
        MockSurvey.build(PLANCK, TRACERS, footprint, bins, seed=0, nside=n).faithful_above_deg
        for n in (128, 512)
    ]
    assert 0.05 < scales[1] < scales[0] < 2.2
    assert build(footprint).faithful_above_deg == 3


def test_fields_agree_with_glass():
    """Spectra and skewness of full-sky fields, for the same target."""
    nside, lmax = 32, 64
    ell = np.arange(6 * nside + 1)
    target = np.array([[1, 0.4], [0.4, 0.5]])[..., None] * 4e-3 * np.exp(-((ell / 14) ** 2))
    blur = LognormalFields.matching(target, full_sky(), nside).pixel_window ** 2
    ours = LognormalFields.matching(target[..., : blur.size] * blur, full_sky(), nside)
    kinds = [glass.grf.Lognormal(), glass.grf.Lognormal()]
    gaussian = glass.solve_gaussian_spectra(
        kinds, [target[a, b, : lmax + 1] for a, b in [(0, 0), (1, 1), (0, 1)]]
    )
    gaussian = [each[:34] for each in gaussian]  # Beyond, they are slight and dip below zero.
    rng = np.random.default_rng(0)

    def statistics(a, b):
        spectra = [
            healpy.anafast(x, y, lmax=19, iter=0)[2:].reshape(3, 6).mean(1)
            for x, y in [(a, a), (a, b), (b, b)]
        ]
        return np.append(spectra, [np.mean(a**3), np.mean(b**3)])

    theirs = np.array(
        [statistics(*glass.generate(kinds, gaussian, nside, rng=rng)) for _ in range(200)]
    )
    mine = np.array(
        [
            statistics(*healpy.reorder(ours.draw(0, i).astype(float) - 1, n2r=True))
            for i in range(200)
        ]
    )
    pulls = (mine.mean(0) - theirs.mean(0)) / np.sqrt((mine.var(0) + theirs.var(0)) / 200)
    assert np.abs(pulls).max() < 3.5


def test_clean_and_contaminated_mocks_share_a_field_and_not_their_galaxies(footprint):
    dense = [Tracer("a", TRACERS[0].nz, density_per_sr=5e6, bias=2.0)]
    nothing = Contamination(np.zeros(len(footprint)))
    clean, dirty = (
        MockSurvey.build(PLANCK, dense, footprint, BINS, seed=0, nside=128, contamination=c)
        for c in (None, nothing)
    )
    cells = clean.fields.cells
    expected = 5e6 * clean.fields.draw(0, 3)[0] * cells.fraction * healpy.nside2pixarea(128)
    noise = [
        (np.bincount(cells.locate(each.catalogs(3)[0])[0], minlength=len(cells)) - expected)
        / np.sqrt(expected)
        for each in (clean, dirty)
    ]
    np.testing.assert_allclose(np.cov(noise), np.eye(2), atol=0.1)


def test_impossible_requests_are_refused(footprint, caplog):
    caplog.set_level(logging.ERROR)
    with pytest.raises(InputError, match="pixel route needs"):
        build(footprint, nside=32, route="pixels")
    with pytest.raises(InputError, match="power of two"):
        build(footprint, nside=100)
    with pytest.raises(InputError, match="Check its density"):
        MockSurvey.build(PLANCK, [Tracer("a", TRACERS[0].nz, 1.0, 1.0)], footprint, BINS, seed=0)
    with pytest.raises(InputError, match="leaves no galaxies"):
        Contamination(np.array([0.1, -1.0]))
