"""CPU seconds of templates and BAO fits on one thread, beside a plain scipy.optimize fit.

WTHETA_TEST_DATA=folder python benchmarks/bao_speed.py

The folder holds des-y6-bao. Without it, the whole commands are left out.
"""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import describe_machine, time_wtheta
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq, least_squares

from wtheta.bao import fit_bao, fit_bao_batch
from wtheta.covariance import gaussian_covariance
from wtheta.survey import AngularBins, DataVector, RedshiftDistribution, Tracer
from wtheta.theory import PLANCK, angular_correlation, build_templates, linear_theory
from wtheta.theory.spectra import forget_spectra
from wtheta.threads import set_threads

BATCH, BASELINE = 1800, 10


def timed(label, function, *arguments, **options):
    forget_spectra()
    start = time.process_time()
    result = function(*arguments, **options)
    print(f"  {label:<46}{time.process_time() - start:7.2f}")
    return result


def photometric(mean):
    z = np.arange(0.005, 2, 0.01)
    return RedshiftDistribution(z, np.exp(-0.5 * ((z - mean) / 0.05) ** 2))


def top_hat(mean):
    return RedshiftDistribution([mean - 0.05, mean + 0.05], [1, 1])


def survey(shape, count, bins):
    print(f"{count} {shape.__name__} bins, {bins}")
    means = np.linspace(0.65, 1.15, count)
    tracers = [Tracer(str(i), shape(z), 2e6, 1.8) for i, z in enumerate(means)]
    bins, pairs = AngularBins.parse(bins), [(i, i) for i in range(count)]
    zeros = np.zeros((count, len(bins)))
    vector = DataVector.from_blocks(tracers, pairs, bins, zeros, area_deg2=5000)
    vector = replace(vector, w=timed("templates", angular_correlation, vector, PLANCK))
    vector = vector.with_covariance("gaussian", gaussian_covariance(vector, PLANCK))
    timed("one fit, with templates and significance", fit_bao, vector, PLANCK)
    return vector


def plain_fit(fit, template, w):
    """alpha and its error by least_squares, from ready templates and biases. One start, no grid."""
    vector, count = fit.vector, len(fit.biases)
    whitener, own = np.linalg.inv(np.linalg.cholesky(vector.covariance)), vector.pairs[:, 0]

    def residuals(alpha, x):
        b, a0, a1, a2 = x.reshape(4, count)[:, own]
        model = b * template(alpha) + 1e-3 * (a0 + a1 / vector.theta_deg + a2 / vector.theta_deg**2)
        return np.append(whitener @ (w - model), (x[:count] - 1) / 0.4)

    start, lowest = np.repeat([1.0, 0, 0, 0], count), np.repeat([0, *[-np.inf] * 3], count)
    best = least_squares(
        lambda x: residuals(x[0], x[1:]), [1, *start], bounds=([0.8, *lowest], np.inf)
    )

    def excess(alpha):
        fixed = least_squares(lambda x: residuals(alpha, x), best.x[1:], bounds=(lowest, np.inf))
        return 2 * (fixed.cost - best.cost) - 1

    low, high = (brentq(excess, best.x[0], end, xtol=1e-5) for end in (0.8, 1.2))
    return best.x[0], (high - low) / 2


def batches(vector):
    noise = np.random.default_rng(0).standard_normal((BATCH, len(vector)))
    samples = vector.w + noise @ np.linalg.cholesky(vector.covariance).T
    timed("one chain", fit_bao, vector, PLANCK, estimator="mcmc")
    timed(f"{BATCH} marginalised", fit_bao_batch, vector, samples, PLANCK, estimator="marginal")
    batch = timed(f"{BATCH} by maximum likelihood", fit_bao_batch, vector, samples, PLANCK)
    fit, alphas = fit_bao(vector, PLANCK), np.linspace(0.8, 1.2, 101)
    templates = build_templates(fit.vector, PLANCK, alpha_range=(0.8, 1.2))
    chosen = np.flatnonzero(batch.detected)[:BASELINE]
    splines = [CubicSpline(alphas, templates.w(batch.biases[each], alphas)) for each in chosen]
    start = time.process_time()
    plain = [
        plain_fit(fit, *each) for each in zip(splines, samples[chosen][:, fit.rows], strict=True)
    ]
    seconds = (time.process_time() - start) * BATCH / BASELINE
    print(f"  {f'{BATCH} by scipy.optimize, from {BASELINE} of them':<46}{seconds:7.2f}")
    worst = np.abs(np.transpose(plain) - [batch.alpha[chosen], batch.sigma[chosen]]).max(axis=1)
    print(f"  which differ by up to {worst[0]:.0e} in alpha and {worst[1]:.0e} in its error")


def commands(folder):
    print("wtheta bao on DES Y6, in a new process, with CAMB")
    command = ["bao", *sorted((folder / "wtheta").iterdir()), "--theta-unit", "rad"]
    command += ["--nz", *folder.glob("nz/nz_DNF*"), "--cov", *folder.glob("cov/*planck.txt")]
    for options in ([], ["--estimator", "mcmc"], ["--robustness"]):
        timing = time_wtheta(*command, "--cosmology", "planck", *options)
        print(f"  {' '.join(options) or 'defaults':<46}{timing.cpu:7.2f}")


if __name__ == "__main__":
    set_threads(1)
    os.environ["WTHETA_CACHE"] = "off"
    print(describe_machine())
    timed("CAMB", linear_theory, PLANCK)
    batches(survey(photometric, 6, "lin:0.2deg:5deg:24"))
    survey(top_hat, 6, "lin:0.2deg:5deg:24")
    survey(photometric, 12, "log:0.1deg:6deg:40")
    if data := os.environ.get("WTHETA_TEST_DATA"):
        commands(Path(data) / "des-y6-bao")
