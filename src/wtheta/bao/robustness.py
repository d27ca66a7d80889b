"""How the alpha of one data vector responds to the choices of the analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wtheta.bao.batch import BaoBatch, fit_samples
from wtheta.bao.fit import fit_source
from wtheta.bao.fitter import Fitter
from wtheta.bao.result import BaoFit
from wtheta.bao.selection import mean_redshifts, span_deg
from wtheta.bao.settings import FitSettings
from wtheta.bao.variants import (
    Variant,
    cosmology_variant,
    other_preset,
    shift_variant,
    stretch_variant,
    vary,
)
from wtheta.errors import InputError
from wtheta.progress import task
from wtheta.survey import DataVector
from wtheta.theory import Cosmology
from wtheta.theory.damping import MAX_DAMPING_MPC_H, transverse_damping_mpc_h
from wtheta.threads import serial_blas

Row = dict[str, Any]
_NUMBERS = ("alpha", "sigma", "ratio", "predicted", "shift", "chi2", "p_value", "significance")


@dataclass(frozen=True, eq=False)
class Robustness:
    """A fit, and a row for it and each of its variants. A missing number is NaN.

    ratio: alpha over that of the first row. predicted: the ratio that another template should give.
    shift: ratio / predicted - 1. These are all relative, so that together they do not give alpha,
    whose own column a blind table lacks. note: why a variant was not fitted, or is weak.
    """

    fit: BaoFit
    rows: Sequence[Row]


@serial_blas()
def check_robustness(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    variants: Sequence[Variant] = (),
    standard: bool = True,
    **options: Any,
) -> Robustness:
    """Fit as `fit_bao` does, then again for each of the `standard` variants and of `variants`.

    A standard variant that the data cannot serve gets a note. The rows use no chains.
    """
    fitter = Fitter.build(vector, cosmology, FitSettings(**options))
    fit = fit_source(fitter)
    given = {variant: vary(fitter, fit.biases, variant) for variant in variants}
    every = [Variant("fiducial", "fiducial"), *(standard_variants(fitter) if standard else ())]
    rows = []
    with task("Fitting the variants", len(every) + len(given)) as advance:
        for variant in (*every, *given):
            row: Row = {"group": variant.group, "name": variant.name, "detected": False}
            row |= dict.fromkeys(_NUMBERS, np.nan) | {"dof": 0, "z_pivot": np.nan, "note": ""}
            try:
                other, predicted = given.get(variant) or vary(fitter, fit.biases, variant)
                row |= _numbers(other, fit_samples(other, vector.w)) | {"predicted": predicted}
            except InputError as error:
                if variant in given:
                    raise
                row["note"] = str(error).split(". ")[0]
            rows.append(row)
            advance(1)
    fiducial = rows[0]["alpha"]
    for row in rows:
        row["ratio"] = row["alpha"] / fiducial
        row["shift"] = row["ratio"] / row["predicted"] - 1
        if fit.blind:
            del row["alpha"]
    return Robustness(fit, rows)


def _numbers(fitter: Fitter, batch: BaoBatch) -> Row:
    keys = ("detected", "alpha", "sigma", "chi2", "p_value", "significance")
    return {key: getattr(batch, key)[0].item() for key in keys} | {
        "dof": batch.dof,
        "note": "fits as well without BAO" * bool(batch.detected[0] and not batch.significance[0]),
        "z_pivot": fitter.weighted(mean_redshifts(fitter.vector), batch.biases[0]),
    }


def standard_variants(fitter: Fitter) -> Iterator[Variant]:
    yield from _bins(fitter)
    yield from _scale_cuts(fitter)
    yield from _models(fitter)
    yield cosmology_variant(other_preset(fitter.cosmology))
    yield from (shift_variant(fitter.source, share) for share in (-0.01, 0.01))
    yield from map(stretch_variant, (0.8, 1.2))


def _bins(fitter: Fitter) -> Iterator[Variant]:
    bins = fitter.selection.bins
    for index in bins if len(bins) > 1 else ():
        yield Variant("one bin", f"bin {index} alone", {"tomo_bins": [index]})
    for index in bins if len(bins) > 2 else ():
        others = [each for each in bins if each != index]
        yield Variant("all bins but one", f"without bin {index}", {"tomo_bins": others})
    if np.diff(fitter.vector.pairs).any():
        yield Variant("cross-correlations", "auto-correlations only", {"cross": "none"})


def _scale_cuts(fitter: Fitter) -> Iterator[Variant]:
    """Each end moves in by a ninth and two ninths of the range: 0.5 and 1 deg of 0.5-5 deg."""
    vector, (low, high) = fitter.selection.vector, fitter.settings.theta_range_deg
    first, last = np.clip(span_deg(vector, np.ones(len(vector), bool)), low, high)
    steps = (last - first) / 9 * np.array([1, 2])
    for start in (float(f"{each:.2g}") for each in first + steps):
        yield Variant("scale cuts", f"theta > {start:g} deg", {"theta_range_deg": (start, high)})
    for end in (float(f"{each:.2g}") for each in last - steps):
        yield Variant("scale cuts", f"theta < {end:g} deg", {"theta_range_deg": (low, end)})


def _models(fitter: Fitter) -> Iterator[Variant]:
    settings = fitter.settings
    for terms in sorted({1, 2, 3, 4, settings.broadband_terms + 1} - {settings.broadband_terms}):
        yield Variant("broadband", f"broadband terms: {terms}", {"broadband_terms": terms})
    usual = settings.damping
    if usual == "auto":
        usual = float(
            transverse_damping_mpc_h(fitter.cosmology, mean_redshifts(fitter.vector)).mean()
        )
    else:
        yield Variant("damping", "computed damping", {"damping": "auto"})
    for scale in (round(min(factor * usual, MAX_DAMPING_MPC_H), 1) for factor in (0.5, 1.5)):
        if scale != usual:
            yield Variant("damping", f"damping {scale:g} Mpc/h", {"damping": scale})
    prior = None if settings.amplitude_prior else FitSettings.amplitude_prior
    yield Variant("amplitudes", f"amplitude prior: {prior or 'none'}", {"amplitude_prior": prior})
    for estimator in ("mle", "profile", "marginal"):
        if estimator != settings.batch_estimator:
            yield Variant("estimator", f"estimator: {estimator}", {"estimator": estimator})
