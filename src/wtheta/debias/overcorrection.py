"""The clustering that the weights remove, in closed form.

The slopes' errors are A d, for the overdensity d on the fit's pixels, whose covariance is C. The
weights then change the covariance of the field by S A C A' S' - S A C - C A' S', for maps S.
Since they multiply the density, that is a share of 1 + w, if the three-point function is
hierarchical.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Complexes, Floats
from wtheta.debias.basis import MapBasis
from wtheta.sphere.harmonics import cross_spectrum
from wtheta.sphere.pixels import pixel_area_sr
from wtheta.weights import WeightsFit
from wtheta.weights.covariance import PixelCovariance
from wtheta.weights.design import pixel_window_squared
from wtheta.weights.spectrum import TYPICAL, fit_covariance, prior_like


@dataclass(frozen=True, eq=False)
class _Bin:
    """`gain` takes the sums with the fit's fields to the basis. `pixels` is the likeliest C."""

    fit: WeightsFit
    gain: Floats
    pixels: PixelCovariance
    galaxies: Complexes


def over_correction(
    basis: MapBasis,
    fits: Sequence[WeightsFit],
    galaxies: Complexes,
    pairs: Sequence[tuple[int, int]],
    spectra: Floats | None,
) -> Floats:
    """The expected share of 1 + w that the weights add, for each pair of tracers in turn.

    `galaxies` holds the harmonics of each weighted overdensity on the basis' fine grid. `spectra`
    has each bin's theory, whose shape stands in for the largest modes, which the maps hide.
    """
    bins = []
    for index, fit in enumerate(fits):
        prior = TYPICAL if spectra is None else prior_like(spectra[index])
        pixels = fit_covariance(fit.prepared, fit.overdensity, fit.pixel_covariance.shot, prior)
        gain = basis.from_slopes @ fit.prepared.to_slopes @ fit.posterior.gain
        bins.append(_Bin(fit, gain, pixels, galaxies[index]))
    return np.concatenate(
        [_auto(basis, bins[a]) if a == b else _cross(basis, bins[a], bins[b]) for a, b in pairs]
    )


def _auto(basis: MapBasis, own: _Bin) -> Floats:
    # The posterior has A C A' for the fit's cautious C, and what a ridge prior leaves unfitted.
    linear, pixels = own.fit.choice.fit, own.pixels
    surplus = linear.covariance(own.fit.pixel_covariance) - linear.covariance(pixels)
    errors = basis.covariance(own.fit) - own.gain @ surplus @ own.gain.T
    removed = _removed(basis, own, pixels.spectrum, pixels.diagonal)
    return np.einsum("tij,ij->t", basis.correlations, errors) - 2 * removed


def _cross(basis: MapBasis, *both: _Bin) -> Floats:
    first, second = sorted(both, key=lambda each: each.fit.nside)
    coarse, fine = first.pixels.design, second.pixels.design
    spectrum = np.sqrt(first.pixels.clustering * second.pixels.clustering[: coarse.lmax + 1])
    spectrum *= _correlation(basis, first, second, spectrum)
    truncated = np.ascontiguousarray(second.fit.choice.fit.alm[:, fine.degrees <= coarse.lmax])
    shared = coarse.products(first.fit.choice.fit.alm, truncated, spectrum)
    removed = sum(_removed(basis, each, spectrum, 0.0) for each in both)
    return np.einsum("tij,ij->t", basis.correlations, first.gain @ shared @ second.gain.T) - removed


def _removed(basis: MapBasis, own: _Bin, spectrum: Floats, diagonal: Floats | float) -> Floats:
    """The correlation function of S A C, where C has this spectrum and diagonal."""
    design, linear, grid = own.pixels.design, own.fit.choice.fit, basis.at_nside(own.fit.nside)
    spectrum = np.pad(spectrum, (0, design.lmax + 1 - spectrum.size))
    fields = design.filtered(linear.alm, spectrum) + diagonal * linear.fields
    rows = design.footprint.pixels.searchsorted(grid.correlator.cells.pixels)
    return grid.correlator.paired(grid.alm, grid.correlator.harmonics(own.gain @ fields[:, rows]))


def _correlation(basis: MapBasis, first: _Bin, second: _Bin, if_full: Floats) -> float:
    """The correlation coefficient of two bins' clustering, taken as the same on all scales.

    `if_full` is their cross-spectrum for a coefficient of 1, and `first` has the coarser fit.
    """
    correlator, lmax = basis.fine.correlator, 3 * first.fit.nside // 2
    cells = correlator.cells
    sky = np.sum(cells.fraction**2) * pixel_area_sr(cells.nside) / (4 * np.pi)
    found = cross_spectrum(first.galaxies, second.galaxies, correlator.lmax)[: lmax + 1] / sky
    expected = if_full[: lmax + 1] * pixel_window_squared(cells.nside, lmax)
    weights = (2 * np.arange(lmax + 1) + 1) * expected
    for each in (first, second):
        expected /= np.sqrt(pixel_window_squared(each.fit.nside, lmax))
        weights /= each.pixels.spectrum[: lmax + 1] + each.pixels.noise_spectrum
    return float(np.clip(weights @ found / (weights @ expected), -1, 1))
