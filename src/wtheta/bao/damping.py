"""The damping scale that fits the mean of a set of mocks (Chan et al., section 4.1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wtheta.arrays import Floats
from wtheta.bao.bias import best_bias
from wtheta.bao.estimators import Curves
from wtheta.bao.fitter import Fitter
from wtheta.bao.likelihood import LinearModel
from wtheta.bao.selection import mean_redshifts
from wtheta.bao.settings import FitSettings
from wtheta.covariance import invert_covariance
from wtheta.errors import InputError
from wtheta.progress import task
from wtheta.survey import DataVector
from wtheta.theory import Cosmology
from wtheta.theory.damping import transverse_damping_mpc_h
from wtheta.threads import serial_blas

_SCALES_MPC_H = np.linspace(0, 16, 17)


@dataclass(frozen=True, eq=False)
class DampingFit:
    """For each redshift bin, in Mpc/h.

    curves: chi2 against the damping scale, from 0 to `largest`.
    sigma: NaN where the Delta chi2 = 1 interval reaches an end.
    computed: the default damping across the line of sight.
    """

    names: list[str]
    curves: Curves
    largest: float
    best: Floats
    sigma: Floats
    computed: Floats

    def rows(self) -> list[dict[str, object]]:
        columns = {
            "tracer": self.names,
            "damping_mpc_h": self.best.tolist(),
            "sigma": self.sigma.tolist(),
            "computed_mpc_h": self.computed.tolist(),
            "chi2": self.curves.least.tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@serial_blas()
def fit_damping(vector: DataVector, cosmology: Cosmology, **options: Any) -> DampingFit:
    """Fit each auto-correlation alone at alpha = 1 and B = 1, with its bias and broadband free.

    `vector` is the mean of mocks of this cosmology, and `mean_of` their number. `options` are
    those of `fit_bao`. Chan et al. have ``broadband_terms=0``.
    """
    settings = FitSettings(**options)
    if settings.blind:
        raise InputError(
            "The damping is fitted to mocks, at their known alpha, and is not blinded."
        )
    return fit_source_damping(Fitter.build(vector, cosmology, settings))


def fit_source_damping(fitter: Fitter) -> DampingFit:
    vector, settings, w = fitter.vector, fitter.settings, fitter.take(fitter.source.w)
    autos = [fitter.inside & (vector.pairs == i).all(axis=1) for i in range(len(vector.tracers))]
    projectors = []
    for own in map(vector.select, autos):
        whitener = invert_covariance(own).whitener * np.sqrt(settings.mean_of)
        projectors.append(
            LinearModel.build(own, whitener, settings.broadband_terms, None).projector
        )
    chi2 = np.empty((len(autos), _SCALES_MPC_H.size))
    with task("Fitting the damping", _SCALES_MPC_H.size) as advance:
        for column, scale in enumerate(_SCALES_MPC_H.tolist()):
            parts = fitter.changed(damping=scale, wiggles=True).templates.parts()
            for index, (rows, projector) in enumerate(zip(autos, projectors, strict=True)):
                (chi2[index, column],) = best_bias(parts[rows], w[:, rows], projector)[1]
            advance(1)
    curves = Curves(_SCALES_MPC_H, chi2)
    estimates = curves.maximum_likelihood()
    return DampingFit(
        [tracer.name for tracer in vector.tracers],
        curves,
        float(_SCALES_MPC_H[-1]),
        estimates.alpha,
        estimates.sigma,
        transverse_damping_mpc_h(fitter.cosmology, mean_redshifts(vector)),
    )
