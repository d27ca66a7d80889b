"""The Gaussian covariance of Chan et al., Eqs. 9-12, which knows the area but not the mask."""

from itertools import combinations_with_replacement

import numpy as np

from wtheta.arrays import Floats
from wtheta.errors import InputError
from wtheta.sphere.legendre import bin_averaged_legendre, cap_areas_sr
from wtheta.survey import CovarianceTerm, DataVector
from wtheta.theory import Cosmology, Damping, angular_spectra

_SKY_DEG2 = 4 * np.pi * np.degrees(1) ** 2
# lmax times the narrowest bin's width. Beyond it only pure shot noise is left, summed analytically.
_L_WIDTH, _MIN_LMAX = 40, 4000
_MAX_TABLE = 60_000_000
_MAX_UNEVENNESS = 0.1


def gaussian_covariance(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    nonlinear: bool = True,
    damping: Damping = "auto",
    lmax: int | None = None,
) -> CovarianceTerm:
    """The covariance of any auto- and cross-correlations. The vector's own w is not used.

    It takes the vector's area and bins (see `bin_edges_deg`), and each tracer's n(z), bias and
    density. Linear spectra lack the small-scale power that sets the small eigenvalues, so halofit
    is the default. `lmax` defaults to a converged value. A harmonic estimate has its own window.
    """
    _sky_share(vector), _shot_noise(vector)  # Refuse before the spectra are computed.
    bins = np.unique(np.radians(bin_edges_deg(vector)), axis=0)
    lmax = lmax or max(_MIN_LMAX, int(_L_WIDTH / np.diff(bins).min()))
    lmax = lmax if vector.window is None else vector.window.size - 1
    if lmax * max(len(bins), len(vector.tracers) ** 2) > _MAX_TABLE:
        raise InputError(
            f"The Gaussian covariance of bins as narrow as {np.degrees(np.diff(bins).min()):.2g} "
            f"deg needs {lmax:,} multipoles, too many for these {len(vector)} points. "
            "Use wider bins, or leave out the narrowest."
        )
    spectra = angular_spectra(cosmology, vector.tracers, lmax, nonlinear=nonlinear, damping=damping)
    return CovarianceTerm(gaussian_matrix(vector, spectra), name="The Gaussian covariance")


def gaussian_matrix(vector: DataVector, spectra: Floats) -> Floats:
    """Eqs. 9-12 for given spectra without shot noise, shape (n, n, l), taken as zero beyond."""
    f_sky, noise, window = _sky_share(vector), _shot_noise(vector), vector.window
    bins, bin_of_row = np.unique(np.radians(bin_edges_deg(vector)), axis=0, return_inverse=True)
    lmax = spectra.shape[2] - 1 if window is None else window.size - 1
    spectra = spectra[..., : lmax + 1] + noise[..., None]
    legendre = bin_averaged_legendre(bins[:, 0], bins[:, 1], lmax)
    if window is not None:
        legendre *= window
    modes = (2 * np.arange(lmax + 1) + 1) / (4 * np.pi) ** 2
    white = _white_sum(bins) if window is None else (legendre * modes) @ legendre.T

    matrix = np.empty((len(vector), len(vector)))
    for (i, j), (m, n) in combinations_with_replacement(vector.tracer_pairs, 2):
        pure = noise[i, m] * noise[j, n] + noise[i, n] * noise[j, m]
        rest = spectra[i, m] * spectra[j, n] + spectra[i, n] * spectra[j, m] - pure
        table = (legendre * (modes * rest)) @ legendre.T + pure * white
        rows, columns = vector.rows(i, j), vector.rows(m, n)
        block = table[np.ix_(bin_of_row[rows], bin_of_row[columns])] / f_sky
        matrix[np.ix_(rows, columns)], matrix[np.ix_(columns, rows)] = block, block.T
    return matrix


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


def _white_sum(bins_rad: Floats) -> Floats:
    """The sum of (2l + 1) P_l P'_l / (4 pi)^2 over all l: shared area over 4 pi and both areas."""
    low, high = cap_areas_sr(bins_rad.T)
    shared = np.maximum(np.minimum.outer(high, high) - np.maximum.outer(low, low), 0)
    return shared / np.outer(high - low, high - low) / (4 * np.pi)


def _sky_share(vector: DataVector) -> float:
    area = vector.area_deg2
    if area is None or not 0 < area < 1.001 * _SKY_DEG2:
        raise InputError(
            f"The Gaussian covariance needs the survey's area, which is {area or 'unknown'}. "
            f"Give up to {_SKY_DEG2:,.0f} deg2 (--area), or a covariance (--cov)."
        )
    return area / _SKY_DEG2


def _shot_noise(vector: DataVector) -> Floats:
    if missing := [tracer.name for tracer in vector.tracers if tracer.density_per_sr is None]:
        raise InputError(
            f"The Gaussian covariance needs the galaxy density of {', '.join(missing)}. "
            "Give it (--density), or a covariance (--cov)."
        )
    return np.diag(1 / np.array([tracer.density_per_sr for tracer in vector.tracers]))
