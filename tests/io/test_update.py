from dataclasses import replace

import numpy as np
import pytest
import sacc
from astropy.io import fits
from joint_survey import Z, make_survey, random_covariance

from wtheta.errors import InputError
from wtheta.io.blind import stays_blind
from wtheta.io.exchange import open_data_vector, read_points, save_data_vector
from wtheta.io.update import update_file
from wtheta.survey import AngularBins, CovarianceTerm, DataVector, RedshiftDistribution, Tracer

BINS = "log:2.5arcmin:250arcmin:20"
EDGES = np.geomspace(2.5, 250, 21)
MEAN_ANGLES = 2 / 3 * np.diff(EDGES**3) / np.diff(EDGES**2)


def theirs(count=11):
    """Each lens bin has its own scale cut, and the rows are shuffled."""
    survey = make_survey(np.linspace(0.3, 1.4, count), [1.0], theta=MEAN_ANGLES[13:])
    kept = [i for i, (_, a, _, theta) in enumerate(survey.rows) if theta > 50 + 25 * (a % 3)]
    return survey.select(kept).shuffled()


def ours(survey, bins=BINS, nz=True):
    rng, bins = np.random.default_rng(1), AngularBins.parse(bins)
    tracers = [
        Tracer(f"bin {i}", RedshiftDistribution(Z, each) if nz else None)
        for i, each in enumerate(survey.lenses)
    ]
    pairs = [(i, i) for i in range(len(tracers))]
    vector = DataVector.from_blocks(tracers, pairs, bins, rng.normal(size=(len(pairs), len(bins))))
    terms = {key: random_covariance(len(vector), rng) for key in ("mocks", "stat", "sys")}
    return replace(vector, covariances={key: CovarianceTerm(each) for key, each in terms.items()})


def expected(survey, vector):
    rows = survey.where("wtheta")
    new = [20 * survey.rows[i][1] + np.searchsorted(EDGES, survey.rows[i][3]) - 1 for i in rows]
    values, covariance = survey.values.copy(), survey.covariance.copy()
    values[rows] = vector.w[new]
    for i, a in zip(rows, new, strict=True):
        for j, b in zip(rows, new, strict=True):
            covariance[i, j] += sum(vector.covariances[key].matrix[a, b] for key in ("stat", "sys"))
    return replace(survey, values=values, covariance=covariance)


@pytest.mark.parametrize(("suffix", "nz"), [(".sacc", False), (".hdf5", True), (".fits", False)])
def test_only_w_and_its_block_change(tmp_path, cli, suffix, nz):
    survey = theirs()
    source, out = survey.save(tmp_path / f"old{suffix}"), tmp_path / f"new{suffix}"
    before, vector = source.read_bytes(), ours(survey, nz=nz)
    save_data_vector(tmp_path / "w.json", vector)
    result = cli.json("update", source, tmp_path / "w.json", "--out", out)
    assert (result["added"], result["points"]) == (["stat", "sys"], survey.where("wtheta").size)
    assert source.read_bytes() == before
    got, wanted = (
        read_points(out),
        read_points(expected(survey, vector).save(tmp_path / f"x{suffix}")),
    )
    np.testing.assert_array_equal(got.values, wanted.values)
    np.testing.assert_array_equal(got.scale, wanted.scale)
    np.testing.assert_allclose(got.covariance, wanted.covariance, rtol=0, atol=1e-15)
    assert set(open_data_vector(out).covariances) == {"file", "stat", "sys"}
    assert "count twice" in cli.refusal(
        "update", out, tmp_path / "w.json", "--out", f"{out}{suffix}"
    )


def test_the_guard_survives_a_conversion(tmp_path, cli):
    survey = theirs(2)
    update_file(survey.save(tmp_path / "old.sacc"), ours(survey), tmp_path / "new.sacc")
    cli.json("convert", tmp_path / "new.sacc", "--out", tmp_path / "new.fits")
    with pytest.raises(InputError, match="count twice"):
        update_file(tmp_path / "new.fits", ours(survey), tmp_path / "again.fits")


def test_everything_else_in_a_sacc_file_is_kept(tmp_path):
    survey = theirs(2)
    content = survey.as_sacc(lens_names=["near", "far"])
    content.covariance = None
    content.add_tracer("Misc", "clusters")
    content.add_data_point("count", ("clusters",), 41.0, richness=3)
    content.data[0].tags["npair"] = 9.0
    content.add_covariance([survey.covariance, np.array([[41.0]])])
    content.metadata["survey"] = "made up"
    content.save_fits(str(tmp_path / "old.fits"))
    update_file(tmp_path / "old.fits", ours(survey), tmp_path / "new.fits")
    new, old = (sacc.Sacc.load(str(tmp_path / name)) for name in ("new.fits", "old.fits"))
    assert (new.tracers, new.metadata["survey"]) == (old.tracers, "made up")
    assert [(p.tracers, p.tags) for p in new.data] == [(p.tracers, p.tags) for p in old.data]
    np.testing.assert_array_equal(new.mean, [*expected(survey, ours(survey)).values, 41])
    assert new.covariance.dense[-1].tolist() == [0] * len(survey.rows) + [41]


def test_everything_else_in_a_twopoint_file_is_kept(data, tmp_path):
    source = data / "formats/twopoint/measurement_y1_dmass_3x2pt.fits"
    old = open_data_vector(source)
    new = DataVector.from_blocks([Tracer("x")], [(0, 0)], AngularBins.parse(BINS), 1.01 * old.w)
    update = update_file(source, new, tmp_path / "new.fits")
    change = 0.01 * old.w
    assert update.changes()[0]["chi2_total"] == pytest.approx(
        change @ np.linalg.solve(old.covariance, change)
    )
    with fits.open(source) as before, fits.open(tmp_path / "new.fits") as after:
        assert [hdu.name for hdu in after] == [*(hdu.name for hdu in before), "WTHETA_RECORD"]
        same = [fits.HDUDiff(a, b).identical for a, b in zip(before, after, strict=False)]
        assert same == [hdu.name != "galaxy_xi" for hdu in before]


@pytest.mark.parametrize(
    "bins",
    [
        "log:2.5arcmin:250arcmin:19",
        "log:2.5arcmin:250arcmin:60",
        "log:2.5arcmin:250arcmin:10",
        "log:2.6arcmin:260arcmin:20",
        "log:2.5arcmin:198.58arcmin:19",
        "log:2.5arcsec:250arcsec:20",
    ],
)
def test_other_angular_bins_are_refused(tmp_path, bins):
    survey = theirs(2)
    with pytest.raises(InputError, match=r"angular bins of lens\d x lens\d differ"):
        update_file(survey.save(tmp_path / "old.sacc"), ours(survey, bins), tmp_path / "new.sacc")
    assert [path.name for path in tmp_path.iterdir()] == ["old.sacc"]


def test_tracers_are_matched_by_redshift_or_as_told(tmp_path):
    survey = theirs(3)
    source, out = survey.save(tmp_path / "old.sacc"), tmp_path / "new.sacc"
    backwards = replace(survey, lenses=survey.lenses[::-1])
    reverse = {"lens0": "bin 2", "lens1": "bin 1", "lens2": "bin 0"}
    assert update_file(source, ours(backwards), out).tracers == reverse
    unknown = ours(backwards, nz=False)
    assert update_file(source, unknown, out, tracers=list(reverse)[::-1]).tracers == reverse
    with pytest.raises(InputError, match="not the same sample"):
        update_file(source, ours(backwards), out, tracers=list(reverse))
    with pytest.raises(InputError, match="not the same sample"):
        update_file(source, ours(make_survey([0.3, 0.75, 1.4])), out)
    with pytest.raises(InputError, match="Measure every one"):
        update_file(source, ours(theirs(2)), out)
    with pytest.raises(InputError, match="--tracers"):
        update_file(source, ours(theirs(4), nz=False), out)


def test_other_refusals(tmp_path):
    survey = theirs(2)
    source, vector = survey.save(tmp_path / "old.sacc"), ours(survey)
    (tmp_path / "link.sacc").hardlink_to(source)
    for new, out, message in [
        (vector, "old.sacc", "is an input"),
        (vector, "link.sacc", "is an input"),
        (vector, "new.json", "keeps the format"),
        (replace(vector, window=np.ones(9)), "new.sacc", "harmonic"),
        (replace(vector, pixel_deg=0.92), "new.sacc", "pixels are 0.92 deg"),
        (replace(vector, w=vector.w * np.nan), "new.sacc", "NaN"),
    ]:
        with pytest.raises(InputError, match=message):
            update_file(source, new, tmp_path / out)


def test_des_y1_updated_with_its_own_uncut_w_is_unchanged(data, tmp_path):
    folder = data / "des-y1-3x2pt"
    w = np.loadtxt(folder / "DES_1YR_final_wtheta.dat")
    w = w[w[:, 0] == w[:, 1], 3]
    tracers, pairs = [Tracer(str(i)) for i in range(5)], [(i, i) for i in range(5)]
    vector = DataVector.from_blocks(tracers, pairs, AngularBins.parse(BINS), w)
    update = update_file(folder / "des_y1_3x2pt_sacc_data.fits", vector, tmp_path / "new.fits")
    assert len(update.after) == 54
    np.testing.assert_allclose(update.after.w, update.before.w, rtol=1e-7)


def test_a_file_in_degrees_keeps_its_unit(tmp_path, cli):
    survey = theirs(2)
    in_degrees = replace(survey, rows=[(*row[:3], row[3] / 60) for row in survey.rows])
    source, out = in_degrees.save(tmp_path / "old.sacc"), tmp_path / "new.sacc"
    update_file(source, ours(survey), out, theta_unit="deg")
    np.testing.assert_array_equal(read_points(out).scale, read_points(source, "deg").scale)
    cli.json("convert", out, "--out", tmp_path / "again.sacc")
    np.testing.assert_allclose(read_points(tmp_path / "again.sacc").scale, read_points(out).scale)


def test_one_file_a_bin_keeps_the_weights_terms_and_the_blinding(tmp_path, cli):
    survey, names = theirs(2), [tmp_path / f"w{index}.json" for index in range(2)]
    vector = ours(survey)
    for index, name in enumerate(names):
        part = vector.select(vector.rows(index, index))
        part = replace(part, tracers=[vector.tracers[index]], pairs=0 * part.pairs)
        save_data_vector(name, part, extra={"blind": True})
    out = tmp_path / "new.sacc"
    assert cli.json("update", survey.save(tmp_path / "old.sacc"), *names, "--out", out)["added"]
    whole = update_file(tmp_path / "old.sacc", vector, tmp_path / "whole.sacc").after
    same_bin = whole.pairs[:, :1] == whole.pairs[:, 0]
    np.testing.assert_allclose(
        open_data_vector(out).covariances["stat"].matrix,
        whole.covariances["stat"].matrix * same_bin,
    )
    assert stays_blind([out])


def test_a_3x2pt_file_is_not_replaced_by_w_alone_nor_after_an_edit(tmp_path):
    survey, out = theirs(2), tmp_path / "new.sacc"
    source, vector = survey.save(tmp_path / "old.sacc"), ours(survey)
    update_file(source, vector, out)
    with pytest.raises(InputError, match="Choose another name"):
        save_data_vector(out, vector)
    content = sacc.Sacc.load(str(out))
    content.tracers["src0"].z = content.tracers["src0"].z + 0.01
    content.save_fits(str(out), overwrite=True)
    with pytest.raises(InputError, match="Choose another name"):
        update_file(source, vector, out)
