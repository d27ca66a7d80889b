"""CPU seconds of the theory, the Gaussian covariance and the BAO fit, on one thread."""

import time
from dataclasses import replace

import numpy as np

from wtheta.bao import fit_bao
from wtheta.covariance import gaussian_covariance
from wtheta.survey import AngularBins, DataVector, RedshiftDistribution, Tracer
from wtheta.theory import PLANCK, angular_correlation, angular_spectra, linear_theory
from wtheta.theory.spectra import forget_spectra
from wtheta.threads import set_threads


def timed(label, function, *arguments, **options):
    forget_spectra()
    start = time.process_time()
    result = function(*arguments, **options)
    print(f"  {label:<22}{time.process_time() - start:6.2f}")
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
    timed("halofit C_l to 3000", angular_spectra, PLANCK, tracers, 3000, nonlinear=True)
    term = timed("Gaussian covariance", gaussian_covariance, vector, PLANCK)
    timed("fit, with templates", fit_bao, vector.with_covariance("gaussian", term), PLANCK)


if __name__ == "__main__":
    set_threads(1)
    timed("CAMB", linear_theory, PLANCK)
    survey(photometric, 6, "lin:0.2deg:5deg:24")
    survey(top_hat, 6, "lin:0.2deg:5deg:24")
    survey(photometric, 12, "log:0.1deg:6deg:40")
