"""The error on alpha that a survey can expect, and how its binning matters (Chan et al., 5).

The data are the template itself and the covariance is Eqs. 9-12, so chi2 is zero at alpha = 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from wtheta.arrays import Floats
from wtheta.bao.batch import fit_samples
from wtheta.bao.estimators import alpha_grid
from wtheta.bao.fitter import Fitter
from wtheta.bao.selection import choose_rows, mean_redshifts, peaks_deg, suitable_range_deg
from wtheta.bao.settings import FitSettings
from wtheta.covariance import gaussian_covariance
from wtheta.errors import InputError
from wtheta.progress import task
from wtheta.survey import AngularBins, DataVector, Tracer
from wtheta.survey.datavector import empty_vector
from wtheta.theory import Cosmology, linear_theory
from wtheta.theory.spectra import biases
from wtheta.threads import serial_blas

if TYPE_CHECKING:
    from wtheta.bao.photoz import PhotoZSample

WIDTH, Z_BINS = "angular bin width", "photo-z bins"
CROSS, BROADBAND = "cross-correlations", "broadband terms"

# Over 0.5-5 deg, these are widths of 0.15 deg, and of 0.05 to 0.41 deg.
_USUAL_ANGULAR_BINS, _ANGULAR_BINS = 30, (90, 45, 30, 18, 15, 11)
_PHOTO_Z_BINS, _BROADBAND_TERMS = (1, 2, 4, 5, 6, 8), (1, 2, 3, 4)
# The cost of all cross-correlations grows as the fourth power of the number of bins.
_MOST_CROSSED = 6


@dataclass(frozen=True, eq=False)
class Expectation:
    """Of one design. `note` says why it cannot be fitted, and then the numbers are NaN.

    sigma: by Delta chi2 = 1, and NaN if that interval does not close.
    sigma_fisher: from the curvature at alpha = 1.
    chi2: at `Forecast.alphas`.
    """

    scan: str
    value: str
    sigma: float = np.nan
    sigma_fisher: float = np.nan
    significance: float = np.nan
    z_eff: float = np.nan
    points: int = 0
    note: str = ""
    chi2: Floats | None = None

    def row(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "chi2"}


@dataclass(frozen=True, eq=False)
class Forecast:
    """`survey` is the design that was given, and each of `scans` differs from it in one way."""

    survey: Expectation
    scans: Sequence[Expectation]
    alphas: Floats
    dm_over_rd: float
    layout: DataVector
    settings: FitSettings

    def as_dict(self) -> dict[str, object]:
        keys = ("sigma", "sigma_fisher", "significance", "z_eff", "points")
        return {key: getattr(self.survey, key) for key in keys} | {
            "dm_over_rd": self.dm_over_rd,
            "dm_over_rd_sigma": self.dm_over_rd * self.survey.sigma,
            "area_deg2": self.layout.area_deg2,
            "theta_range_deg": self.settings.theta_range_deg,
            "z_mean": mean_redshifts(self.layout),
            "scans": [each.row() for each in self.scans],
        }


@dataclass(frozen=True, eq=False)
class _Design:
    tracers: Sequence[Tracer]
    bins: AngularBins
    area_deg2: float
    settings: FitSettings

    def layout(self) -> DataVector:
        """The rows, with w = 0. The fit takes its cross-correlations from these."""
        return replace(empty_vector(self.tracers, self.bins, True), area_deg2=self.area_deg2)

    def fitted_with(self, **options: Any) -> _Design:
        return replace(self, settings=replace(self.settings, **options))


@serial_blas()
def forecast_bao(
    sample: PhotoZSample | Sequence[Tracer],
    cosmology: Cosmology,
    area_deg2: float,
    *,
    bins: AngularBins | None = None,
    scans: bool = True,
    **options: Any,
) -> Forecast:
    """Forecast a sample, or tracers that each have their n(z), density and bias.

    `options` are those of `fit_bao`, but `cross` defaults to "none" and the range of angles to one
    that suits the redshifts. `bins` default to 30 across it. Only a sample has a scan of its bins.
    """
    tracers = sample if isinstance(sample, Sequence) else sample.tracers()
    usual = AngularBins(np.array(FitSettings.theta_range_deg))
    design = _Design(tracers, usual, area_deg2, FitSettings(**{"cross": "none", **options}))
    if "theta_range_deg" not in options:
        peaks = peaks_deg(design.layout(), cosmology)
        design = design.fitted_with(theta_range_deg=suitable_range_deg(peaks))
    if not design.settings.alpha_range[0] < 1 < design.settings.alpha_range[1]:
        raise InputError(
            "A forecast is for alpha = 1. Give a search that holds it (--alpha-range)."
        )
    design = replace(design, bins=bins or _even_bins(design, _USUAL_ANGULAR_BINS))
    alphas = alpha_grid(design.settings.alpha_range, 0.002)
    survey = _expect("survey", "as given", design, cosmology, alphas)
    others, results = list(_scans(design, sample)) if scans else [], []
    with task("Forecasting", len(others)) as advance:
        for scan, value, other in others:
            try:
                results.append(_expect(scan, value, other, cosmology, alphas))
            except InputError as error:
                results.append(Expectation(scan, value, note=str(error).split(". ")[0]))
            advance(1)
    distance = linear_theory(cosmology).dm_over_rd(survey.z_eff)
    return Forecast(survey, results, alphas, distance, design.layout(), design.settings)


def _scans(
    design: _Design, sample: PhotoZSample | Sequence[Tracer]
) -> Iterator[tuple[str, str, _Design]]:
    for bins in (_even_bins(design, count) for count in _ANGULAR_BINS):
        yield WIDTH, f"{np.diff(bins.edges_deg)[0]:.2g} deg", replace(design, bins=bins)
    count = len(design.tracers)
    if not isinstance(sample, Sequence):
        every = design.fitted_with(tomo_bins=None, z_eff=None)
        for number in sorted({*_PHOTO_Z_BINS, count}):
            if every.settings.cross != "all" or number <= _MOST_CROSSED:
                yield Z_BINS, str(number), replace(every, tracers=sample.tracers(number))
    if count > 1:
        for cross in ("none", "adjacent", "all")[: 2 + (2 < count <= _MOST_CROSSED)]:
            yield CROSS, cross, design.fitted_with(cross=cross)
    for terms in _BROADBAND_TERMS:
        yield BROADBAND, str(terms), design.fitted_with(broadband_terms=terms)


def _even_bins(design: _Design, count: int) -> AngularBins:
    return AngularBins(np.linspace(*design.settings.theta_range_deg, count + 1))


def _expect(
    scan: str, value: str, design: _Design, cosmology: Cosmology, alphas: Floats
) -> Expectation:
    layout, settings = design.layout(), replace(design.settings, estimator="mle")
    chosen = choose_rows(layout, cosmology, settings)
    vector, settings = chosen.used_alone(settings)
    term = gaussian_covariance(vector, cosmology, form="fsky", damping=settings.damping)
    fitter = Fitter.build(vector.with_covariance("gaussian", term), cosmology, settings)
    bias = biases(vector.tracers)
    w = fitter.templates.w(bias)
    batch = fit_samples(fitter, w)
    return Expectation(
        scan,
        value,
        sigma=float(batch.sigma[0]),
        sigma_fisher=float(fitter.information(bias, 1.0).sum() ** -0.5),
        significance=float(batch.significance[0]),
        z_eff=settings.z_eff or fitter.weighted(mean_redshifts(vector), bias),
        points=int(fitter.inside.sum()),
        chi2=fitter.chi2(w[None], bias[None], alphas)[0],
    )
