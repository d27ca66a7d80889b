"""All that fits of data vectors with the same rows, covariance and settings have in common."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wtheta.arrays import Bools, Floats, Ints
from wtheta.bao.amplitudes import NormalEquations
from wtheta.bao.bias import fit_biases, with_gaussian_covariance
from wtheta.bao.estimators import Curves, alpha_grid
from wtheta.bao.likelihood import LinearModel
from wtheta.bao.selection import Selection, check_finite, choose_rows
from wtheta.bao.settings import FitSettings
from wtheta.covariance import Precision, bin_edges_deg, invert_covariance
from wtheta.errors import InputError
from wtheta.survey import DataVector
from wtheta.theory import Cosmology, Templates, build_templates

# chi2 changes its shape over the width of the peak, ten times this, whatever the errors.
_ALPHA_STEP = 0.004
_SET_THE_MODEL = ("mean_of", "broadband_terms", "amplitude_prior")


@dataclass(frozen=True, eq=False)
class Fitter:
    """Every `w` below has shape (n_vectors, rows of `vector`), as `take` gives it.

    source: the data vector that was given.
    vector: its rows that serve alpha or the biases, with their covariance.
    """

    source: DataVector
    cosmology: Cosmology
    settings: FitSettings
    selection: Selection
    vector: DataVector

    @classmethod
    def build(
        cls,
        source: DataVector,
        cosmology: Cosmology,
        settings: FitSettings,
        *,
        like: Fitter | None = None,
    ) -> Self:
        """Data with no covariance get the Gaussian one: that of `like`, if it has all the rows.

        If the data have one, it must be that of `like` too.
        """
        selection = choose_rows(source, cosmology, settings)
        used = selection.used
        fitter = cls(source, cosmology, settings, selection, selection.vector.select(used))
        if source.survey_terms:
            return fitter._sharing(like) if like else fitter
        if like and np.isin(fitter.rows, like.rows).all():
            known = like.vector.select(np.searchsorted(like.rows, fitter.rows))
        else:
            check_finite(fitter.vector, fitter.vector.w[None])
            binned = replace(fitter.vector, edges_deg=bin_edges_deg(selection.vector)[used])
            known = with_gaussian_covariance(
                binned, cosmology, settings.damping, fitter.templates.parts(), fitter._for_bias
            )
        return replace(fitter, vector=replace(fitter.vector, covariances=known.covariances))

    def changed(self, **options: Any) -> Self:
        """With other settings, of those that leave the rows as they are."""
        return replace(self, settings=replace(self.settings, **options))._sharing(self)

    def _sharing(self, other: Fitter) -> Self:
        """With the costly algebra of a fitter of the same covariance, as far as it is the same."""
        if np.array_equal(self.rows[self.inside], other.rows[other.inside]):
            vars(self)["precision"] = other.precision
            if all(getattr(self.settings, k) == getattr(other.settings, k) for k in _SET_THE_MODEL):
                vars(self)["model"] = other.model
        return self

    @property
    def rows(self) -> Ints:
        """Where the rows of `vector` are in `source`."""
        return self.selection.rows[self.selection.used]

    @property
    def inside(self) -> Bools:
        """The rows of `vector` that serve alpha."""
        return self.selection.inside[self.selection.used]

    @cached_property
    def templates(self) -> Templates:
        settings = self.settings
        return build_templates(
            self.vector,
            self.cosmology,
            alpha_range=settings.template_range,
            damping=settings.damping,
            wiggles=settings.wiggles,
        )

    @cached_property
    def precision(self) -> Precision:
        return invert_covariance(self.vector.select(self.inside))

    @cached_property
    def model(self) -> LinearModel:
        settings = self.settings
        whitener = self.precision.whitener * np.sqrt(settings.mean_of)
        fitted = self.vector.select(self.inside)
        return LinearModel.build(
            fitted, whitener, settings.broadband_terms, settings.amplitude_prior
        )

    @property
    def dof(self) -> int:
        return int(self.inside.sum()) - self.model.n_parameters

    @property
    def error_factor(self) -> float:
        """The root of the Percival factor."""
        return self.precision.variance_factor(self.model.n_parameters) ** 0.5

    def take(self, samples: ArrayLike) -> Floats:
        """The rows in use, from one or more w(theta) in the rows of `source`."""
        samples = np.atleast_2d(np.asarray(samples, dtype=np.float64))
        if samples.shape[1:] != (len(self.source),) or not len(samples):
            raise InputError(
                f"The batch has shape {samples.shape}. Give one or more rows, each with the "
                f"{len(self.source)} points of the data vector, before any cuts."
            )
        check_finite(self.vector, w := samples[:, self.rows])
        return w

    def biases(self, w: Floats) -> Floats:
        return fit_biases(self.vector, self.templates.parts(), self._for_bias, w)

    def template(self, biases: Floats, alpha: ArrayLike) -> Floats:
        """w(alpha theta) in the rows that serve alpha, for one bias per tracer."""
        return self.templates.select(self.inside).w(biases, alpha)

    def equations(self, w: Floats, biases: Floats, alphas: ArrayLike) -> Iterator[NormalEquations]:
        parts = self.templates.select(self.inside).parts(alphas)
        return self.model.equations(parts, biases, w[:, self.inside])

    def chi2(self, w: Floats, biases: Floats, alphas: ArrayLike) -> Floats:
        """At its minimum over all else, shape (n_vectors, n_alpha)."""
        return np.concatenate([each.minimum()[0] for each in self.equations(w, biases, alphas)])

    def profiles(self, w: Floats, biases: Floats) -> Curves:
        """`chi2` over the search interval."""
        alphas = alpha_grid(self.settings.alpha_range, _ALPHA_STEP)
        return Curves(alphas, self.chi2(w, biases, alphas))

    def posteriors(self, w: Floats, biases: Floats) -> Curves:
        """-2 ln of the posterior of alpha over its prior's range, with all else integrated out."""
        alphas = alpha_grid(self.settings.prior_range, _ALPHA_STEP)
        parts = [each.marginal() for each in self.equations(w, biases, alphas)]
        return Curves(alphas, np.concatenate(parts))

    def information(self, biases: Floats, alpha: float) -> Floats:
        """The Fisher matrix of one alpha for each pair of tracers. Its sum is that of one alpha."""
        step = 1e-3
        below, at, above = self.template(biases, alpha + step * np.arange(-1, 2))
        return self.model.information(at, (above - below) / (2 * step))

    def weighted(self, values: Floats, biases: Floats) -> float:
        """The mean of a value for each tracer, by how far alpha follows a shift of each alone."""
        shares = self.information(biases, sum(self.settings.alpha_range) / 2).sum(axis=0)
        return float(np.average(values[self.model.pairs].mean(axis=1), weights=shares))

    @property
    def _for_bias(self) -> Bools:
        return self.selection.for_bias[self.selection.used]
