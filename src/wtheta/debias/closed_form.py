"""The correction to w(theta) from the fits alone, with no mocks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from wtheta.arrays import Bools, Complexes, Floats
from wtheta.debias.basis import MapBasis
from wtheta.debias.correction import Correction
from wtheta.debias.correlator import Correlator
from wtheta.debias.overcorrection import over_correction
from wtheta.debias.response import Response
from wtheta.debias.subtraction import from_catalogs, from_counts
from wtheta.errors import InputError
from wtheta.sphere.pixels import MAX_NSIDE, nside_at_least, pixel_area_sr
from wtheta.survey import AngularBins, Catalog, CountMap, Footprint, Tracer
from wtheta.survey.datavector import tracer_pairs
from wtheta.theory import Cosmology, angular_spectra
from wtheta.weights import WeightsFit
from wtheta.weights.stack import MapStack

# The weights' errors lie on the scales of the fit and above.
_ERRORS_NSIDE = 512
# Contamination reaches to any scale, so what is subtracted must resolve the narrowest bin.
_CELLS_PER_STEP, _MOST_SUBTRACTION_NSIDE, _MOST_CELLS = 4, 2048, 3e7
# The bias only sets the small share of redshift distortions in a spectrum's shape.
_USUAL_BIAS = 1.6

Theory = tuple[Cosmology, Sequence[Tracer]]


class Debiaser:
    """What the corrections of any samples on these maps, this mask and these bins share.

    `mask` is the `kept` pixels of the stack. `fit_nside` is that of the finest fit, and
    `counts_nside` that of the count maps, if the galaxies are given so. `theory` is a cosmology
    and the tracers with their n(z).
    """

    def __init__(
        self,
        stack: MapStack,
        kept: Bools,
        mask: Footprint,
        bins: AngularBins,
        *,
        fit_nside: int,
        cross: bool,
        counts_nside: int = MAX_NSIDE,
        theory: Theory | None = None,
    ) -> None:
        self._spectra = None if theory is None else _auto_spectra(*theory, 3 * fit_nside)
        self.kept, self.mask, self._bins, self._cross = kept, mask, bins, cross
        finest = min(mask.nside, counts_nside)
        self.basis = MapBasis(stack, kept, bins, min(finest, max(_ERRORS_NSIDE, fit_nside)))

    @cached_property
    def _fine(self) -> Correlator:
        edges, area = self._bins.edges_rad, self.mask.area_sr
        step = min(np.diff(edges).min(), edges[edges > 0].min())
        roomy = np.sqrt(_MOST_CELLS * pixel_area_sr(1) / area) / 2
        nside = nside_at_least(min(_CELLS_PER_STEP / step, roomy, _MOST_SUBTRACTION_NSIDE))
        return Correlator(self.mask.at_nside(nside), self._bins, 2 * nside)

    def correction(
        self,
        fits: Sequence[WeightsFit],
        weighted: Sequence[Catalog | CountMap],
        *,
        statistical: bool = True,
    ) -> Correction:
        """For each bin's fit, and its galaxies with their weights. C_stat may be left at zero."""
        fields, galaxies = self.galaxies(weighted)
        bias = over_correction(
            self.basis, fits, galaxies, tracer_pairs(len(fits), self._cross), self._spectra
        )
        subtracted = np.zeros_like(bias)
        covariance: Floats = np.zeros((bias.size, bias.size))
        if any(fit.options.subtract for fit in fits):
            subtracted = self.subtraction(weighted, [fit.parts() for fit in fits])
        if statistical:
            covariance = self.response(fits, fields, galaxies).covariance
        return Correction(subtracted, bias, covariance)

    def galaxies(self, weighted: Sequence[Catalog | CountMap]) -> tuple[Floats, Complexes]:
        """Their overdensities on the basis' fine grid, and the harmonics of those."""
        correlator = self.basis.fine.correlator
        fields = correlator.overdensities(weighted, self.mask)
        return fields, correlator.harmonics(fields)

    def response(self, fits: Sequence[WeightsFit], fields: Floats, galaxies: Complexes) -> Response:
        basis = self.basis
        with_galaxies = [
            basis.fine.correlator.between(basis.changes(fit, field), galaxies)
            for fit, field in zip(fits, fields, strict=True)
        ]
        covariances = np.array([basis.covariance(fit) for fit in fits])
        pairs = tracer_pairs(len(fits), self._cross)
        return Response(pairs, np.array(with_galaxies), basis.correlations, covariances)

    def subtraction(
        self, weighted: Sequence[Catalog | CountMap], parts: Sequence[tuple[Floats, Floats | float]]
    ) -> Floats:
        """For each bin's multiplicative and additive systematics on the stack's pixels."""
        added = [np.broadcast_to(u, m.shape)[self.kept] / (1 + m[self.kept]) for m, u in parts]
        pairs = tracer_pairs(len(weighted), self._cross)
        if counts := [each for each in weighted if isinstance(each, CountMap)]:
            return from_counts(self._bins, self.mask, counts, added, pairs)
        return from_catalogs(self._fine, self.mask, weighted, added, pairs)


def closed_form_correction(
    fits: Sequence[WeightsFit],
    weighted: Sequence[Catalog | CountMap],
    bins: AngularBins,
    *,
    cross: bool = False,
    theory: Theory | None = None,
) -> Correction:
    """For fits from `fit_samples`, and each one's `weighted` galaxies. No pair is counted.

    `theory` is a cosmology and the tracers with their n(z). It gives the shape of the spectrum on
    the largest scales, which makes the correction there more exact.
    """
    if not any(fit.dof for fit in fits):
        rows = len(bins) * len(tracer_pairs(len(fits), cross))
        return Correction(np.zeros(rows), np.zeros(rows), np.zeros((rows, rows)))
    return _debiaser(fits, weighted, bins, cross, theory).correction(fits, weighted)


def posterior_draws(
    fits: Sequence[WeightsFit],
    weighted: Sequence[Catalog | CountMap],
    bins: AngularBins,
    *,
    count: int,
    seed: int,
    cross: bool = False,
) -> tuple[Floats, Floats]:
    """Draws of the slopes, shape (count, tracers, maps), and the change of w(theta) for each."""
    debiaser, rng = _debiaser(fits, weighted, bins, cross, None), np.random.default_rng(seed)
    errors = np.stack(
        [
            rng.multivariate_normal(np.zeros(fit.dof), fit.posterior.covariance, count)
            @ fit.prepared.to_slopes.T
            for fit in fits
        ],
        axis=1,
    )
    response = debiaser.response(fits, *debiaser.galaxies(weighted))
    changes = response.change(errors @ debiaser.basis.from_slopes.T)
    return errors + [fit.slope for fit in fits], changes


def _debiaser(
    fits: Sequence[WeightsFit],
    weighted: Sequence[Catalog | CountMap],
    bins: AngularBins,
    cross: bool,
    theory: Theory | None,
) -> Debiaser:
    first, counts = fits[0], [each.nside for each in weighted if isinstance(each, CountMap)]
    if any(fit.kept is not first.kept for fit in fits):
        raise InputError("The fits must share their maps and area. Make them with fit_samples.")
    return Debiaser(
        first.prepared.stack,
        first.kept,
        first.footprint,
        bins,
        fit_nside=max(fit.nside for fit in fits),
        cross=cross,
        counts_nside=min(counts, default=MAX_NSIDE),
        theory=theory,
    )


def _auto_spectra(cosmology: Cosmology, tracers: Sequence[Tracer], lmax: int) -> Floats:
    biased = [replace(tracer, bias=tracer.bias or _USUAL_BIAS) for tracer in tracers]
    return np.einsum("aal->al", angular_spectra(cosmology, biased, lmax, nonlinear=True))
