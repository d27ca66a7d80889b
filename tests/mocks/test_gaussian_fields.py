"""Gaussian fields have their spectra's covariance, also where the high multipoles repeat."""

import healpy
import numpy as np
import pytest
from numpy.polynomial.legendre import legval

from wtheta.mocks import gaussian
from wtheta.mocks.synthetic import box_footprint
from wtheta.survey import Footprint

LMAX, DRAWS, NSIDE = 2048, 250, 4096
ELL = np.arange(LMAX + 1)
SPECTRUM = 1 / (ELL + 30.0) ** 1.5


def points(lon_deg):
    pixels = healpy.ang2pix(NSIDE, lon_deg, -50.0, nest=True, lonlat=True)
    return Footprint(NSIDE, pixels, np.ones(len(pixels)))


def worst_pull(cells):
    """Of the sample covariance of two correlated fields, against the Legendre sum."""
    mixing = np.array([[1, 0.6], [0.6, 2]])
    fields = gaussian.GaussianFields(mixing[..., None] * SPECTRUM, cells)
    rng = np.random.default_rng(0)
    samples = np.array([fields.draw(rng).ravel() for _ in range(DRAWS)], float)
    centres = np.transpose(healpy.pix2vec(NSIDE, cells.pixels, nest=True))
    cosines = np.clip(centres @ centres.T, -1, 1)
    truth = np.kron(mixing, legval(cosines, (2 * ELL + 1) * SPECTRUM / (4 * np.pi)))
    errors = np.sqrt((np.outer(np.diag(truth), np.diag(truth)) + truth**2) / DRAWS)
    return fields.copies, np.abs((samples.T @ samples / DRAWS - truth) / errors).max()


def test_repeating_the_high_multipoles_keeps_the_covariance():
    copies, pull = worst_pull(points([0, 0.1, 0.5, 3, 8, 15, 22.5]))
    assert copies > 4
    assert pull < 4


def test_copies_that_overlap_fail_that_test(monkeypatch):
    monkeypatch.setattr(gaussian, "_copies", lambda *_: 16)
    assert worst_pull(points([0, 0.1, 0.5, 3, 8, 15, 22.5]))[1] > 4


@pytest.mark.parametrize(
    ("ra", "dec", "copies"),
    [((-54, 54), (-60, -40), 3), ((0, 170), (-10, 10), 2), ((0, 30), (80, 90), 1)],
)
def test_the_copies_fit_around_the_axis(ra, dec, copies):
    assert gaussian._copies(box_footprint(64, ra, dec), np.radians(2.5)) == copies
