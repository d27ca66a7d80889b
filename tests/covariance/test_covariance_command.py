import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from bao_surveys import TRACERS, des_y6_files, draws, empty_vector

from wtheta.covariance import gaussian_covariance, with_mask, with_resolution
from wtheta.errors import InputError
from wtheta.io.catalogs import write_catalog
from wtheta.io.covariance import with_covariance_file
from wtheta.io.maps import write_mask
from wtheta.io.mockfolder import MockFolder
from wtheta.io.vectors import read_data_vector, write_data_vector
from wtheta.mocks.galaxies import GalaxySampler
from wtheta.mocks.synthetic import box_footprint
from wtheta.pipeline.config import read_config
from wtheta.pipeline.covariance import with_covariance, with_given_covariance
from wtheta.pipeline.covariance_kinds import compute_covariance
from wtheta.pipeline.inputs import read_layout
from wtheta.survey import CovarianceTerm
from wtheta.theory import PLANCK, angular_correlation

BINS = "lin:0.5deg:5deg:15"
THEORY = ("--cosmology", "planck")


def survey(mask, biases):
    tracers = [replace(tracer, bias=bias) for tracer, bias in zip(TRACERS, biases, strict=False)]
    vector = with_mask(empty_vector(tracers, BINS), mask)
    vector = replace(vector, w=angular_correlation(vector, PLANCK))
    return vector.with_covariance("theory", gaussian_covariance(vector, PLANCK))


def write_mocks(path, vector, count, seed):
    folder, samples = MockFolder(path, {}), draws(vector, count, seed)
    folder.begin()
    for number, w in enumerate(samples):
        folder.store(number, w, None)
    folder.summarise(vector, count, {})
    return samples


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Data with no biases, 200 mocks of their sample, and 300 of one with other biases."""
    folder = tmp_path_factory.mktemp("covariance")
    mask = box_footprint(64, (0, 170), (-40, 40), least_coverage=0.5)
    target = survey(mask, (1.8, 1.9))
    unknown = [replace(tracer, bias=None) for tracer in target.tracers]
    write_data_vector(folder / "w.json", replace(target, tracers=unknown, covariances={}))
    samples = write_mocks(folder / "mocks", target, 200, 0)
    write_mocks(folder / "proxy", survey(mask, (1.9, 1.3)), 300, 1)
    return folder, target, samples


def test_the_default_fits_the_biases_and_serves_the_bao_fit(cli, files, tmp_path):
    folder, target, _ = files
    out = tmp_path / "cov.json"
    result = cli.json("covariance", folder / "w.json", *THEORY, "--out", out)
    np.testing.assert_allclose(result["bias"], [1.8, 1.9], rtol=2e-3)
    np.testing.assert_allclose(result["sigma"], np.sqrt(np.diag(target.covariance)), rtol=3e-3)
    fits = [
        cli.json("bao", *data, *THEORY)["sigma"]
        for data in ([folder / "w.json"], [out], [folder / "w.json", "--cov", out])
    ]
    np.testing.assert_allclose(fits, fits[0], rtol=1e-3)
    plain = cli.json("covariance", out, *THEORY, "--kind", "fsky", "--bias", "1.8,1.9")
    expected = gaussian_covariance(target, PLANCK, form="fsky").matrix
    np.testing.assert_allclose(plain["sigma"], np.sqrt(np.diag(expected)))


def test_a_measured_file_carries_its_mask(cli, tmp_path):
    mask = box_footprint(128, (0, 20), (-6, 6), holes=40, hole_radius_arcmin=(20, 60))
    galaxies = GalaxySampler(mask, 128).catalog(1e5, np.ones(len(mask)), np.random.default_rng(0))
    write_mask(tmp_path / "mask.fits", mask)
    write_catalog(tmp_path / "g.fits", galaxies)
    np.savetxt(tmp_path / "nz.txt", np.column_stack([TRACERS[0].nz.z, TRACERS[0].nz.density]))
    out, given = tmp_path / "w.json", ("--mask", tmp_path / "mask.fits")
    cli.json("measure", tmp_path / "g.fits", *given, "--bins", BINS, "--out", out)
    vector = read_data_vector(out)
    np.savetxt(tmp_path / "w.txt", np.column_stack([vector.theta_deg, vector.w]))
    options = (*THEORY, "--nz", tmp_path / "nz.txt", "--bias", "1.5")
    density = ("--density", vector.tracers[0].density_per_sr * np.radians(1 / 60) ** 2)
    stored, told, plain = (
        np.array(cli.json("covariance", *each, *options)["sigma"])
        for each in ([out], [tmp_path / "w.txt", *given, *density], [out, "--kind", "fsky"])
    )
    np.testing.assert_allclose(stored, told, rtol=0.01)
    assert np.abs(stored / plain - 1).max() > 0.05


@pytest.mark.parametrize("name", ["cov.json", "cov.txt"])
@pytest.mark.parametrize(
    ("kind", "count", "hartlap"), [("mocks", 100, 68 / 99), ("theory-modes", 20, 17 / 19)]
)
def test_files_remember_their_mocks(cli, files, tmp_path, name, kind, count, hartlap):
    folder, out = files[0], tmp_path / name
    options = ("--kind", kind, "--mocks", folder / "mocks", "-n", count, "--out", out)
    assert cli.json("covariance", folder / "w.json", *THEORY, *options)["n_mocks"] == count
    fit = ("bao", folder / "w.json", *THEORY, "--cov", out)
    assert cli.json(*fit)["hartlap"] == pytest.approx(hartlap)
    assert cli.json(*fit, "--cov-mocks", count)["hartlap"] == pytest.approx(hartlap)
    assert f"comes from {count} mocks, not 500" in cli.refusal(*fit, "--cov-mocks", 500)


def test_rows_and_tracers_are_matched_by_key(files):
    folder, target, samples = files
    rows = np.random.default_rng(0).permutation(30)[:20]
    data = replace(target, tracers=target.tracers[::-1], pairs=1 - target.pairs).select(rows)
    expected = np.cov(samples[:, rows].T)
    from_file = with_covariance_file(data, folder / "mocks" / "mean.json")
    np.testing.assert_allclose(from_file.covariance, expected)
    kept = data.with_covariance("sys", CovarianceTerm(np.eye(20)))
    found = compute_covariance(kept, "mocks", mocks=folder / "mocks").covariances
    assert list(found) == ["mocks", "sys"]
    np.testing.assert_allclose(found["mocks"].matrix, expected)
    for other, message in (
        (empty_vector(TRACERS[:2], "lin:0.5deg:5deg:10"), "angular bins of bin0 x bin0 differ"),
        (empty_vector(TRACERS, BINS), "has 2 redshift bin"),
        (replace(target, window=np.ones(99)), "another estimator"),
    ):
        with pytest.raises(InputError, match=message):
            with_covariance_file(other, folder / "mocks" / "mean.json")


def test_the_correction_adds_the_power_that_mocks_do_not_resolve(files, tmp_path, caplog):
    target, ell = files[1], np.arange(3000.0)
    coarse = with_resolution(
        target, np.exp(-((ell / 500) ** 2))[None, None], 1 + 0 * ell[None, None]
    )
    coarse = coarse.with_covariance("theory", gaussian_covariance(coarse, PLANCK))
    write_mocks(tmp_path, coarse, 400, 0)

    def chi2(kind, **sources):
        matrix = compute_covariance(target, kind, cosmology=PLANCK, **sources).covariance
        return np.trace(np.linalg.solve(target.covariance, matrix)) / len(target)

    assert chi2("corrected", proxy=tmp_path) == pytest.approx(1, abs=0.04)
    assert chi2("mocks", mocks=tmp_path) < 0.8
    assert "no clustering within their cells" in caplog.text


def test_comparison(cli, files, tmp_path):
    folder, target, _ = files
    own = tmp_path / "$my_$.txt"
    np.savetxt(own, 4 * target.covariance)
    kinds = ["gaussian", "mocks", "proxy", "corrected", "composite-modes", own]
    sources = ("--mocks", folder / "mocks", "-n", 30, "--proxy", folder / "proxy")
    command = ("covariance", folder / "w.json", *THEORY, *sources, "--compare", *kinds)
    result = cli.json(*command, "--out", tmp_path / "out")
    assert (result["reference"], result["test_mocks"]) == ("test mocks", 170)
    chi2 = {row["covariance"]: row["chi2_per_point"] for row in result["matrices"]}
    assert chi2["mocks"] is None
    assert chi2[str(own)] == pytest.approx(chi2["gaussian"] / 4, rel=0.01)
    assert chi2["gaussian"] == pytest.approx(1, abs=0.06)
    assert abs(chi2["corrected"] - 1) < 0.1 < abs(chi2["proxy"] - 1)
    sigma = {r["covariance"]: r["sigma_mean"] for r in result["fits"] if r["estimator"] == "mle"}
    assert "mocks" not in sigma
    assert sigma[str(own)] > 1.7 * sigma["gaussian"]
    assert len(list((tmp_path / "out").glob("*.png"))) == 7
    assert len(Table.read(tmp_path / "out" / "eigenvalues.ecsv")) == 7 * 30


def test_blind_data_stay_blind(cli, files, tmp_path):
    write_data_vector(tmp_path / "w.json", files[1], extra={"blind": True})
    command = ("covariance", tmp_path / "w.json", *THEORY)
    cli.json(*command, "--out", tmp_path / "cov.json")
    assert json.loads((tmp_path / "cov.json").read_text())["extra"]["blind"]
    rows = cli.json(*command, "--compare", "gaussian", "fsky")["fits"]
    assert [row["alpha_mean"] for row in rows] == [None] * 4
    assert "shift of alpha" in cli(*command, "--compare", "gaussian")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "needs a cosmology (--cosmology)"),
        ("--kind gausian", "There is no covariance 'gausian'"),
        ("--kind proxy-modes --mocks {}/mocks", "needs mocks of a similar sample (--proxy)"),
        ("--cosmology planck --mocks {}/mocks", "does not use --mocks"),
        ("--cosmology planck -n 30", "needs their folder"),
        ("--cosmology planck --bias 2", "1 biases for 2 redshift bins"),
        ("--cosmology planck --no-fit", "serve --compare"),
        ("--cosmology planck --out {}/w.json", "holds the data"),
        ("--cosmology planck --out {}/mocks/mocks.json", "not an earlier result"),
        ("--kind mocks --mocks {}", "Give a folder of mocks"),
        ("--kind mocks --mocks {}/mocks -n 999", "holds 200 mock(s), and 999"),
        ("--compare mocks --mocks {}/mocks", "The BAO fit needs a cosmology"),
        ("--compare gausian --no-fit", "Did you mean gaussian?"),
    ],
)
def test_refusals(cli, files, options, message):
    words = [word.format(files[0]) for word in options.split()]
    assert message in cli.refusal("covariance", files[0] / "w.json", *words)


def configuration(folder, section):
    tracers = "[[tracers]]\nphoto_z = [0.6, 0.7]\nphoto_z_error = 0.03\n" * 2
    text = f'cosmology = "planck"\n{tracers}[measure]\nbins = "{BINS}"\n[covariance]\n{section}'
    (folder / "config.toml").write_text(text)
    return read_config(folder / "config.toml")


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("fsky", ""),
        ("mocks", 'folder = "mocks"\nmocks = 90'),
        ("corrected", 'proxy = "proxy"'),
        ("composite-modes", 'folder = "mocks"\nmocks = 90\nproxy = "proxy"\ntheory_modes = 7'),
    ],
)
def test_a_run_can_use_each_kind(files, kind, keys):
    folder, target, _ = files
    config = configuration(folder, f'kind = "{kind}"\n{keys}')
    found = with_covariance(config, target)
    sources = {"mocks": folder / "mocks", "n_mocks": 90, "proxy": folder / "proxy"}
    expected = compute_covariance(target, kind, cosmology=PLANCK, theory_modes=7, **sources)
    np.testing.assert_allclose(found.covariance, expected.covariance)
    assert list(found.covariances) == [kind]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ('kind = "corected"', "Did you mean corrected"),
        ('kind = "mocks"', "needs folder"),
        ('proxy = "proxy"', "proxy is for the kinds"),
        ("theory_modes = 3", "composite-modes"),
        ('kind = "corrected"\nproxy = "absent"', "absent has no mocks.json"),
    ],
)
def test_a_run_is_refused_before_it_measures(tmp_path, section, message):
    def prepare():
        config = configuration(tmp_path, section)
        with_given_covariance(config, read_layout(config))

    with pytest.raises(InputError, match=message):
        prepare()


def test_des_y6_under_its_two_public_covariances(cli, data):
    given = des_y6_files(data)
    cola = next(given["covariance"].parent.glob("cov_COLA*"))
    inputs = (*given["paths"], "--theta-unit", "rad", "--nz", given["nz"], *THEORY)
    rows = cli.json("covariance", *inputs, "--compare", given["covariance"], f"{cola},mocks=1952")
    first, second = (row for row in rows["fits"] if row["estimator"] == "mle")
    assert first["chi2_mean"] == pytest.approx(84.47, abs=0.3)
    assert first["sigma_mean"] == first["sigma_before_percival"]
    assert second["sigma_mean"] > second["sigma_before_percival"]
