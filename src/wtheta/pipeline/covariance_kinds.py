"""Each kind of covariance for a data vector, from theory and from folders of mocks."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from wtheta.bao import attach_gaussian_covariance
from wtheta.covariance import (
    Modes,
    composite_modes,
    corrected_covariance,
    eigenmode_covariance,
    eigenmodes,
    gaussian_covariance,
    invert_covariance,
    mock_covariance,
)
from wtheta.covariance.gaussian import Form
from wtheta.errors import InputError
from wtheta.io.covariance import check_same_sample
from wtheta.io.mockset import MockSet, read_mock_set
from wtheta.pipeline.covariance_settings import NEEDS
from wtheta.survey import CovarianceTerm, DataVector
from wtheta.theory import Cosmology, Damping

logger = logging.getLogger(__name__)

_SOURCES = {
    "cosmology": "a cosmology (--cosmology)",
    "mocks": "mocks of this sample (--mocks)",
    "proxy": "mocks of a similar sample (--proxy)",
}


def compute_covariance(vector: DataVector, kind: str = "gaussian", **sources: Any) -> DataVector:
    """The vector with a covariance of this kind in place of its own.

    `sources` are the keywords of `CovarianceMaker`. The terms of the weights' uncertainty stay.
    """
    vector = CovarianceMaker(vector, **sources).attached(kind)
    try:
        invert_covariance(vector, remedy="use the Gaussian covariance")
    except InputError as error:
        logger.warning("A fit will refuse this covariance unless it cuts enough points. %s", error)
    return vector


@dataclass(frozen=True, eq=False)
class CovarianceMaker:
    """What the kinds of covariance are made from. Each part is read or computed once, if needed.

    mocks: a folder of mocks of this sample, of which the first `n_mocks` are used (default: all).
    proxy: a folder of mocks of a similar sample.
    theory_modes: how many modes of a composite basis come from theory (default: an eighth).
    bias_range_deg: where biases are fitted, unless every tracer has one.
    """

    vector: DataVector
    cosmology: Cosmology | None = None
    mocks: str | Path | None = None
    n_mocks: int | None = None
    proxy: str | Path | None = None
    theory_modes: int | None = None
    damping: Damping = "auto"
    bias_range_deg: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.n_mocks is not None and self.mocks is None:
            raise InputError("A number of mocks (-n) needs their folder (--mocks).")

    def check(self, kind: str) -> None:
        """Refuse a kind whose sources are missing or do not fit, before any theory is computed."""
        if kind not in NEEDS:
            raise InputError(f"There is no covariance {kind!r}. The kinds are {', '.join(NEEDS)}.")
        if lacking := [_SOURCES[each] for each in NEEDS[kind] if getattr(self, each) is None]:
            raise InputError(f"The covariance {kind!r} needs {' and '.join(lacking)}.")
        for source in {"mocks", "proxy"} & set(NEEDS[kind]):
            getattr(self, f"_of_{source}")

    def attached(self, kind: str) -> DataVector:
        """The vector with this kind of covariance, and with the biases that went into it."""
        terms = {kind: self.term(kind)}
        vector = self._with_biases if "cosmology" in NEEDS[kind] else self.vector
        return replace(self.vector, tracers=vector.tracers).with_survey_terms(terms)

    def term(self, kind: str) -> CovarianceTerm:
        """One kind of covariance of the clustering."""
        self.check(kind)
        match kind:
            case "gaussian" | "fsky":
                return self._theory("auto" if kind == "gaussian" else "fsky")
            case "mocks":
                return self._of_mocks
            case "proxy":
                return self._of_proxy
            case "corrected":
                return self._corrected()
        return eigenmode_covariance(self._modes(kind), self._of_mocks)

    @cached_property
    def mock_set(self) -> MockSet:
        """All the mocks of this sample, whatever `n_mocks`."""
        return read_mock_set(str(self.mocks), self.vector)

    @cached_property
    def _proxy_set(self) -> MockSet:
        return read_mock_set(str(self.proxy), self.vector)

    @cached_property
    def _of_mocks(self) -> CovarianceTerm:
        mocks = self.mock_set
        if self.n_mocks is not None and not 2 <= self.n_mocks <= len(mocks.samples):
            raise InputError(
                f"{mocks.path} holds {len(mocks.samples)} mock(s), and {self.n_mocks} are asked "
                "for. Ask for 2 or more, and no more than there are."
            )
        check_same_sample(self.vector, mocks.mean, mocks.path)
        if mocks.mean.resolved_power is not None and self.vector.resolved_power is None:
            logger.warning(
                "The mocks in %s have no clustering within their cells, so their smallest "
                "eigenvalues are low for real galaxies. The kind 'corrected' adds that power.",
                mocks.path,
            )
        return mock_covariance(mocks.samples[: self.n_mocks], f"The covariance of {mocks.path}")

    @cached_property
    def _of_proxy(self) -> CovarianceTerm:
        return mock_covariance(self._proxy_set.samples, f"The covariance of {self.proxy}")

    @cached_property
    def _with_biases(self) -> DataVector:
        assert self.cosmology is not None
        return self._biased(self.vector, self.cosmology)

    def _biased(self, vector: DataVector, cosmology: Cosmology) -> DataVector:
        if all(tracer.bias for tracer in vector.tracers):
            return vector
        return attach_gaussian_covariance(
            replace(vector, covariances={}),
            cosmology,
            damping=self.damping,
            bias_range_deg=self.bias_range_deg,
        )

    def _theory(self, form: Form) -> CovarianceTerm:
        assert self.cosmology is not None
        return gaussian_covariance(
            self._with_biases, self.cosmology, form=form, damping=self.damping
        )

    def _modes(self, kind: str) -> Modes:
        if kind == "composite-modes":
            return composite_modes(self._theory("auto"), self._of_proxy, self.theory_modes)
        return eigenmodes(self._of_proxy if kind == "proxy-modes" else self._theory("auto"))

    def _corrected(self) -> CovarianceTerm:
        """Both theories take one form, so that their difference is the change of sample alone."""
        assert self.cosmology is not None
        proxy, target = self._proxy_set, self.vector
        mean, cosmology = proxy.mean, proxy.cosmology or self.cosmology
        area = target.area_deg2 or 0
        if mean.geometry is None and math.isclose(mean.area_deg2 or area, area, rel_tol=0.01):
            mean = replace(mean, area_deg2=target.area_deg2, geometry=target.geometry)
        form: Form = "mask" if mean.geometry and target.geometry else "fsky"
        target_theory = self._theory(form)
        try:
            proxy_theory = gaussian_covariance(
                self._biased(mean, cosmology),
                cosmology,
                form=form,
                nonlinear=proxy.nonlinear,
                damping=self.damping,
            )
        except InputError as error:
            raise InputError(
                f"The mocks in {proxy.path} were made from a configuration that does not describe "
                f"their sample in full. {error}"
            ) from error
        return corrected_covariance(self._of_proxy, proxy_theory, target_theory)
