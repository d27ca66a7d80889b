"""What every analytic covariance takes from a data vector: bins, area, shot noise and row order."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.sphere.legendre import cap_areas_sr
from wtheta.sphere.pixels import DEG2_PER_SR
from wtheta.survey import AngularBins, Catalog, DataVector, Footprint

_SKY_DEG2 = 4 * np.pi * np.degrees(1) ** 2
_MAX_UNEVENNESS = 0.1
_RESOLUTION_NODES = 150


def with_mask(vector: DataVector, mask: Footprint | Catalog) -> DataVector:
    """The vector with the area and the geometry of a mask, or of a random catalog.

    A measured vector has them already. The tracers' densities stay as they are.
    """
    from wtheta.measure.geometry import mask_geometry  # With numba, which a fit does not need.
    from wtheta.measure.samples import coverage_of

    coverage = coverage_of(mask)
    bins = AngularBins(np.unique(bin_edges_deg(vector).round(10)))
    geometry = mask_geometry(coverage, bins)
    return replace(vector, area_deg2=coverage.area_sr * DEG2_PER_SR, geometry=geometry)


def with_resolution(vector: DataVector, held: Floats, wanted: Floats) -> DataVector:
    """The vector of simulated fields whose spectra are `held`, where theory has `wanted`.

    Both have shape (n, n, l). Fields on cells lack the power within a cell, which sets the
    smallest eigenvalues of a covariance at any angle.
    """
    size = min(held.shape[2], wanted.shape[2])
    ell = np.unique(np.linspace(0, size - 1, _RESOLUTION_NODES).astype(int))
    share = np.mean(np.diagonal(held[..., ell]) / np.diagonal(wanted[..., ell]), axis=1)
    return replace(vector, resolved_power=np.array([ell, np.maximum(share, 0)]))


def bin_edges_deg(vector: DataVector) -> Floats:
    """Each row's edges. Unstated ones are taken to touch, if evenly spaced in theta or its log."""
    if vector.edges_deg is not None:
        return vector.edges_deg
    edges = np.empty((len(vector), 2))
    for pair in vector.tracer_pairs:
        rows = vector.rows(*pair)
        rows = rows[np.argsort(vector.theta_deg[rows])]
        edges[rows] = _touching_bins(vector.theta_deg[rows])
    return edges


def distinct_bins_rad(vector: DataVector) -> Floats:
    """The angular bins that occur, as sorted rows of lower and upper edge."""
    return np.unique(np.radians(bin_edges_deg(vector)), axis=0)


def assemble(vector: DataVector, table: Callable[[int, int, int, int], Floats]) -> Floats:
    """The matrix of all rows. `table(i, j, m, n)` is the full-sky covariance of w_ij and w_mn in
    the distinct bins."""
    f_sky, matrix = sky_share(vector), np.empty((len(vector), len(vector)))
    bin_of_row = np.unique(np.radians(bin_edges_deg(vector)), axis=0, return_inverse=True)[1]
    for first, second in combinations_with_replacement(vector.tracer_pairs, 2):
        rows, columns = vector.rows(*first), vector.rows(*second)
        block = table(*first, *second)[np.ix_(bin_of_row[rows], bin_of_row[columns])] / f_sky
        matrix[np.ix_(rows, columns)], matrix[np.ix_(columns, rows)] = block, block.T
    return matrix


def mode_weights(lmax: int) -> Floats:
    """(2l + 1) / (4 pi)^2, for l from 0."""
    return (2 * np.arange(lmax + 1) + 1) / (4 * np.pi) ** 2


def white_sum(bins_rad: Floats) -> Floats:
    """The sum of (2l + 1) P_l P'_l / (4 pi)^2 over all l: shared area over 4 pi and both areas."""
    low, high = cap_areas_sr(bins_rad.T)
    shared = np.maximum(np.minimum.outer(high, high) - np.maximum.outer(low, low), 0)
    return shared / np.outer(high - low, high - low) / (4 * np.pi)


def sky_share(vector: DataVector) -> float:
    """f_sky."""
    area = vector.area_deg2
    if area is None or not 0 < area < 1.001 * _SKY_DEG2:
        raise InputError(
            f"The Gaussian covariance needs the survey's area, which is {area or 'unknown'}. Give "
            f"the mask (--mask), up to {_SKY_DEG2:,.0f} deg2 (--area), or a covariance (--cov)."
        )
    return area / _SKY_DEG2


def shot_noise(vector: DataVector) -> Floats:
    """The white spectrum of each pair of tracers, shape (n, n).

    Randoms add their own. Tracers whose randoms have the very same density shared those randoms.
    """
    if missing := [tracer.name for tracer in vector.tracers if tracer.density_per_sr is None]:
        raise InputError(
            f"The Gaussian covariance needs the galaxy density of {', '.join(missing)}. "
            "Give it (--density), or a covariance (--cov)."
        )
    galaxies = np.array([tracer.density_per_sr for tracer in vector.tracers])
    randoms = np.array([tracer.randoms_per_sr or np.inf for tracer in vector.tracers])
    return np.diag(1 / galaxies) + np.equal.outer(randoms, randoms) / randoms


def _touching_bins(theta: Floats) -> Floats:
    if theta.size > 2:
        linear, logarithmic = (np.ptp(s) / s.mean() for s in np.diff([theta, np.log(theta)]))
        if min(linear, logarithmic) < _MAX_UNEVENNESS:
            is_log = logarithmic < linear
            x = np.log(theta) if is_log else theta
            middle = (x[:-1] + x[1:]) / 2
            edges = np.concatenate([[2 * x[0] - middle[0]], middle, [2 * x[-1] - middle[-1]]])
            edges = np.exp(edges) if is_log else np.maximum(edges, 0)
            return np.column_stack([edges[:-1], edges[1:]])
    raise InputError(
        "The Gaussian covariance needs the bins' widths, and the angles are not evenly spaced in "
        "theta or its log. Give a covariance (--cov), or data with their bin edges."
    )
