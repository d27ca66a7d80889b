from dataclasses import replace

import numpy as np
import pytest

from wtheta.bao import fit_bao
from wtheta.io.vectors_load import load_data_vector
from wtheta.mocks.synthetic import photo_z_bin
from wtheta.survey import AngularBins, DataVector, Tracer
from wtheta.theory import PLANCK, build_templates


def test_a_nearby_sample_whose_data_start_beyond_the_usual_bias_range():
    tracer = Tracer("near", photo_z_bin(0.18, 0.22, 0.005), density_per_sr=1e6)
    bins = AngularBins.parse("lin:3deg:16deg:26")
    vector = DataVector.from_blocks([tracer], [(0, 0)], bins, np.zeros(26), area_deg2=40_000)
    vector = replace(vector, w=build_templates(vector, PLANCK).w([1.5]))
    fit = fit_bao(vector, PLANCK, theta_range_deg=(3, 16))
    assert (fit.alpha, fit.biases[0]) == pytest.approx((1, 1.5), abs=0.002)


def test_files_named_by_their_redshifts_are_in_order(tmp_path):
    paths = [tmp_path / f"w_z{z}.txt" for z in (0.65, 0.7, 0.75)]
    for index, path in enumerate(paths):
        np.savetxt(path, [[1, index], [2, index]])
    assert load_data_vector(paths).w.tolist() == [0, 0, 1, 1, 2, 2]
