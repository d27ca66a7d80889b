import gzip
from dataclasses import replace

import numpy as np
import pytest
import sacc
from astropy.io import fits
from astropy.table import Table
from bao_surveys import des_y6_files
from hypothesis import given, settings
from hypothesis import strategies as st
from joint_survey import SACC_TYPES, make_survey, random_covariance

from wtheta.bao import fit_bao
from wtheta.errors import InputError
from wtheta.io.exchange import (
    format_of,
    open_data_vector,
    read_extra,
    read_points,
    save_data_vector,
)
from wtheta.io.source import Source
from wtheta.io.usermocks import read_mock_vector
from wtheta.io.vectors import read_data_vector
from wtheta.io.vectors_load import load_data_vector
from wtheta.survey import AngularBins, CovarianceTerm, DataVector, RedshiftDistribution, Tracer
from wtheta.theory import PLANCK

NAMES = {"w.json": "json", "w.sacc": "sacc", "w.hdf5": "sacc-hdf5", "w.fits": "twopoint"}
NAMES |= {"w.ecsv": "ecsv", "w_sacc.fits": "sacc"}


def clustering(count=12, seed=0, name="bin {}"):
    """Shuffled rows with unequal cuts, one cross-correlation, and three covariance terms."""
    rng = np.random.default_rng(seed)
    tracers = [
        Tracer(name.format(i), RedshiftDistribution(z + np.arange(3) / 30, [1, 3, 0]), 1e6 + i, 1.5)
        for i, z in enumerate(np.linspace(0.3, 1.1, count))
    ]
    pairs = [(i, i) for i in range(count)] + [(count - 1, 0)] * (count > 1)
    bins = AngularBins.parse("log:10arcmin:250arcmin:6")
    whole = DataVector.from_blocks(tracers, pairs, bins, rng.normal(size=(len(pairs), 6)))
    kept = np.flatnonzero(np.arange(6) >= rng.integers(0, 4, (len(pairs), 1)))
    rank_one = rng.normal(size=(kept.size, 1)) / 9
    terms = {
        "stat": CovarianceTerm(random_covariance(kept.size, rng) / 9),
        "mocks": CovarianceTerm(random_covariance(kept.size, rng), 800, "the mocks"),
        "sys": CovarianceTerm(rank_one @ rank_one.T),
    }
    return replace(whole.select(rng.permutation(kept)), covariances=terms, area_deg2=1321.0)


def chi2(keys, values, covariance):
    """Against a model that depends on each row's tracers and angle."""
    residual = values - np.array([np.sin(a + b + a * b) / theta for a, b, theta in keys])
    return residual @ np.linalg.solve(covariance, residual)


def chi2_of(vector):
    return chi2(np.column_stack([vector.pairs, vector.theta_deg]), vector.w, vector.covariance)


@pytest.mark.parametrize("name", NAMES)
def test_twelve_shuffled_and_cut_tracers_survive_each_format(tmp_path, name):
    vector = clustering()
    save_data_vector(tmp_path / name, vector, extra={"blind": True})
    back = load_data_vector([tmp_path / name])
    assert format_of(tmp_path / name) == NAMES[name]
    assert chi2_of(back) == pytest.approx(chi2_of(vector), rel=1e-12)
    np.testing.assert_allclose(back.edges_deg, vector.edges_deg, rtol=1e-14)
    for new, old in zip(back.tracers, vector.tracers, strict=True):
        assert (new.name, new.density_per_sr, new.bias) == (old.name, old.density_per_sr, 1.5)
        assert new.nz.mean == pytest.approx(old.nz.mean, abs=1e-14)
    for key, term in vector.covariances.items():
        np.testing.assert_allclose(back.covariances[key].matrix, term.matrix, atol=1e-14)
        assert back.covariances[key].n_samples == term.n_samples
    assert (back.area_deg2, read_extra(tmp_path / name)) == (1321, {"blind": True})


@settings(max_examples=12)
@given(
    st.sampled_from(sorted(NAMES)),
    st.integers(1, 4),
    st.sampled_from(["z\u2265{}", "a/b{}", 'it\'s "{}", #1\n', "red_{}", "x" * 90 + "{}"]),
    st.booleans(),
)
def test_any_names_and_bare_vectors_survive(tmp_path_factory, name, count, pattern, bare):
    vector, path = clustering(count, count, pattern), tmp_path_factory.mktemp("any") / name
    if bare:
        tracers = [Tracer(each.name) for each in vector.tracers]
        vector = replace(vector, tracers=tracers, covariances={}, edges_deg=None)
    save_data_vector(path, vector)
    back = open_data_vector(path)
    assert [(t.name, not t.nz) for t in back.tracers] == [(t.name, bare) for t in vector.tracers]
    assert (back.covariance is None, back.edges_deg is None) == (bare, bare)
    np.testing.assert_array_equal(np.c_[back.pairs, back.w], np.c_[vector.pairs, vector.w])


@pytest.mark.parametrize("name", ["w.sacc", "w.hdf5"])
def test_the_sacc_package_finds_the_same_chi2_and_nz(tmp_path, name):
    vector = clustering()
    save_data_vector(tmp_path / name, vector)
    content = sacc.Sacc.load(str(tmp_path / name))
    keys = [(*(int(t[4:]) for t in each.tracers), each["theta"] / 60) for each in content.data]
    assert content.get_data_types() == ["galaxy_density_xi"]
    assert chi2(keys, content.mean, content.covariance.dense) == pytest.approx(chi2_of(vector))
    edges = [(each["window"].min, each["window"].max) for each in content.data]
    np.testing.assert_allclose(edges, 60 * vector.edges_deg)
    tenth = content.tracers["lens10"]
    assert np.average(tenth.z, weights=tenth.nz) == pytest.approx(vector.tracers[10].nz.mean, 1e-5)


def test_a_twopoint_file_has_the_layout_that_cosmosis_reads(tmp_path):
    vector = clustering()
    save_data_vector(tmp_path / "w.fits", vector)
    with fits.open(tmp_path / "w.fits") as hdus:
        table, header, nz = hdus["wtheta"].data, hdus["wtheta"].header, hdus["nz_lens"]
        assert table.names == ["BIN1", "BIN2", "ANGBIN", "VALUE", "ANG", "ANGLEMIN", "ANGLEMAX"]
        cards = ("EXTNAME", "2PTDATA", "QUANT1", "KERNEL_2", "WINDOWS", "N_ZBIN_1", "TUNIT5")
        assert [header[c] for c in cards] == ["wtheta", 1, "GPR", "nz_lens", "SAMPLE", 12, "arcmin"]
        assert [hdus[1].header[c] for c in ("COVDATA", "NAME_0", "STRT_0")] == [True, "wtheta", 0]
        keys = zip(table["BIN1"] - 1, table["BIN2"] - 1, table["ANG"] / 60, strict=True)
        assert chi2(keys, table["VALUE"], hdus["COVMAT"].data) == pytest.approx(chi2_of(vector))
        np.testing.assert_allclose(table["ANGLEMIN"], 10 * 25 ** (table["ANGBIN"] / 6))
        mean = np.average(nz.data["Z_MID"], weights=nz.data["BIN11"])
        assert nz.header["NZDATA"]
        assert mean == pytest.approx(vector.tracers[10].nz.mean, 1e-5)


def test_edits_by_other_programs_prevail(tmp_path, caplog):
    vector, edited = clustering(3), tmp_path / "edited.sacc"
    save_data_vector(tmp_path / "w.sacc", vector)
    content = sacc.Sacc.load(str(tmp_path / "w.sacc"))
    content.to_canonical_order()
    content.remove_tracers(["lens1"])
    content.remove_selection(theta__gt=150)
    content.tracers["lens2"].z = content.tracers["lens2"].z + 0.001
    content.save_fits(str(edited))
    back = open_data_vector(edited)
    expected = vector.select((vector.pairs[:, 0] != 1) & (vector.theta_deg < 2.5))
    assert [each.name for each in back.tracers] == ["bin 0", "bin 2"]
    assert chi2_of(replace(back, pairs=2 * back.pairs, tracers=vector.tracers)) == pytest.approx(
        chi2_of(expected)
    )
    assert back.covariances["mocks"].n_samples == 800
    assert back.tracers[1].nz.mean == pytest.approx(vector.tracers[2].nz.mean + 0.001, abs=1e-5)

    content.add_covariance(np.eye(len(content)), overwrite=True)
    content.save_fits(str(edited), overwrite=True)
    (term,) = open_data_vector(edited).covariances.values()
    assert (term.n_samples, np.trace(term.matrix)) == (None, len(content))
    assert "another covariance" in caplog.text


def test_ecsv_is_a_plain_table_that_may_be_sorted(tmp_path):
    vector, path = clustering(3), tmp_path / "w.ecsv"
    save_data_vector(path, vector)
    table = Table.read(path)
    assert (table["theta"].unit, table.meta["tracers"][2]) == ("deg", "bin 2")
    np.testing.assert_allclose(table["sigma"] ** 2, np.diag(vector.covariance))
    lines = path.read_text().splitlines()
    path.write_text("\r\n".join(lines[: -len(vector)] + sorted(lines[-len(vector) :])))
    assert chi2_of(open_data_vector(path)) == pytest.approx(chi2_of(vector))
    table.write(path, overwrite=True)
    np.testing.assert_array_equal(open_data_vector(path).w, vector.w)


@pytest.mark.parametrize("name", ["theirs.sacc", "theirs.hdf5", "theirs.fits"])
def test_w_is_taken_from_a_3x2pt_file_with_bin_10_after_bin_9(tmp_path, name):
    survey = make_survey(np.linspace(0.3, 1.4, 12), [1.0], theta=(50, 80)).shuffled()
    vector = open_data_vector(survey.save(tmp_path / name))
    part = survey.select(survey.where("wtheta"))
    keys = [(a, b, theta / 60) for _, a, b, theta in part.rows]
    assert chi2_of(vector) == pytest.approx(chi2(keys, part.values, part.covariance))
    means = [each.nz.mean for each in vector.tracers]
    np.testing.assert_allclose(means, np.linspace(0.3, 1.4, 12), atol=1e-6)


@pytest.mark.parametrize("shear_first", [False, True])
def test_lens_and_source_are_told_apart_in_either_order(tmp_path, shear_first):
    survey = make_survey()
    names = {"lens_names": ["b", "d"], "source_names": ["c", "a"], "shear_first": shear_first}
    points = read_points(survey.save_sacc(tmp_path / "x.sacc", **names))
    pairs = points.pairs[points.kinds == "gammat"]
    assert {points.tracers[a].name + points.tracers[b].name for a, b in pairs} == {
        *("bc", "ba", "dc", "da")
    }


def test_a_3x2pt_file_converts_whole_and_back(tmp_path, cli):
    survey = make_survey().shuffled()
    path = survey.save(tmp_path / "theirs.sacc")
    assert cli.json("convert", path, "--out", tmp_path / "a.fits")["points"]["gammat"] == 16
    cli.json("convert", tmp_path / "a.fits", "--out", tmp_path / "b.sacc")
    content = sacc.Sacc.load(str(tmp_path / "b.sacc"))
    order = [list(content.mean).index(value) for value in survey.values]
    np.testing.assert_array_equal(content.covariance.get_block(order), survey.covariance)
    for row, (kind, a, b, theta) in zip(order, survey.rows, strict=True):
        point = content.data[row]
        assert (point.data_type, point["theta"]) == (SACC_TYPES[kind], pytest.approx(theta))
        assert kind != "gammat" or point.tracers == (f"src{b}", f"lens{a}")
    out = cli.json("convert", path, "--out", tmp_path / "w.json")
    assert out["points"] == {"wtheta": len(read_data_vector(tmp_path / "w.json"))} == {"wtheta": 8}


def test_angles_without_a_unit_are_never_guessed(tmp_path):
    path = make_survey(theta=(1, 2, 4)).save(tmp_path / "degrees.sacc")
    with pytest.raises(InputError, match="--theta-unit"):
        open_data_vector(path)
    assert open_data_vector(path, "deg").theta_deg.max() == 4
    path = make_survey().save(tmp_path / "bare.fits")
    fits.delval(path, "TUNIT4", extname="MY_WTHETA")
    with pytest.raises(InputError, match="ANG in MY_WTHETA has no unit"):
        open_data_vector(path)
    assert open_data_vector(path, "deg").theta_deg.max() == pytest.approx(205 / 60)


@pytest.mark.parametrize("name", ["x.sacc", "x.hdf5", "x.fits"])
def test_gzipped_files_open_and_cut_ones_are_refused(tmp_path, name):
    content = make_survey().save(tmp_path / name).read_bytes()
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content))
    assert len(open_data_vector(tmp_path / f"{name}.gz")) == 8
    for share in (0.05, 0.5, 0.9):
        (tmp_path / name).write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match=name):
            open_data_vector(tmp_path / name)


def test_only_our_own_unedited_files_are_replaced(tmp_path, cli):
    vector = clustering(2)
    for name in NAMES:
        save_data_vector(tmp_path / name, vector)
        save_data_vector(tmp_path / name, replace(vector, w=2 * vector.w))
    with fits.open(tmp_path / "w.fits", mode="update") as hdus:
        hdus["wtheta"].data["VALUE"][0] = 7
    for path in (tmp_path / "w.fits", make_survey().save(tmp_path / "theirs.sacc")):
        before = path.read_bytes()
        assert "Choose another name" in cli.refusal("convert", tmp_path / "w.json", "--out", path)
        assert path.read_bytes() == before
    assert "is an input" in cli.refusal(
        "convert", tmp_path / "w.sacc", "--out", tmp_path / "w.sacc"
    )


@pytest.mark.parametrize("name", ["m.sacc", "m.fits", "m.ecsv"])
def test_a_mock_vector_is_matched_by_key(tmp_path, name):
    vector = clustering()
    save_data_vector(tmp_path / name, vector)
    layout = vector.select(np.lexsort([vector.theta_deg, *vector.pairs.T]))
    np.testing.assert_array_equal(
        read_mock_vector([Source(tmp_path / name)], layout, None), layout.w
    )


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("des_multiprobe_v1.10.fits", {"shear_cl": 300, "galaxy_shear_cl": 180, "galaxy_cl": 60}),
        ("measurement_y1_dmass_3x2pt.fits", {"xip": 200, "xim": 200, "gammat": 80, "wtheta": 20}),
    ],
)
def test_public_twopoint_files_open_and_keep_their_chi2(data, tmp_path, cli, name, contents):
    path = data / "formats/twopoint" / name
    assert cli.json("convert", path, "--out", tmp_path / "x.sacc")["points"] == contents
    content = sacc.Sacc.load(str(tmp_path / "x.sacc"))
    with fits.open(path) as hdus:
        values = np.concatenate([h.data["VALUE"] for h in hdus if "2PTDATA" in h.header])
        np.testing.assert_array_equal(content.mean, values)
        np.testing.assert_array_equal(content.covariance.dense, hdus["COVMAT"].data)
    if "wtheta" in contents:
        assert open_data_vector(path).w[0] == 0.20416
    else:
        assert "300 shear_cl" in cli.refusal("convert", path, "--out", tmp_path / "w.json")


def test_bao_takes_each_format_with_its_own_nz_covariance_and_mocks(data, tmp_path, cli):
    files = des_y6_files(data) | {"covariance": data / "des-y6-bao/cov/cov_COLA_DeltaTheta0.2.txt"}
    vector = load_data_vector(**files, theta_unit="rad", n_mocks=1952)
    expected = fit_bao(vector, PLANCK)
    shuffled = vector.select(np.random.default_rng(0).permutation(len(vector)))
    for name in ("w.sacc", "w.fits"):
        save_data_vector(tmp_path / name, shuffled)
        fit = cli.json("bao", tmp_path / name, "--cosmology", "planck")
        for key in ("alpha", "sigma", "chi2"):
            assert fit[key] == pytest.approx(getattr(expected, key), rel=1e-6)


def test_an_edited_sigma_is_not_passed_over(tmp_path):
    save_data_vector(path := tmp_path / "w.ecsv", clustering(2))
    path.write_text(path.read_text().rstrip().rpartition(" ")[0] + " 99.0\n")
    with pytest.raises(InputError, match="sigma was changed in row"):
        open_data_vector(path)


@pytest.mark.parametrize("name", ["cov.sacc", "cov.fits"])
def test_a_covariance_may_come_from_any_format(tmp_path, name):
    vector = clustering(2)
    vector = replace(vector, covariances=vector.survey_terms)
    save_data_vector(tmp_path / name, vector)
    save_data_vector(tmp_path / "w.json", replace(vector, covariances={}))
    found = load_data_vector([tmp_path / "w.json"], covariance=tmp_path / name)
    np.testing.assert_allclose(found.covariance, vector.covariance, atol=1e-14)
