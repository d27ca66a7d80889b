"""Catalogs and count maps, checked against their coverage and reduced to weighted points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wtheta.arrays import Floats, Ints
from wtheta.errors import InputError
from wtheta.measure.coverage import Coverage
from wtheta.measure.tree import Forest, build_forest
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, CountMap, Footprint
from wtheta.survey.counts import align_counts, check_one_nside
from wtheta.survey.overlap import match_frames


@dataclass(frozen=True, eq=False)
class Sample:
    """Points in the coverage's frame, each standing for `counts` objects.

    weights: shape (n, weightings), summed over a point's objects.
    squares: the same shape: the part of a point's squared weight that is its objects' own.
    """

    name: str
    vectors: Floats
    counts: Floats
    weights: Floats
    squares: Floats

    @classmethod
    def of_objects(cls, name: str, vectors: Floats, weights: Floats) -> Self:
        """One object a point. Weights are scaled to a largest value of 1, so no sum overflows."""
        if (np.count_nonzero(weights, axis=0) < 2).any():
            raise InputError(f"{name} has fewer than two weighted objects inside the mask.")
        weights = weights / weights.max(axis=0)
        return cls(name, vectors, np.ones(len(vectors)), weights, weights**2)

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def effective_number(self) -> Floats:
        """For each weighting, the number of unweighted objects with the same shot noise."""
        return self.weights.sum(axis=0) ** 2 / self.squares.sum(axis=0)

    def forest(self, patch: Ints, n_patches: int) -> Forest:
        columns = np.column_stack([self.counts, self.weights])
        return build_forest(self.vectors, columns, patch, n_patches)


def from_catalogs(
    catalogs: Sequence[Catalog],
    weightings: Sequence[Sequence[Floats | None]],
    coverage: Coverage,
    min_overlap: float,
) -> list[Sample]:
    """`weightings` has each catalog's weight columns. Rows with no weight in any are left out."""
    outline, samples = coverage.outline, []
    for catalog, columns in zip(catalogs, weightings, strict=True):
        weights = np.column_stack([_checked(catalog, column) for column in columns])
        if not (used := weights.max(axis=1) > 0).all():
            catalog, weights = catalog.select(used), weights[used]
        catalog, outline = match_frames(_unweighted(catalog), outline)
        inside = coverage.admit(catalog, outline, min_overlap)
        vectors = catalog.vectors(outline.frame)
        if not inside.all():
            vectors, weights = vectors[inside], weights[inside]
        samples.append(Sample.of_objects(catalog.name, vectors, weights))
    return samples


def coverage_of(mask: Footprint | Catalog) -> Coverage:
    if isinstance(mask, Catalog) and mask.weights is not None and not mask.weights.all():
        mask = mask.select(mask.weights > 0)
    return Coverage(mask)


def _checked(catalog: Catalog, weights: Floats | None) -> Floats:
    if weights is None:
        return np.ones(len(catalog))
    return (
        catalog if weights is catalog.weights else replace(catalog, weights=weights)
    ).weights_or_ones


def _unweighted(catalog: Catalog) -> Catalog:
    return (
        catalog
        if catalog.weights is None or catalog.weights.all()
        else replace(catalog, weights=None)
    )


def from_count_maps(
    maps: Sequence[CountMap], mask: Footprint, min_overlap: float
) -> tuple[list[Sample], Coverage]:
    """The counts at the centres of the mask's pixels, at the maps' common resolution."""
    check_one_nside(maps)
    placed = []
    for counts in maps:
        counts, mask = align_counts(counts, mask, min_overlap=min_overlap)
        placed.append(counts)
    footprint = mask.at_nside(maps[0].nside)
    samples = []
    for counts in placed:
        values = counts.on(footprint).astype(np.float64)
        held = values > 0
        centres = hp.pixel_centres(footprint.nside, footprint.pixels[held])
        column = values[held, None]
        samples.append(
            Sample(counts.name, centres, np.maximum(np.rint(values[held]), 1), column, column)
        )
    return samples, Coverage(footprint)


def reference_sample(coverage: Coverage, n_weightings: int) -> Sample:
    """The R of literal counts: the randoms, or a count map's pixel centres."""
    source = coverage.source
    if isinstance(source, Catalog):
        weights = np.repeat(source.weights_or_ones[:, None], n_weightings, axis=1)
        return Sample.of_objects(source.name, source.vectors(None), weights)
    fraction = source.fraction.astype(np.float64)[:, None]
    centres = hp.pixel_centres(source.nside, source.pixels)
    return Sample(source.name, centres, np.ones(len(source)), fraction, np.zeros_like(fraction))
