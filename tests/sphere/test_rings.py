import healpy
import numpy as np
import pytest

from wtheta.sphere.harmonics import PixelTransform
from wtheta.sphere.rings import CoarseRingTransform


@pytest.mark.parametrize(
    ("colatitudes_deg", "is_coarse"), [((110, 150), True), ((60, 115), True), ((0, 40), False)]
)
def test_it_agrees_with_the_exact_transform(colatitudes_deg, is_coarse):
    nside, lmax, rng = 256, 448, np.random.default_rng(0)
    pixels = np.sort(
        healpy.ring2nest(nside, healpy.query_strip(nside, *np.radians(colatitudes_deg)))
    )
    exact, coarse = (kind(nside, pixels, lmax) for kind in (PixelTransform, CoarseRingTransform))
    assert (coarse._interpolation is not None) == is_coarse
    values = rng.normal(size=pixels.size).astype(np.float32)
    alm = exact.adjoint(values)
    assert np.linalg.norm(coarse.adjoint(values) - alm) < 1e-3 * np.linalg.norm(alm)
    field = exact.synthesise(alm)
    assert np.linalg.norm(coarse.synthesise(alm) - field) < 1e-3 * np.linalg.norm(field)
