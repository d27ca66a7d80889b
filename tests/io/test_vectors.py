import json
from dataclasses import replace

import numpy as np
import pytest
from bao_surveys import TRACERS, empty_vector

from wtheta.errors import InputError
from wtheta.io.vectors import is_result_file, read_data_vector, write_data_vector
from wtheta.io.vectors_load import load_data_vector
from wtheta.survey import CovarianceTerm, Tracer
from wtheta.survey.geometry import MaskGeometry


@pytest.mark.parametrize("bare", [False, True])
def test_round_trip(tmp_path, bare):
    tracers = [TRACERS[0], *(Tracer(f"bin {i} <é>") for i in range(11))]
    vector = empty_vector(tracers, "log:1deg:5deg:3", [(0, 0), (10, 9), (11, 2)])
    rng = np.random.default_rng(0)
    term = CovarianceTerm(np.cov(rng.normal(size=(9, 30))), 30, "mocks")
    vector = replace(vector, w=np.append(rng.normal(size=8), np.nan), window=rng.uniform(size=99))
    vector = vector.with_covariance("a", term).select(rng.permutation(9))
    if bare:
        vector = replace(vector, edges_deg=None, covariances={}, area_deg2=None, window=None)
    path = tmp_path / "result.txt"
    write_data_vector(path, vector, extra={"npairs": np.arange(2)})
    found = read_data_vector(path)
    assert is_result_file(path)
    assert json.loads(path.read_text())["extra"] == {"npairs": [0, 1]}
    for key in ("pairs", "theta_deg", "w", "edges_deg", "covariance", "area_deg2", "window"):
        np.testing.assert_array_equal(getattr(found, key), getattr(vector, key))
    terms = [(key, t.n_samples, t.name) for key, t in found.covariances.items()]
    assert terms == ([] if bare else [("a", 30, "mocks")])
    for ours, theirs in zip(found.tracers, tracers, strict=True):
        assert vars(ours) | {"nz": None} == vars(theirs) | {"nz": None}
    np.testing.assert_allclose(found.tracers[0].nz.density, TRACERS[0].nz.density, rtol=1e-14)


def test_the_mask_and_the_noise_survive_and_older_files_open(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "w.json"
    geometry = MaskGeometry([1, 3, 5], *rng.random((2, 2)), [0, 1, 2], rng.random((2, 3)), [1, 0.5])
    vector = empty_vector([replace(TRACERS[0], randoms_per_sr=1e8)], "lin:1deg:5deg:2")
    vector = replace(vector, geometry=geometry, resolved_power=[[0, 99], [1, 0.1]])
    write_data_vector(path, vector.with_covariance("a", CovarianceTerm(np.eye(2), 9, "a", True)))
    found = read_data_vector(path)
    np.testing.assert_equal(vars(found.geometry), vars(geometry))
    np.testing.assert_array_equal(found.resolved_power, vector.resolved_power)
    assert (found.tracers[0].randoms_per_sr, found.covariances["a"].fixed_modes) == (1e8, True)
    document = json.loads(path.read_text())
    del document["geometry"], document["resolved_power"], document["tracers"][0]["randoms_per_sr"]
    del document["covariances"]["a"]["fixed_modes"]
    path.write_text(json.dumps(document))
    assert read_data_vector(path).geometry is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "wtheta-data-vector", "form', "not a whole"),
        ('{"alpha": 1}', "holds no w"),
        ('{"format": "wtheta-data-vector", "format_version": 2}', "Upgrade"),
        ('{"format": "wtheta-data-vector", "format_version": 1}', "missing or damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "x").write_text(text)
    with pytest.raises(InputError, match=message):
        read_data_vector(tmp_path / "x")


def test_bin_10_comes_after_bin_9(tmp_path):
    paths = [tmp_path / f"bin{i}.txt" for i in range(12)]
    for index, path in enumerate(paths):
        np.savetxt(path, [[1, index], [2, index], [3, index]])
    vector = load_data_vector(paths)
    np.testing.assert_array_equal(vector.w, vector.pairs[:, 0])
    with pytest.raises(InputError, match=r"bin11\.txt comes before .*bin2\.txt"):
        load_data_vector(sorted(paths))
