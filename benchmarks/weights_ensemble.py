"""The ensembles of docs/weights.md: are the errors honest, and is the default safe?

python benchmarks/weights_ensemble.py errors COEFFICIENTS_PER_SURVEY
python benchmarks/weights_ensemble.py imperfect MOCKS
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from weights_simulation import Survey, chi2_per_coefficient, pixel_correlation, standardised

from wtheta.weights import METHODS, fit_prepared, prepare_maps

# Each survey is drawn at twice the fit's resolution.
SURVEYS = {
    "redMaGiC z=0.2": Survey(256, 1400, 48, 4e-5, 18),
    "redMaGiC z=0.5": Survey(256, 1400, 182, 1e-5, 18, seed=1),
    "redMaGiC z=0.8": Survey(256, 1400, 32, 5e-6, 18, seed=2),
    "dense, smooth maps": Survey(128, 4000, 3000, 3e-6, 4, map_index=-3.5, seed=3),
    "the same, power to l = 4": Survey(128, 4000, 3000, 3e-6, 4, -3.5, seed=3, turnover_ell=4),
    "wide, rough maps": Survey(64, 20000, 2, 1e-4, 4, map_index=-1.5, seed=4),
    "300 pixels": Survey(128, 200, 200, 2e-5, 3, seed=5),
}
EDGES_DEG = np.array([0.2, 0.4, 0.8, 1.6, 3.2])


def errors(coefficients):
    """Mean chi2 per coefficient, and the rms error of the fitted map against least squares."""
    for name, survey in SURVEYS.items():
        mocks = coefficients // survey.n_maps
        prepared = prepare_maps(survey.footprint, survey.maps(), nside=survey.nside // 2)
        truth, gram = survey.slopes(), np.cov(survey.values)
        chi2, squares, chosen = Counter(), Counter(), Counter()
        for index in range(mocks):
            counts = survey.counts(np.random.default_rng([10, index]), truth)
            for method in METHODS:
                fit = fit_prepared(counts, prepared, method=method)
                chi2[method] += chi2_per_coefficient(fit.slope, fit.slope_covariance, truth) / mocks
                squares[method] += (fit.slope - truth) @ gram @ (fit.slope - truth)
                chosen[fit.choice.estimator] += method == "auto"
        print(f"{name}: +- {np.sqrt(2 / survey.n_maps / mocks):.3f}; auto chose {dict(+chosen)}")
        for method in METHODS:
            ratio = np.sqrt(squares[method] / squares["ols"])
            print(f"  {method:4}  chi2 {chi2[method]:.3f}  map error {ratio:.2f}", flush=True)


def imperfect(mocks):
    """Spoil the first map: its slope against the clean map's, and the worst bias of w in sigma."""
    survey = SURVEYS["redMaGiC z=0.2"]
    truth = survey.slopes(0.03)
    truth[0] = 0.04
    cases = [("clean", 0, 0), ("10% noise", 0.1, 0), ("r = 0.03", 0, 0.03), ("r = 0.1", 0, 0.1)]
    for name, noise, r in cases:
        slopes, fields, chosen = [], [], Counter()
        for index in range(mocks):
            rng = np.random.default_rng([11, index])
            overdensity = survey.overdensity(rng)
            counts = survey.counts(rng, truth, overdensity)
            values = survey.values.copy()
            # The noise is white on the fit's pixels, so degrading does not average it away.
            parent = np.unique(survey.footprint.pixels // 4, return_inverse=True)[1]
            values[0] += noise**0.5 * rng.normal(size=parent.max() + 1)[parent]
            values[0] += r / np.sqrt(1 - r**2) * standardised(overdensity)
            prepared = prepare_maps(survey.footprint, survey.maps(values), nside=survey.nside // 2)
            fits = [fit_prepared(counts, prepared, method=method) for method in METHODS]
            chosen[fits[0].choice.estimator] += 1
            slopes.append([fit.slope[0] / truth[0] for fit in fits])
            for systematics in [truth @ survey.values, *(fit.systematics.values for fit in fits)]:
                density = counts.values / survey.expected / (1 + systematics)
                fields.append(density / np.average(density, weights=survey.expected) - 1)
        w = pixel_correlation(survey.footprint, fields, EDGES_DEG).reshape(mocks, 4, -1)
        bias = np.abs((w[:, 1:] - w[:, :1]).mean(0) / w[:, 0].std(0, ddof=1)).max(1)
        print(f"{name}: auto chose {dict(chosen)}")
        if name == "clean":
            clean = np.mean(slopes, 0)
        for method, slope, worst in zip(METHODS, 1 + np.mean(slopes, 0) - clean, bias, strict=True):
            print(f"  {method:4}  slope {slope:.2f}  bias of w {worst:.2f}", flush=True)


if __name__ == "__main__":
    study, size = sys.argv[1:]
    {"errors": errors, "imperfect": imperfect}[study](int(size))
