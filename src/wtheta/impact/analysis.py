"""What a change of data does to a 3x2pt analysis (Wagoner et al., section 6)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wtheta.errors import InputError
from wtheta.impact.bestfit import BestFit, find_best_fit
from wtheta.impact.joint import JointVector
from wtheta.impact.likelihood import Likelihood
from wtheta.impact.model import grid_for
from wtheta.impact.posterior import Posterior, sample_posteriors
from wtheta.impact.priors import Priors
from wtheta.impact.scales import Cuts, apply_cuts
from wtheta.survey.matching import match_rows

HEADLINE = ("omega_m", "a_s", "s8")
_SAMPLES = range(100, 100_001)


@dataclass(frozen=True, eq=False)
class Analysis:
    """One file after its cuts, with its best fit and, unless it was skipped, its posterior."""

    likelihood: Likelihood
    fit: BestFit
    posterior: Posterior | None


@dataclass(frozen=True)
class Chi2Change:
    """The best fit's change in chi2, exactly and as the paper's two first-order terms."""

    total: float
    data: float
    covariance: float

    @property
    def remainder(self) -> float:
        return self.total - self.data - self.covariance


@dataclass(frozen=True, eq=False)
class Impact:
    """With one file, `after`, `change` and `shifts` are None."""

    before: Analysis
    after: Analysis | None

    @property
    def analyses(self) -> dict[str, Analysis]:
        return {"before": self.before} | ({"after": self.after} if self.after else {})

    @property
    def change(self) -> Chi2Change | None:
        if self.after is None:
            return None
        old, new = self.before, self.after
        residual, later = (each.likelihood.joint.vector.w - each.fit.model for each in (old, new))
        whitener, difference = old.likelihood.whitener, later - residual
        weighted = whitener.T @ (whitener @ residual)
        return Chi2Change(
            new.fit.chi2 - old.fit.chi2,
            float(2 * difference @ weighted + np.sum((whitener @ difference) ** 2)),
            float(weighted @ (old.likelihood.covariance - new.likelihood.covariance) @ weighted),
        )

    @property
    def shifts(self) -> dict[str, float] | None:
        """The moves of the posterior's means, in units of its standard deviations before."""
        old, new = self.before.posterior, self.after.posterior if self.after else None
        if old is None or new is None:
            return None
        return {name: (new.mean(name) - old.mean(name)) / old.sigma(name) for name in old.samples}

    @property
    def shift_error(self) -> float | None:
        """The chains' own noise in each of `shifts`."""
        posteriors = [each.posterior for each in self.analyses.values() if each.posterior]
        if len(posteriors) < 2:
            return None
        return float(np.sqrt(sum(1 / each.n_effective for each in posteriors)))


def assess_impact(
    before: JointVector,
    after: JointVector | None = None,
    *,
    priors: Priors,
    cuts: Cuts = (),
    best_fit_only: bool = False,
    samples: int = 5000,
    seed: int = 0,
) -> Impact:
    """Fit one file, or two with the same rows, and draw `samples` independent samples for each."""
    if samples not in _SAMPLES or seed < 0:
        raise InputError(
            f"Give {_SAMPLES[0]} to {_SAMPLES[-1]:,} samples (--samples), and a seed of 0 or more."
        )
    joints = [apply_cuts(before, cuts)]
    if after is not None:
        joints.append(_aligned(joints[0], apply_cuts(after, _renamed(cuts, before, after))))
    grid = grid_for(joints)
    likelihoods = [Likelihood(joint, priors, grid) for joint in joints]
    if likelihoods[0].parameters.priors != likelihoods[-1].parameters.priors:
        raise InputError(f"The priors {priors.name} differ between the files' bins. Use one set.")
    fits = [find_best_fit(likelihoods[0])]
    fits += [find_best_fit(each, fits[0].region) for each in likelihoods[1:]]
    posteriors: Sequence[Posterior | None] = [None] * len(fits)
    if not best_fit_only:
        posteriors = sample_posteriors(likelihoods, fits, samples=samples, seed=seed)
    first, *second = map(Analysis, likelihoods, fits, posteriors, strict=True)
    return Impact(first, second[0] if second else None)


def _renamed(cuts: Cuts, before: JointVector, after: JointVector) -> Cuts:
    """Cuts name the tracers of `before`. These name those in the same places of `after`."""
    if cuts == "auto" or len(before.tracers) != len(after.tracers):
        return cuts
    names = {old.name: new.name for old, new in zip(before.tracers, after.tracers, strict=True)}
    return [
        replace(cut, tracers=cut.tracers and (names[cut.tracers[0]], names[cut.tracers[1]]))
        for cut in cuts
    ]


def _aligned(before: JointVector, after: JointVector) -> JointVector:
    """`after`, with its rows in the order of `before`."""
    sizes = [
        f"{len(each.lenses)} lens and {len(each.sources)} source bins with "
        + each.describe(np.ones(len(each), dtype=bool))
        for each in (before, after)
    ]
    try:
        if sizes[0] != sizes[1]:
            raise InputError(" against ".join(sizes))
        fields = range(len(before.vector.tracers))
        return after.select(match_rows(before.vector, after.vector, fields))
    except InputError as error:
        raise InputError(
            f"{before.name} and {after.name} hold different points, so their chi2 cannot be "
            f"compared: {error}. Give cuts that leave the same points, or fit each file alone."
        ) from error
