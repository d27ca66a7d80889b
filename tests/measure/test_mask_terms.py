"""The integrated DR and RR, against direct integration over rings and against closed forms."""

import logging

import healpy
import numpy as np
import pytest
import ring_integral
import workloads
from double_loop import full_sky

from wtheta import threads
from wtheta.measure import measure
from wtheta.survey import AngularBins, Catalog, Footprint


def holey_box(rng):
    return workloads.with_holes(2048, workloads.box(2048, (-3, 3), (-45, -39)), 250, rng)


def polar_cap(rng):
    pixels = np.sort(healpy.query_disc(1024, [0, 0, 1], np.radians(3.5), nest=True))
    return workloads.with_holes(1024, pixels, 100, rng, radius_arcmin=(3, 10))


def fractional(rng):
    pixels = workloads.box(256, (100, 107), (2, 8))
    return Footprint(256, pixels, rng.uniform(0.1, 1, pixels.size))


def two_fields(rng):
    pixels = np.union1d(
        workloads.box(512, (10, 15), (58, 61)), workloads.box(512, (18, 23), (60, 63))
    )
    return Footprint(512, pixels, np.ones(pixels.size))


def errors_in_sigma(result, dr, rr):
    return (result.w - (result.dd - 2 * dr + rr) / rr) / result.shot_sigma


@pytest.mark.parametrize("make", [holey_box, polar_cap, fractional, two_fields])
@pytest.mark.parametrize("spec", ["lin:0.45deg:1.05deg:4", "log:2.5arcmin:20arcmin:8"])
def test_w_is_the_limit_of_infinitely_many_randoms(make, spec):
    rng = np.random.default_rng(0)
    footprint, bins = make(rng), AngularBins.parse(spec)
    catalog = workloads.points(footprint, round(250 * footprint.area_deg2), rng)
    catalog = Catalog(catalog.lon_deg, catalog.lat_deg, rng.uniform(0.5, 1.5, len(catalog)))
    line_nside = 8192 if spec.startswith("log") else 4096
    dr, rr = ring_integral.mask_terms(catalog, footprint, bins.edges_deg, line_nside, 4096)
    errors = errors_in_sigma(measure(catalog, footprint, bins), dr, rr)
    assert np.abs(errors).max() < 0.1  # The direct integral has noise of about 0.02 itself.
    assert np.mean(errors**2) < 0.04**2


def test_a_mask_without_its_holes_fails_the_same_check():
    rng = np.random.default_rng(0)
    footprint, bins = holey_box(rng), AngularBins.parse("log:2.5arcmin:10arcmin:4")
    catalog = workloads.points(footprint, 7000, rng)
    dr, rr = ring_integral.mask_terms(catalog, footprint, bins.edges_deg, 4096, 2048)
    assert errors_in_sigma(measure(catalog, footprint.at_nside(128), bins), dr, rr).max() > 1


def test_on_the_full_sky_the_terms_are_the_rings_areas():
    catalog = workloads.points(full_sky(), 20_000, np.random.default_rng(1))
    bins = AngularBins(np.array([0, 0.1, 1, 5, 30, 90, 170, 180]))
    result = measure(catalog, full_sky(), bins)
    share = -np.diff(np.cos(bins.edges_rad)) / 2
    assert np.abs(errors_in_sigma(result, share, share)).max() < 0.02
    assert result.npairs.sum() == 20_000 * 19_999 // 2


def test_wide_angles_on_a_cut_sky():
    rng = np.random.default_rng(2)
    pixels = np.setdiff1d(np.arange(12 * 32**2), workloads.box(32, (0, 250), (-25, 20)))
    footprint = Footprint(32, pixels, rng.uniform(0.5, 1, pixels.size))
    catalog, bins = workloads.points(footprint, 4000, rng), AngularBins.parse("lin:0deg:180deg:9")
    dr, rr = ring_integral.mask_terms(catalog, footprint, bins.edges_deg, 128, 64)
    assert np.abs(errors_in_sigma(measure(catalog, footprint, bins), dr, rr)).max() < 0.1


def test_bins_wider_than_the_field_have_no_value():
    rng = np.random.default_rng(3)
    pixels = workloads.box(1024, (0, 2), (0, 2))
    footprint = Footprint(1024, pixels, np.ones(pixels.size))
    result = measure(
        workloads.points(footprint, 5000, rng), footprint, AngularBins.parse("lin:0deg:8deg:32")
    )
    assert np.isfinite(result.w[:10]).all()
    assert np.isnan(result.w[12:]).all()
    assert np.nanmax(np.abs(result.w / result.shot_sigma)) < 4


def test_a_mask_at_nside_16384():
    rng = np.random.default_rng(4)
    pixels = np.sort(healpy.query_disc(16384, [0.6, 0.0, -0.8], np.radians(0.5), nest=True))
    footprint = Footprint(16384, pixels, np.ones(pixels.size, np.uint8))
    assert pixels[0] > 2**31
    catalog, bins = (
        workloads.points(footprint, 3000, rng),
        AngularBins.parse("log:0.3arcmin:20arcmin:6"),
    )
    dr, rr = ring_integral.mask_terms(catalog, footprint, bins.edges_deg, 32768, 16384)
    assert np.abs(errors_in_sigma(measure(catalog, footprint, bins), dr, rr)).max() < 0.1


def test_poisson_points_scatter_about_zero_by_the_expected_shot_noise():
    rng = np.random.default_rng(5)
    pixels = workloads.box(512, (0, 4), (-2, 2))
    holey = workloads.with_holes(512, pixels, 150, rng, radius_arcmin=(5, 12))
    footprint = Footprint(512, holey.pixels, rng.uniform(0.1, 1, len(holey)))
    bins = AngularBins.parse("lin:0deg:2deg:10")
    results = [measure(workloads.points(footprint, 100, rng), footprint, bins) for _ in range(300)]
    pulls = np.array([result.w / result.shot_sigma for result in results])
    assert abs(pulls.mean()) < 3 / np.sqrt(pulls.size)
    assert pulls.std() == pytest.approx(1, abs=0.05)
    # Normalising by N^2 / 2 would lower w by 1 / N, and ignoring the mask would shrink the error.
    assert abs(np.mean([(r.w - 0.01) / r.shot_sigma for r in results])) > 3 / np.sqrt(pulls.size)
    unmasked = 100 * 99 / 2 * -np.diff(2 * np.pi * np.cos(bins.edges_rad)) / footprint.area_sr
    assert np.std([result.w * np.sqrt(unmasked) for result in results]) > 1.3


def test_randoms_by_the_fast_route_agree_with_their_literal_counts(integrate_randoms):
    rng = np.random.default_rng(6)
    footprint, bins = holey_box(rng), AngularBins.parse("log:2arcmin:100arcmin:10")
    catalog, plain = (workloads.points(footprint, n, rng) for n in (3000, 150_000))
    randoms = Catalog(plain.lon_deg, plain.lat_deg, rng.uniform(0.5, 1.5, len(plain)))
    fast, literal = (measure(catalog, randoms, bins, literal=flag) for flag in (False, True))
    assert fast.npairs_rr is None
    exact = measure(catalog, footprint, bins)
    noise = np.sqrt(2 * 3000 / 150_000)
    assert np.std((fast.w - literal.w) / exact.shot_sigma) < noise
    assert np.abs((fast.w - exact.w) / exact.shot_sigma).max() < 3.5 * noise
    assert fast.vector.area_deg2 == pytest.approx(footprint.area_deg2, rel=0.05)


@pytest.mark.parametrize("spoil", ["rounded", "pixel centres", "repeated"])
def test_repeated_positions_among_the_randoms_are_not_structure(spoil, integrate_randoms):
    rng = np.random.default_rng(8)
    pixels = workloads.box(256, (0, 10), (0, 10))
    footprint, bins = (
        Footprint(256, pixels, np.ones(pixels.size)),
        AngularBins.parse("lin:0.2deg:2deg:6"),
    )
    catalog, randoms = (workloads.points(footprint, n, rng) for n in (3000, 300_000))
    lon, lat = randoms.lon_deg, randoms.lat_deg
    spoiled = {
        "rounded": (lon.round(3), lat.round(3)),
        "pixel centres": healpy.pix2ang(
            4096, healpy.ang2pix(4096, lon, lat, lonlat=True), lonlat=True
        ),
        "repeated": (np.append(lon, lon[:1500]), np.append(lat, lat[:1500])),
    }[spoil]
    result, exact = (measure(catalog, mask, bins) for mask in (Catalog(*spoiled), footprint))
    assert result.vector.area_deg2 == pytest.approx(footprint.area_deg2, rel=0.05)
    assert np.abs((result.w - exact.w) / exact.shot_sigma).max() < 0.5


def test_a_catalog_among_its_own_randoms_is_counted(integrate_randoms):
    catalog = workloads.points(holey_box(np.random.default_rng(9)), 3000, np.random.default_rng(9))
    result = measure(catalog, catalog, AngularBins.parse("log:0.01deg:1deg:5"))
    np.testing.assert_allclose(result.w, 2 / 3000, atol=1e-9)


def test_bins_far_wider_than_a_small_field():
    pixels = workloads.box(1024, (0, 2), (0, 2))
    footprint = Footprint(1024, pixels, np.ones(pixels.size))
    catalog = workloads.points(footprint, 3000, np.random.default_rng(10))
    halves = measure(catalog, footprint, AngularBins.parse("lin:0deg:180deg:2"))
    np.testing.assert_allclose(halves.w, [0, np.nan], atol=1e-4)
    wide, near = (
        measure(catalog, footprint, AngularBins.parse(spec), jackknife=20)
        for spec in ("lin:0deg:180deg:180", "lin:0deg:2deg:2")
    )
    assert np.abs((wide.w[:2] - near.w) / near.shot_sigma).max() < 0.05
    assert np.isnan(wide.w[3:]).all()
    assert np.isnan(measure(catalog, footprint, AngularBins.parse("lin:20deg:30deg:2")).w).all()


class TestStore:
    @pytest.fixture
    def survey(self, monkeypatch, tmp_path):
        monkeypatch.setenv("WTHETA_CACHE", str(tmp_path / "store"))
        rng = np.random.default_rng(7)
        footprint = holey_box(rng)
        catalogs = [workloads.points(footprint, 5000, rng) for _ in range(2)]
        return *catalogs, footprint, AngularBins.parse("log:3arcmin:60arcmin:6")

    @pytest.mark.parametrize("jackknife", [None, 8])
    def test_another_catalog_reuses_the_terms(self, survey, monkeypatch, jackknife):
        first, second, footprint, bins = survey
        measure(first, footprint, bins, jackknife=jackknife)
        same_content = Footprint(footprint.nside, footprint.pixels, footprint.fraction, name="copy")
        with monkeypatch.context() as patch:
            patch.delattr("wtheta.measure.masses.Masses.of_footprint")
            reused = measure(second, same_content, bins, jackknife=jackknife)
        monkeypatch.setenv("WTHETA_CACHE", "off")
        monkeypatch.setattr(threads, "_limit", 3)
        fresh = measure(second, footprint, bins, jackknife=jackknife)
        np.testing.assert_allclose(reused.w, fresh.w, atol=1e-12)
        if jackknife:
            np.testing.assert_allclose(
                reused.jackknife.samples, fresh.jackknife.samples, atol=1e-12
            )

    def test_changed_content_and_damage_are_not_reused(self, survey, tmp_path):
        catalog, _, footprint, bins = survey
        before = measure(catalog, footprint, bins)
        (entry,) = (tmp_path / "store").iterdir()
        fraction = np.where(np.arange(len(footprint)) < 1000, 0.5, footprint.fraction)
        changed = measure(catalog, Footprint(footprint.nside, footprint.pixels, fraction), bins)
        assert np.all(np.abs(changed.rr / before.rr - 1) > 1e-4)
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 0x40
        for damaged in (content, content[:1000], b""):
            entry.write_bytes(damaged)
            np.testing.assert_allclose(measure(catalog, footprint, bins).w, before.w, atol=1e-12)

    def test_the_store_is_bounded_and_optional(self, survey, tmp_path, monkeypatch, caplog):
        catalog, _, footprint, bins = survey
        expected = measure(catalog, footprint, bins).w
        (entry,) = (tmp_path / "store").iterdir()
        (tmp_path / "store/notes.npz").write_text("not ours")
        monkeypatch.setattr("wtheta.cache._MAX_TOTAL_BYTES", 1.5 * entry.stat().st_size)
        measure(catalog, footprint, AngularBins(bins.edges_deg * 0.999))
        assert not entry.exists()
        assert len(list((tmp_path / "store").iterdir())) == 2
        monkeypatch.setenv("WTHETA_CACHE", str(tmp_path / "store/notes.npz/below"))
        with caplog.at_level(logging.INFO):
            np.testing.assert_allclose(measure(catalog, footprint, bins).w, expected, atol=1e-12)
        assert "Nothing was kept" in caplog.text
