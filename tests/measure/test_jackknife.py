import healpy
import numpy as np
import pytest
import workloads
from double_loop import cap, full_sky, landy_szalay

from wtheta.errors import InputError
from wtheta.measure import Patches, measure
from wtheta.sphere.pixels import pixel_centres
from wtheta.survey import AngularBins, Footprint

BINS = AngularBins.parse("lin:0.1deg:1.3deg:6")


@pytest.fixture(scope="module")
def two_fields():
    pixels = np.union1d(
        workloads.box(1024, (-4, 4), (-3, 3)), workloads.box(1024, (150, 158), (50, 55))
    )
    return workloads.with_holes(1024, pixels, 200, np.random.default_rng(0), (3, 9))


def patch_of(patches, catalog):
    return patches.of_vectors(catalog.vectors(None))


@pytest.mark.parametrize("count", [2, 7, 100])
def test_patches_have_equal_areas_and_are_compact(two_fields, count):
    rng = np.random.default_rng(1)
    for footprint in (two_fields, Footprint(16, np.arange(3072), rng.uniform(0.1, 1, 3072))):
        fine = footprint.at_nside(max(footprint.nside, 128))
        centres = pixel_centres(fine.nside, fine.pixels)
        labels = Patches.of(footprint, count).of_vectors(centres)
        areas = np.bincount(labels, fine.fraction, count)
        np.testing.assert_allclose(areas, areas.mean(), rtol=0.03)
        spreads = [centres[labels == patch].var(axis=0).sum() for patch in range(count)]
        assert count < 7 or np.median(spreads) < 0.4 * footprint.area_sr / count


@pytest.mark.parametrize("cross_patch", ["remove", "match"])
def test_samples_equal_a_double_loop(cross_patch):
    rng = np.random.default_rng(2)
    a, b, randoms = (cap(rng, n, 2.0, weighted=True) for n in (200, 150, 800))
    result = measure(
        [a, b], randoms, BINS, cross=True, jackknife=10, cross_patch=cross_patch, literal=True
    )
    patches = result.jackknife.patches
    kept = 0 if cross_patch == "remove" else 1 - 10 / (2 + np.sqrt(2) * 9)
    expected = []
    for patch in range(10):

        def pair_weights(x, y, patch=patch):
            ends = (patch_of(patches, x) == patch)[:, None] * 1 + (patch_of(patches, y) == patch)
            return np.array([1, kept, 0])[ends]

        pairs = [(a, a), (a, b), (b, b)]
        expected.append(
            np.hstack([landy_szalay(*p, randoms, BINS.edges_deg, pair_weights) for p in pairs])
        )
    np.testing.assert_allclose(result.jackknife.samples, expected, atol=1e-10)
    np.testing.assert_allclose(
        result.vector.covariance, 9 * np.cov(expected, rowvar=False, ddof=0), atol=1e-12
    )
    assert result.vector.covariances["jackknife"].n_samples == 10


@pytest.mark.parametrize("spec", ["lin:0.1deg:1.3deg:6", "log:1arcmin:30arcmin:8"])
def test_on_a_mask_samples_equal_explicit_delete_one_runs(two_fields, spec):
    bins = AngularBins.parse(spec)
    catalog = workloads.clustered(two_fields, 20_000, np.random.default_rng(3))
    result = measure(catalog, two_fields, bins, jackknife=10, cross_patch="remove")
    patches = result.jackknife.patches
    labels = patches.of_vectors(pixel_centres(1024, two_fields.pixels))
    runs = np.array(
        [
            measure(
                catalog.select(patch_of(patches, catalog) != p),
                two_fields.select(labels != p),
                bins,
            ).w
            for p in range(10)
        ]
    )
    assert np.abs((result.jackknife.samples - runs) / result.shot_sigma).max() < 0.15
    np.testing.assert_allclose(result.jackknife.sigma, 3 * runs.std(axis=0), rtol=0.1)
    np.testing.assert_allclose(result.w, measure(catalog, two_fields, bins).w, atol=1e-12)


def test_the_default_weighting_recovers_shot_noise_where_plain_removal_overshoots():
    rng = np.random.default_rng(4)
    pixels = np.sort(healpy.query_disc(128, [1, 0, 0], np.radians(8), nest=True))
    footprint, bins = (
        Footprint(128, pixels, np.ones(pixels.size)),
        AngularBins.parse("lin:3deg:6deg:15"),
    )
    catalogs = [workloads.points(footprint, 1500, rng) for _ in range(8)]

    def variance_ratio(cross_patch):
        result = measure(catalogs, footprint, bins, jackknife=30, cross_patch=cross_patch)
        return np.mean((result.jackknife.sigma / result.shot_sigma) ** 2)

    assert variance_ratio("match") == pytest.approx(1, abs=0.15)
    assert variance_ratio("remove") > 1.6


def test_tracers_share_the_footprints_patches(two_fields):
    rng = np.random.default_rng(5)
    wide = workloads.points(two_fields, 5000, rng)
    tenth = workloads.points(
        two_fields.select(np.arange(len(two_fields)) < len(two_fields) // 10), 3000, rng
    )
    with pytest.raises(InputError, match="holds no object"):
        measure([wide, tenth], two_fields, BINS, jackknife=40)
    result = measure([wide, tenth], two_fields, BINS, cross=True, jackknife=40, min_overlap=0)
    np.testing.assert_array_equal(
        result.jackknife.patches.planes, Patches.of(two_fields, 40).planes
    )
    used = [set(counts.patches.ravel()) for counts in result.galaxy_pairs]
    assert used[0] == set(range(40))
    assert used[2] == set(patch_of(result.jackknife.patches, tenth))
    assert len(used[2]) < 15


@pytest.mark.parametrize(
    ("count", "message"), [(1, "2 to 2000"), (10**6, "2 to 2000"), (200, "192 pixels")]
)
def test_impossible_patch_counts_are_refused(count, message):
    catalog = workloads.points(full_sky(4), 500, np.random.default_rng(6))
    with pytest.raises(InputError, match=message):
        measure(catalog, full_sky(4), BINS, jackknife=count)
