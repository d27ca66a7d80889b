"""The default against least squares on the redMaGiC example: imperfect maps, and the ridge prior.

    python benchmarks/weights_imperfect.py STUDY MOCKS BIN [BIN ...]

STUDY is clean, noisy, tracing, ridge or ols. The galaxies are counts at nside 512, so w(theta) is
compared from 20 arcmin, where the weights matter most. The first map is the one that is spoiled.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from wtheta import set_threads
from wtheta.debias.closed_form import Debiaser
from wtheta.mocks import GalaxySampler
from wtheta.mocks.synthetic import property_maps
from wtheta.pipeline import read_config
from wtheta.pipeline.simulation import read_recipe
from wtheta.sphere.pixels import parents
from wtheta.survey import AngularBins, CountMap
from wtheta.weights import choose_nside, fit_prepared, prepare_maps
from wtheta.weights.density import coverage_mean

NSIDE, BINS = 512, AngularBins.parse("log:20arcmin:250arcmin:11")
CONFIG = read_config(Path(__file__).parents[1] / "examples/des-y1-redmagic.toml")
OLS, AUTO = {"method": "ols"}, {"method": "auto"}
FITS = {
    "clean": {"ols": OLS, "auto": AUTO},
    "noisy": {"ols": OLS, "auto": AUTO},
    "tracing": {"ols": OLS, "auto": AUTO},
    "ridge": {"ols": OLS, "ridge": AUTO | {"ridge": True}},
    "ols": {"ols": OLS},
}


class Survey:
    def __init__(self, index, rms=None):
        recipe = read_recipe(CONFIG)
        self.mask, tracer = recipe.footprint.at_nside(NSIDE), recipe.tracers[index]
        options = recipe.options | {"nside": NSIDE}
        smaller = {"tracers": [tracer], "footprint": self.mask, "bins": BINS, "options": options}
        self.theory = recipe.cosmology, [tracer]
        self.fields = replace(recipe, **smaller).build().fields
        self.maps, self.density = property_maps(recipe.footprint, 18), tracer.density_per_sr
        values = np.array([each.values for each in self.maps], float)
        self.values = values - np.average(values, 1, self.mask.fraction)[:, None]
        self.slope = np.array(CONFIG.mocks.slopes)
        self.slope *= rms / (self.slope @ self.values).std() if rms else 1
        self.sampler = GalaxySampler(self.mask, NSIDE)

    def counts(self, field, rng):
        mean = self.density * field * (1 + self.slope @ self.values)
        return CountMap(NSIDE, self.mask.pixels, self.sampler.counts(mean, rng))

    def spoiled(self, study, field, nside, rng):
        if study == "noisy":  # White on the fit's own pixels, so that none averages away.
            cell = np.unique(parents(self.mask.pixels, NSIDE, nside), return_inverse=True)[1]
            extra = 0.1**0.5 * rng.normal(size=cell.max() + 1)[cell]
        else:
            extra = 0.1 / np.sqrt(1 - 0.1**2) * (field - field.mean()) / field.std()
        return [replace(self.maps[0], values=self.values[0] + extra), *self.maps[1:]]


def measure(debiaser, counts, systematics):
    weighted = replace(counts, values=counts.values / np.maximum(1 + systematics, 0.2))
    alm = debiaser.galaxies([weighted])[1]
    return weighted, debiaser.basis.fine.correlator.between(alm, alm).ravel()


def run(study, mocks, index):
    survey, prepared = Survey(index, 0.02 if study == "ridge" else None), None
    truths, found = [], {name: [] for name in FITS[study]}
    for number in range(mocks):
        rng, field = np.random.default_rng([index, number]), survey.fields.draw(index, number)[0]
        counts, is_spoiled = survey.counts(field, rng), study in ("noisy", "tracing")
        if is_spoiled or prepared is None:
            nside = choose_nside(counts, survey.mask)
            maps = survey.spoiled(study, field, nside, rng) if is_spoiled else survey.maps
            prepared = prepare_maps(survey.mask, maps, nside=nside, drop_wild=False)
            debiaser = Debiaser(
                prepared.stack,
                prepared.usable,
                survey.mask,
                BINS,
                fit_nside=nside,
                cross=False,
                theory=survey.theory,
            )
        true = survey.slope @ survey.values
        truths.append(measure(debiaser, counts, true)[1])
        for name, options in FITS[study].items():
            fit = fit_prepared(counts, prepared, min_overlap=0, **options)
            fitted = fit.systematics.values
            weighted, w = measure(debiaser, counts, fitted)
            offset = (
                w
                - debiaser.correction([fit], [weighted], statistical=False).over_correction(w)
                - truths[-1]
            )
            squared = np.average((fitted - true) ** 2, weights=survey.mask.fraction)
            is_ols = fit.choice.estimator == "ols"
            # The first slope that this fit would give with no clustering and no shot noise.
            sums = fit.choice.fit.fields @ coverage_mean(survey.mask, true, nside).values
            slope = prepared.to_slopes[0] @ fit.posterior.gain @ sums / survey.slope[0]
            found[name].append([squared, slope, is_ols, *offset])
    report(study, index, {name: np.array(rows) for name, rows in found.items()}, truths)


def report(study, index, found, truths):
    sigma, ols = np.std(truths, axis=0, ddof=1), found["ols"]
    print(f"{study}, bin {index}, {len(ols)} mocks; map error of ols {ols[:, 0].mean() ** 0.5:.4f}")
    for name, rows in found.items():
        offsets = rows[:, 3:] / sigma
        worst, error = np.abs(offsets.mean(0)).argmax(), offsets.std(0, ddof=1) / len(rows) ** 0.5
        print(
            f"  {name:5}  map error / ols {np.sqrt(rows[:, 0].mean() / ols[:, 0].mean()):.3f}"
            f"  first slope kept {rows[:, 1].mean():.3f} (scatter {rows[:, 1].std():.3f})"
            f"  chose ols {rows[:, 2].mean():.0%}"
            f"  worst de-biased offset {offsets.mean(0)[worst]:+.3f} +- {error[worst]:.3f}",
            f" at {60 * BINS.midpoints_deg[worst]:.0f} arcmin",
            flush=True,
        )


if __name__ == "__main__":
    set_threads(1)
    for index in sys.argv[3:]:
        run(sys.argv[1], int(sys.argv[2]), int(index))
