"""A closed-form stand-in for CAMB, and 3x2pt files made from it, so that whole fits are quick."""

import re
from dataclasses import replace

import numpy as np
from joint_survey import make_survey
from scipy.integrate import cumulative_trapezoid

from wtheta.impact.likelihood import Likelihood
from wtheta.impact.model import grid_for
from wtheta.io.joint import read_joint_vector
from wtheta.io.priors import read_priors

PRIORS = """
[cosmology]
omega_m = {min = 0.1, max = 0.9}
a_s = {min = 0.5e-9, max = 5e-9}
omega_b = 0.05
h = {min = 0.6, max = 0.8}
n_s = 0.96
m_nu_ev = 0

[alignment]
amplitude = {min = -5, max = 5}
slope = 0
pivot_z = 0.62

[[lens]]
bias = {min = 0.8, max = 3}
dz = {mean = 0.002, sigma = 0.005}

[[source]]
m = {mean = 0.01, sigma = 0.02}
dz = 0

[[source]]
m = 0
dz = -0.01
"""
TRUTH = {"omega_m": 0.36, "a_s": 1.6e-9, "h": 0.66, "ia_amplitude": 0.7}
TRUTH |= {"lens0_bias": 1.9, "lens0_dz": 0.002, "source0_m": 0.01}


def toy_table(grid, cosmology):
    omega_m, a_s, _, h, n_s, _ = cosmology
    z = np.r_[0, grid.z]
    expansion = np.sqrt(omega_m * (1 + z) ** 3 + 1 - omega_m)
    distance = 2997.92458 * cumulative_trapezoid(1 / expansion, z)
    growth, k = (1 + grid.z) ** -(omega_m**0.3), grid.ell / distance[:, None]
    amplitude = a_s / 2e-9 * (h / 0.7) ** 3
    shape = (k / 0.02) ** n_s / (1 + (k / (0.1 * omega_m * h)) ** 1.3) ** 2
    power = 1e5 * amplitude * shape * growth[:, None] ** 2
    sigma8 = 0.8 * np.sqrt(amplitude) * (omega_m / 0.3) ** 0.8
    return np.log(np.concatenate([[sigma8], distance, expansion[1:], growth, power.ravel()]))


def three_parameters(folder):
    fixed = re.sub(r"(h|amplitude|dz|m) = \{.*", lambda x: f"{x[1]} = FIXED", PRIORS[50:])
    for value in (0.66, 0.7, 0.002, 0.01):
        fixed = fixed.replace("FIXED", str(value), 1)
    (folder / "priors.toml").write_text(PRIORS[:50] + fixed)


def use_toy_universe(monkeypatch):
    monkeypatch.setattr("wtheta.impact.matter._table", toy_table)
    monkeypatch.setattr("wtheta.impact.matter._ELL_STEPS", {2: 0.6, 20_000: 0})


def likelihood_of(path, priors):
    joint = read_joint_vector(path)
    return Likelihood(joint, read_priors(priors), grid_for([joint]))


def toy_survey(folder, noise=0.0):
    """The model at `TRUTH`, with correlated errors of about 10%. Also writes priors.toml."""
    (folder / "priors.toml").write_text(PRIORS)
    survey = make_survey(lens_z=[0.4])
    likelihood = likelihood_of(survey.save(folder / "layout.sacc"), folder / "priors.toml")
    point = np.array([[TRUTH[name] for name in likelihood.parameters.names]])
    model = likelihood.model(point, likelihood.exact_tables(point))[0]
    # The file's random values identify its rows.
    model = model[[list(likelihood.joint.vector.w).index(value) for value in survey.values]]
    covariance = 0.01 * np.outer(model, model) * survey.covariance
    errors = np.linalg.cholesky(covariance) @ np.random.default_rng(1).normal(size=model.size)
    return replace(survey, values=model + noise * errors, covariance=covariance)
