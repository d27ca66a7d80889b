"""w(theta) for any set of redshift bins, with its covariance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import combinations_with_replacement
from types import MappingProxyType
from typing import Self

import numpy as np

from wtheta.arrays import Bools, Floats, Ints, frozen, name_rows
from wtheta.errors import InputError
from wtheta.sphere.pixels import nside_at_least, pixel_width_deg
from wtheta.survey.angles import AngularBins
from wtheta.survey.geometry import MaskGeometry
from wtheta.survey.tracer import Tracer

# Of the correlation coefficient. A matrix saved with six digits stays well within it.
_MAX_ASYMMETRY = 1e-4
# The keys of C_stat and C_sys: the errors of the systematics weights.
WEIGHTS_TERMS = STAT, SYS = "stat", "sys"


@dataclass(frozen=True, eq=False)
class CovarianceTerm:
    """One additive part of a covariance, with no correction for its own noise.

    `n_samples` is the number of mocks or patches behind it, or None if it has no sampling noise.
    `name` is used in messages. With `fixed_modes`, the samples gave only the variances of modes
    that came from elsewhere, as in an eigenmode expansion. `mode_samples` is then the number of
    mocks behind those modes, or None if they are free of noise.
    """

    matrix: Floats
    n_samples: int | None = None
    name: str = "covariance"
    fixed_modes: bool = False
    mode_samples: int | None = None

    def __post_init__(self) -> None:
        matrix = np.asarray(self.matrix, dtype=np.float64)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            shape = " x ".join(map(str, matrix.shape))
            raise InputError(f"{self.name} is {shape}. A covariance is a square matrix.")
        variance = np.diag(matrix)
        if (bad := ~np.isfinite(matrix).all(axis=1) | (variance < 0)).any():
            raise InputError(
                f"{self.name} has a negative variance or an entry that is not a number in "
                f"{name_rows(bad)}. Correct the matrix."
            )
        allowed = _MAX_ASYMMETRY * np.sqrt(np.outer(variance, variance))
        if (bad := np.count_nonzero(np.abs(matrix - matrix.T) > allowed, axis=1) > 0).any():
            raise InputError(f"{self.name} is not symmetric in {name_rows(bad)}. Give all of it.")
        for count in (self.n_samples, self.mode_samples):
            if count is not None and count < 2:
                raise InputError(f"{self.name}: it takes 2 or more samples, not {count}.")
        object.__setattr__(self, "matrix", frozen((matrix + matrix.T) / 2))

    @property
    def wishart_samples(self) -> float | None:
        """The size of the plain sample covariance whose inverse is as noisy and as biased.

        For p points and N samples that bias is (p + 1) / (N - 1), and on fixed modes 2 / (N - 1).
        """
        if self.n_samples is None or not self.fixed_modes:
            return self.n_samples
        return 1 + (self.n_samples - 1) * (len(self.matrix) + 1) / 2


@dataclass(frozen=True, eq=False)
class DataVector:
    """Rows of w(theta), each keyed by two tracers and an angle. Data, mocks and theory all use it.

    pairs: shape (n, 2), indices into `tracers`, stored with the lower one first.
    theta_deg: each row's midpoint.
    w: NaN where a bin holds no pair of the footprint.
    edges_deg: shape (n, 2), each row's lower and upper edge, where they are known.
    covariances: named terms, whose sum is the covariance.
    area_deg2: the footprint's area, where it is known.
    window: for a harmonic estimate, the weight of each multipole from 0. None for pair counts.
    pixel_deg: for an estimate from count maps, the width of their pixels.
    geometry: what the analytic covariance needs of the mask, where that is known.
    resolved_power: for simulated fields, shape (2, k): multipoles, and the share of the theory's
        power that the fields hold at each. They hold none beyond.
    """

    tracers: Sequence[Tracer]
    pairs: Ints
    theta_deg: Floats
    w: Floats
    edges_deg: Floats | None = None
    covariances: Mapping[str, CovarianceTerm] = field(default_factory=dict)
    area_deg2: float | None = None
    window: Floats | None = None
    pixel_deg: float | None = None
    geometry: MaskGeometry | None = None
    resolved_power: Floats | None = None

    def __post_init__(self) -> None:
        w, theta, pairs = frozen(self.w), frozen(self.theta_deg), np.asarray(self.pairs)
        edges = None if self.edges_deg is None else frozen(self.edges_deg)
        n = w.size
        if n == 0:
            raise InputError("The data vector has no rows. Check the data and the cuts.")
        shapes = [w.shape, theta.shape, pairs.shape, (n, 2) if edges is None else edges.shape]
        if shapes != [(n,), (n,), (n, 2), (n, 2)]:
            raise InputError(f"w, theta, pairs and edges have shapes {shapes}. Give each {n} rows.")
        pairs = frozen(np.sort(pairs, axis=1), np.int64)
        names = [tracer.name for tracer in self.tracers]
        if len(set(names)) < len(names):
            raise InputError(f"The tracers are named {names}. Give each its own name.")
        if pairs.min() < 0 or pairs.max() >= len(names):
            raise InputError(f"A row's tracer is not among the {len(names)} given.")
        if (bad := ~((theta > 0) & (theta <= 180))).any():
            raise InputError(f"theta is outside 0-180 deg in {name_rows(bad)}. Check its unit.")
        if edges is not None and (bad := ~((edges[:, 0] < theta) & (theta < edges[:, 1]))).any():
            raise InputError(f"theta is not between its bin's edges in {name_rows(bad)}.")
        if len(np.unique(np.column_stack([pairs, theta]), axis=0)) < n:
            raise InputError("Two rows have the same tracers and angle. Give each row once.")
        for term in self.covariances.values():
            if (size := len(term.matrix)) != n:
                raise InputError(
                    f"{term.name} is {size} x {size}, but the data have {n} points. Give the "
                    "covariance of all points, before any cuts, in the order of the data."
                )
        checked = {"tracers": tuple(self.tracers), "pairs": pairs, "theta_deg": theta, "w": w}
        for key, value in checked.items():
            object.__setattr__(self, key, value)
        object.__setattr__(self, "edges_deg", edges)
        if self.window is not None:
            window = frozen(self.window)
            if edges is None or window.ndim != 1 or not np.isfinite(window).all():
                raise InputError(
                    "A harmonic estimate needs its bins' edges and one weight for each l."
                )
            object.__setattr__(self, "window", window)
        if self.resolved_power is not None:
            power = frozen(self.resolved_power)
            if power.ndim != 2 or len(power) != 2 or not np.isfinite(power).all():
                raise InputError("resolved_power is a row of multipoles and a row of shares.")
            object.__setattr__(self, "resolved_power", power)
        object.__setattr__(self, "covariances", MappingProxyType(dict(self.covariances)))

    @classmethod
    def from_blocks(
        cls,
        tracers: Sequence[Tracer],
        pairs: Sequence[tuple[int, int]],
        bins: AngularBins,
        w: Floats,
        *,
        area_deg2: float | None = None,
    ) -> Self:
        """Build from `w` of shape (n_pairs, n_bins). The angle runs fastest along the rows."""
        edges = np.column_stack([bins.edges_deg[:-1], bins.edges_deg[1:]])
        return cls(
            tracers,
            np.repeat(pairs, len(bins), axis=0),
            np.tile(bins.midpoints_deg, len(pairs)),
            np.ravel(w),
            np.tile(edges, (len(pairs), 1)),
            area_deg2=area_deg2,
        )

    def __len__(self) -> int:
        return self.w.size

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """For workers: the read-only view of the covariances cannot be sent as it is."""
        values = vars(self) | {"covariances": dict(self.covariances)}
        return type(self), tuple(values[each.name] for each in fields(self))

    @property
    def tracer_pairs(self) -> list[tuple[int, int]]:
        """The distinct pairs of tracers, in the order in which they first appear."""
        return list(dict.fromkeys((int(a), int(b)) for a, b in self.pairs))

    @property
    def covariance(self) -> Floats | None:
        """The sum of the covariance terms, or None if the survey has none of its own."""
        if not self.survey_terms:
            return None
        return np.sum([term.matrix for term in self.covariances.values()], axis=0)

    @property
    def survey_terms(self) -> dict[str, CovarianceTerm]:
        """The covariance terms but for those of the weights, which only add to another."""
        return {key: term for key, term in self.covariances.items() if key not in WEIGHTS_TERMS}

    def with_survey_terms(self, terms: Mapping[str, CovarianceTerm]) -> Self:
        """Replace the survey's covariance. The terms of this vector's own weights stay."""
        own = {key: term for key, term in self.covariances.items() if key in WEIGHTS_TERMS}
        return replace(self, covariances={**terms, **own})

    def pair_name(self, a: int, b: int) -> str:
        """A correlation's name: its tracer's, or both of them."""
        return " x ".join(dict.fromkeys(self.tracers[index].name for index in (a, b)))

    def rows(self, a: int, b: int) -> Ints:
        """The rows that correlate two tracers, given in either order."""
        return np.flatnonzero((self.pairs == sorted((a, b))).all(axis=1))

    def select(self, rows: Bools | Ints) -> Self:
        """Keep the chosen rows of the data and of every covariance term."""
        return replace(
            self,
            pairs=self.pairs[rows],
            theta_deg=self.theta_deg[rows],
            w=self.w[rows],
            edges_deg=None if self.edges_deg is None else self.edges_deg[rows],
            covariances={
                key: replace(term, matrix=term.matrix[rows][:, rows])
                for key, term in self.covariances.items()
            },
        )

    def inside(self, low_deg: float, high_deg: float) -> Bools:
        """Which midpoints lie strictly inside a range. One on an end, to five digits, is out."""
        return (self.theta_deg > low_deg * (1 + 1e-4)) & (self.theta_deg < high_deg * (1 - 1e-4))

    def check_pixels(self) -> None:
        """Refuse count maps so coarse that their lattice shows in the bins, as in no theory."""
        if self.pixel_deg is None or self.edges_deg is None:
            return
        if (width := float(np.diff(self.edges_deg).min())) < 2 * self.pixel_deg:
            raise InputError(
                f"The count maps' pixels are {self.pixel_deg:.2g} deg wide, and a fit in bins of "
                f"{width:.2g} deg needs them half as wide as that. Give catalogs, or counts at "
                f"nside {nside_at_least(2 * pixel_width_deg(1) / width)} or more."
            )

    def with_covariance(self, key: str, term: CovarianceTerm) -> Self:
        """Add a covariance term, or replace the one of that key."""
        return replace(self, covariances={**self.covariances, key: term})


def tracer_pairs(n_tracers: int, cross: bool) -> list[tuple[int, int]]:
    """(0, 0), (1, 1), ... or with `cross` (0, 0), (0, 1), ..., (1, 1), ..."""
    pairs = combinations_with_replacement(range(n_tracers), 2)
    return [(a, b) for a, b in pairs if cross or a == b]


def empty_vector(tracers: Sequence[Tracer], bins: AngularBins, cross: bool) -> DataVector:
    """The rows that a measurement has, with w = 0."""
    pairs = tracer_pairs(len(tracers), cross)
    return DataVector.from_blocks(tracers, pairs, bins, np.zeros((len(pairs), len(bins))))


def distinct_names(names: Sequence[str]) -> list[str]:
    """The tracers' names, each with its number if any of them repeats."""
    if len(set(names)) == len(names):
        return list(names)
    return [f"{name} (bin {number})" for number, name in enumerate(names)]
