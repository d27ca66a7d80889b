"""Are the slopes' errors honest on other masks, densities and maps? The mocks are healpy's.

python benchmarks/weights_errors.py COEFFICIENTS_PER_SURVEY
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from weights_simulation import Survey, chi2_per_coefficient

from wtheta.weights import fit_prepared, prepare_maps

# Each survey is drawn at twice the fit's resolution.
SURVEYS = {
    "18 maps, partial pixels": Survey(256, 1400, 48, 4e-5, 18),
    "dense, smooth maps": Survey(128, 4000, 3000, 3e-6, 4, map_index=-3.5, seed=3),
    "the same, power to l = 4": Survey(128, 4000, 3000, 3e-6, 4, -3.5, seed=3, turnover_ell=4),
    "wide, rough maps": Survey(64, 20000, 2, 1e-4, 4, map_index=-1.5, seed=4),
    "300 pixels": Survey(128, 200, 200, 2e-5, 3, seed=5),
}
METHODS = ("auto", "ols")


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


if __name__ == "__main__":
    errors(int(sys.argv[1]))
