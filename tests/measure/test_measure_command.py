from dataclasses import replace

import healpy
import numpy as np
import pytest
import workloads
from double_loop import cap

from wtheta.io.catalogs import write_catalog
from wtheta.io.maps import write_map, write_mask
from wtheta.io.vectors import read_data_vector
from wtheta.measure import measure, measure_harmonic
from wtheta.survey import AngularBins, CountMap

SPEC = "lin:0.5deg:3deg:5"
BINS = AngularBins.parse(SPEC)


@pytest.fixture
def survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    footprint = workloads.with_holes(256, workloads.box(256, (10, 22), (0, 10)), 20, rng, (10, 30))
    catalog, randoms = (
        replace(workloads.points(footprint, n, rng), weights=rng.uniform(0.5, 2, n))
        for n in (4000, 20_000)
    )
    write_catalog("galaxies.fits", catalog)
    write_catalog("randoms.fits", randoms)
    write_mask("mask.fits", footprint)
    return catalog, footprint, randoms


def command(*options, coverage=("--mask", "mask.fits"), catalog="galaxies.fits"):
    return "measure", catalog, *coverage, "--bins", SPEC, *options


def test_the_command_reports_and_stores_what_the_function_returns(cli, survey):
    catalog, footprint, _ = survey
    out = cli.json(*command("--weight", "weight", "--jackknife", 12, "--out", "w.json"))
    expected = measure(catalog, footprint, BINS, jackknife=12)
    assert out["theta_edges_deg"] == [0.5, 1, 1.5, 2, 2.5, 3]
    assert out["npairs"] == expected.npairs.tolist()
    np.testing.assert_allclose(out["w"], expected.w, atol=1e-9)
    np.testing.assert_allclose(out["sigma"], expected.jackknife.sigma, rtol=1e-6)
    stored = read_data_vector("w.json")
    assert stored.w.tolist() == out["w"]
    assert stored.covariances["jackknife"].n_samples == 12
    assert stored.area_deg2 == pytest.approx(footprint.area_deg2)
    status, text, _ = cli(*command("--out", "w.json"))
    assert status == 0
    assert f"{expected.npairs[0]:,}" in text


def test_a_text_catalog_and_a_full_sky_ring_mask_give_the_same_result(cli, survey):
    catalog, footprint, _ = survey
    np.savetxt("galaxies.txt", np.column_stack([catalog.lat_deg, catalog.lon_deg]), header="dec ra")
    sky = np.zeros(12 * 256**2)
    sky[healpy.nest2ring(256, footprint.pixels)] = 1
    healpy.write_map("ring.fits", sky)
    out = cli.json(*command(coverage=("--mask", "ring.fits"), catalog="galaxies.txt"))
    expected = cli.json(*command())
    assert out["npairs"] == expected["npairs"]
    np.testing.assert_allclose(out["w"], expected["w"], atol=1e-9)


def test_randoms_take_the_same_weight_column_unless_told_otherwise(cli, survey):
    catalog, _, randoms = survey
    start = command("--weight", "WEIGHT", "--literal", coverage=("--randoms", "randoms.fits"))
    for options, reference in [
        ((), randoms),
        (("--randoms-weight", "none"), replace(randoms, weights=None)),
    ]:
        out, expected = cli.json(*start, *options), measure(catalog, reference, BINS, literal=True)
        np.testing.assert_allclose(out["w"], expected.w, atol=1e-12)
        assert out["npairs_rr"] == expected.npairs_rr.tolist()
    assert "--randoms-weight" in cli.refusal(*start, "--weight", "none")


def test_several_catalogs_and_weights(cli, survey, tmp_path):
    catalog, footprint, randoms = survey
    out = cli.json(
        *("measure", "galaxies.fits", "randoms.fits", "--mask", "mask.fits", "--bins", SPEC),
        *("--cross", "--weight", "none", "--weight", "WEIGHT", "--out", "w.json"),
    )
    assert out["tracer_pairs"] == [[0, 0], [0, 1], [1, 1]]
    assert out["w"] == out["weightings"]["none"]["w"]
    expected = measure([catalog, randoms], footprint, BINS, cross=True)
    error = (read_data_vector("w-1.json").w - expected.w) / expected.shot_sigma
    assert np.abs(error).max() < 0.05


def test_counts_and_the_harmonic_estimator(cli, survey):
    catalog, footprint, _ = survey
    counts = CountMap(
        256, footprint.pixels, np.bincount(footprint.locate(catalog)[0], minlength=len(footprint))
    )
    write_map("counts.fits", counts)
    out = cli.json("measure", "--counts", "counts.fits", "--mask", "mask.fits", "--bins", SPEC)
    np.testing.assert_allclose(out["w"], measure(counts, footprint, BINS).w, atol=1e-12)
    out = cli.json(*command("--lmax", 512, "--weight", "WEIGHT"))
    np.testing.assert_allclose(
        out["w"], measure_harmonic([catalog], footprint, BINS, 512).w, atol=1e-9
    )
    assert out["npairs"] is None


def test_bad_input_gives_one_message_and_no_file(cli, survey, tmp_path):
    write_catalog("elsewhere.fits", cap(np.random.default_rng(1), 500, 2.0, 200.0))
    before = set(tmp_path.iterdir())
    for arguments, words in [
        (command(catalog="absent.fits"), ["absent.fits", "does not exist"]),
        (command(coverage=("--mask", "absent.fits")), ["absent.fits", "does not exist"]),
        (command("--weight", "WIEGHT"), ["galaxies.fits", "WIEGHT", "WEIGHT"]),
        (command(catalog="elsewhere.fits"), ["elsewhere.fits", "mask.fits", "0%"]),
        (command("--bins", "lin:1:2:3"), ["unit"]),
        (command("--jackknife", 0), ["2 to 2000"]),
        (command("--lmax", 512, "--jackknife", 10), ["--jackknife", "--lmax"]),
        (command("--threads", 0), ["threads"]),
    ]:
        message = cli.refusal(*arguments, "--out", "new/w.json")
        assert all(word in message for word in words), message
    assert "not an earlier result" in cli.refusal(*command("--out", "galaxies.fits"))
    assert set(tmp_path.iterdir()) == before


def test_mr19_equals_the_published_counts(cli, data):
    out = cli.json(
        *("measure", data / "mr19/galaxies.fits", "--randoms", data / "mr19/randoms.fits"),
        *("--bins", "log:0.01deg:10deg:20", "--literal"),
    )
    assert [2 * n for n in out["npairs"]] == np.loadtxt(data / "mr19/Mr19_mock_wtheta.DD")[
        :, 0
    ].tolist()
    assert out["npairs_dr"] == [np.loadtxt(data / "mr19/Mr19_mock_wtheta.DR")[:, 0].tolist()]
