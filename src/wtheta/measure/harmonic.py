"""A band-limited estimate of w(theta), whose cost is linear in the number of galaxies.

It is Landy-Szalay with every bin's top-hat replaced by its low-pass version. It lacks the shot
noise above lmax, so it is another estimator than exact pair counts, with another covariance.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wtheta import progress
from wtheta.arrays import Complexes, Floats
from wtheta.errors import InputError
from wtheta.limits import check_vector_size
from wtheta.measure.coverage import Coverage
from wtheta.measure.landy_szalay import data_vector, landy_szalay, resolved_rr
from wtheta.measure.samples import coverage_of
from wtheta.sphere import pixels as hp
from wtheta.sphere.harmonics import alm_degrees, alm_of_points, cross_spectrum
from wtheta.sphere.legendre import cap_integrals
from wtheta.sphere.windows import steep_cut
from wtheta.survey import AngularBins, Catalog, DataVector, Footprint
from wtheta.survey.datavector import tracer_pairs
from wtheta.survey.overlap import match_frames

MAX_LMAX = 8192
# Each transform has a fixed cost, so points are gathered up to this many first.
_BATCH = 2**23
_OVERLAP_SAMPLE = 200_000


@dataclass(frozen=True, eq=False)
class _Field:
    """Harmonics of weighted points, with their summed weights and squared weights."""

    name: str
    alm: Complexes
    weight: float
    squares: float


def measure_harmonic(
    galaxies: Sequence[Catalog | Iterable[Catalog]],
    mask: Footprint | Catalog,
    bins: AngularBins,
    lmax: int,
    *,
    cross: bool = False,
    min_overlap: float = 0.5,
) -> DataVector:
    """Measure w(theta) from multipoles up to `lmax`, with a smooth cut over the top half.

    Each redshift bin is a catalog, or any iterable of its chunks, which is read once. The result
    records its window, and templates and covariances apply the same one.
    """
    if not 2 <= lmax <= MAX_LMAX:
        raise InputError(f"lmax is {lmax}. Give 2 to {MAX_LMAX}.")
    if (resolved_deg := 360 / lmax) > (first := bins.midpoints_deg[0]):
        raise InputError(
            f"lmax {lmax} resolves angles above {resolved_deg:.2g} deg, but the first bin is at "
            f"{first:.2g} deg. Use lmax {np.ceil(360 / first):.0f} or more, or larger angles."
        )
    if not galaxies:
        raise InputError("Give one or more catalogs.")
    check_vector_size(len(galaxies), len(bins), cross=cross)
    coverage = coverage_of(mask)
    fields = [
        _transform([each] if isinstance(each, Catalog) else each, coverage, lmax, min_overlap)
        for each in galaxies
    ]
    reference = _reference(coverage, lmax)
    ell = np.arange(lmax + 1)
    window = steep_cut(lmax)
    kernel = np.diff(cap_integrals(bins.edges_rad, lmax), axis=0) * window * (2 * ell + 1)

    def share(a: _Field, b: _Field) -> Floats:
        own = a.squares if a is b else 0.0
        spectrum = cross_spectrum(a.alm, b.alm, lmax) - own / (4 * np.pi)
        return kernel @ spectrum / (a.weight * b.weight - own)

    pairs = tracer_pairs(len(fields), cross)
    rr = resolved_rr(share(reference, reference), coverage, bins)
    dr = [share(field, reference) for field in fields]
    w = [landy_szalay(share(fields[a], fields[b]), (dr[a] + dr[b]) / 2, rr) for a, b in pairs]
    numbers = [field.weight**2 / field.squares for field in fields]
    vector = data_vector([f.name for f in fields], numbers, pairs, bins, np.array(w), coverage, rr)
    return replace(vector, window=window)


def _reference(coverage: Coverage, lmax: int) -> _Field:
    masses = coverage.masses(hp.nside_at_least(lmax / 1.5 if coverage.is_mask else 4 * lmax))
    batches = [
        alm_of_points(masses.vectors[i : i + _BATCH], masses.weights[i : i + _BATCH], lmax)
        for i in range(0, masses.weights.size, _BATCH)
    ]
    squares = 0.0 if masses.squares is None else float(masses.squares.sum())
    window = masses.window(lmax)[alm_degrees(lmax)]
    return _Field(coverage.source.name, np.sum(batches, axis=0) * window, coverage.weight, squares)


def _transform(
    chunks: Iterable[Catalog], coverage: Coverage, lmax: int, min_overlap: float
) -> _Field:
    alm = np.zeros(alm_degrees(lmax).size, dtype=complex)
    batch: list[tuple[Floats, Floats]] = []
    weight = squares = 0.0
    outline, sample = coverage.outline, _Subsample()

    def flush() -> None:
        vectors, weights = (np.concatenate(column) for column in zip(*batch, strict=True))
        batch.clear()
        alm[:] += alm_of_points(vectors, weights, lmax)

    with progress.task("Galaxy harmonics"):
        for chunk in chunks:
            if sample.first is None:
                chunk, outline = match_frames(chunk, outline)
            elif chunk.frame != sample.first.frame:
                chunk = replace(chunk, frame=chunk.frame or sample.first.frame)
            sample.add(chunk)
            inside = outline.locate(chunk)[1] if coverage.is_mask else slice(None)
            weights = chunk.weights_or_ones[inside]
            weight, squares = weight + float(weights.sum()), squares + float(weights @ weights)
            batch.append((chunk.vectors(outline.frame)[inside].astype(np.float32), weights))
            if sum(weights.size for _, weights in batch) >= _BATCH:
                flush()
        catalog, name = sample.catalog()
        coverage.admit(catalog, outline, min_overlap)
        if weight**2 <= squares:
            raise InputError(f"{name} has fewer than two weighted objects inside the mask.")
        if batch:
            flush()
    return _Field(name, alm, weight, squares)


class _Subsample:
    """Evenly spaced rows of a stream of chunks, in bounded memory, for the overlap check."""

    def __init__(self) -> None:
        self.first: Catalog | None = None
        self._rows = np.empty((0, 3))
        self._stride, self._seen = 1, 0

    def add(self, chunk: Catalog) -> None:
        self.first = self.first or chunk
        rows = slice(-self._seen % self._stride, None, self._stride)
        columns = (chunk.lon_deg, chunk.lat_deg, chunk.weights_or_ones)
        self._rows = np.vstack([self._rows, np.column_stack([c[rows] for c in columns])])
        self._seen += len(chunk)
        while len(self._rows) > _OVERLAP_SAMPLE:
            self._rows, self._stride = self._rows[::2], 2 * self._stride

    def catalog(self) -> tuple[Catalog, str]:
        """The subsample, and the name of the whole."""
        if self.first is None:
            raise InputError("A catalog has no rows with weight. Check it and its weights.")
        name = self.first.name
        label = name if self._stride == 1 else f"one row in {self._stride} of {name}"
        lon, lat, weights = self._rows.T
        return Catalog(lon, lat, weights, self.first.frame, label), name
