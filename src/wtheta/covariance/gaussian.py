"""The analytic covariance: on the mask where that is known, and else that of Chan et al."""

from typing import Literal

import numpy as np

from wtheta.arrays import Floats
from wtheta.covariance.layout import (
    assemble,
    distinct_bins_rad,
    mode_weights,
    shot_noise,
    sky_share,
    white_sum,
)
from wtheta.covariance.masked import masked_matrix, node_count
from wtheta.errors import InputError
from wtheta.sphere.legendre import bin_averaged_legendre
from wtheta.survey import CovarianceTerm, DataVector
from wtheta.theory import Cosmology, Damping, angular_spectra

Form = Literal["auto", "mask", "fsky"]

# lmax times the narrowest bin's width. Beyond it only pure shot noise is left, summed analytically.
_L_WIDTH, _MIN_LMAX = 40, 4000
_MAX_TABLE = 60_000_000


def gaussian_covariance(
    vector: DataVector,
    cosmology: Cosmology,
    *,
    form: Form = "auto",
    nonlinear: bool = True,
    damping: Damping = "auto",
    lmax: int | None = None,
) -> CovarianceTerm:
    """The covariance of any auto- and cross-correlations. The vector's own w is not used.

    It takes the vector's area and bins (see `bin_edges_deg`), and each tracer's n(z), bias and
    density. The `form` is "mask" if the vector has its geometry (see `with_mask`), and else "fsky",
    which is Eqs. 9-12. Linear spectra lack the small-scale power that sets the small eigenvalues,
    so halofit is the default. `lmax` defaults to a converged value. A harmonic estimate has its
    own window, and simulated fields their own resolution.
    """
    if form not in ("auto", "mask", "fsky"):
        raise InputError(f"The Gaussian covariance has no form {form!r}. Use auto, mask or fsky.")
    sky_share(vector), shot_noise(vector)  # Refuse before the spectra are computed.
    is_masked = form == "mask" or (form == "auto" and vector.geometry is not None)
    lmax = highest_multipole(vector, is_masked=is_masked, lmax=lmax)
    spectra = angular_spectra(cosmology, vector.tracers, lmax, nonlinear=nonlinear, damping=damping)
    if vector.resolved_power is not None:
        ell, share = vector.resolved_power
        spectra = spectra * np.interp(np.arange(lmax + 1), ell, share, right=0)
    if is_masked:
        return CovarianceTerm(masked_matrix(vector, spectra), name="The Gaussian covariance")
    return CovarianceTerm(gaussian_matrix(vector, spectra), name="The f_sky Gaussian covariance")


def highest_multipole(vector: DataVector, *, is_masked: bool, lmax: int | None = None) -> int:
    """Where the sums converge, unless `lmax` is given. Refused if the tables would be too large."""
    bins = distinct_bins_rad(vector)
    lmax = lmax or max(_MIN_LMAX, int(_L_WIDTH / np.diff(bins).min()))
    lmax = lmax if vector.window is None else vector.window.size - 1
    by_multipole = lmax * max(len(bins), len(vector.tracers) ** 2)
    if max(by_multipole, is_masked * node_count(lmax) * len(bins) ** 2) > _MAX_TABLE:
        raise InputError(
            f"The Gaussian covariance of bins as narrow as {np.degrees(np.diff(bins).min()):.2g} "
            f"deg needs {lmax:,} multipoles, too many for these {len(vector)} points. "
            "Use wider bins, or leave out the narrowest."
        )
    return lmax


def gaussian_matrix(vector: DataVector, spectra: Floats) -> Floats:
    """Eqs. 9-12 for given spectra without shot noise, shape (n, n, l), taken as zero beyond."""
    bins, noise, window = distinct_bins_rad(vector), shot_noise(vector), vector.window
    lmax = spectra.shape[2] - 1 if window is None else window.size - 1
    spectra = spectra[..., : lmax + 1] + noise[..., None]
    legendre = bin_averaged_legendre(bins[:, 0], bins[:, 1], lmax)
    if window is not None:
        legendre *= window
    modes = mode_weights(lmax)
    white = white_sum(bins) if window is None else (legendre * modes) @ legendre.T

    def table(i: int, j: int, m: int, n: int) -> Floats:
        pure = noise[i, m] * noise[j, n] + noise[i, n] * noise[j, m]
        rest = spectra[i, m] * spectra[j, n] + spectra[i, n] * spectra[j, m] - pure
        return (legendre * (modes * rest)) @ legendre.T + pure * white

    return assemble(vector, table)
