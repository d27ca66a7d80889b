"""From galaxies and property maps to a fit."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from wtheta import progress
from wtheta.errors import InputError
from wtheta.sphere.pixels import pixel_area_sr
from wtheta.survey import Catalog, CountMap, Footprint, SkyMap
from wtheta.survey.missing import MAX_MISSING
from wtheta.weights.covariance import fit_covariance
from wtheta.weights.density import align, overdensity, sample_on
from wtheta.weights.estimators import METHODS, Method, choose_fit
from wtheta.weights.prepared import MAX_FIT_NSIDE, PreparedMaps, degrade
from wtheta.weights.result import WeightsFit
from wtheta.weights.stack import stack_maps

logger = logging.getLogger(__name__)

# Under 1% of the pixels that expect this many galaxies are empty by chance.
_GALAXIES_PER_PIXEL = 5
# Finer fits cost several times more and gain little, since maps vary most on large scales.
_USUAL_FINEST_NSIDE = 256
_USUAL_MOST_PIXELS = 150_000
# With fewer pixels than this, the clustering is poorly measured.
_USUAL_FEWEST_PIXELS = 250


def fit_weights(
    galaxies: Catalog | CountMap,
    footprint: Footprint,
    maps: Iterable[SkyMap],
    *,
    method: Method = "auto",
    nside: int | None = None,
    cut: float = 0.2,
    min_overlap: float = 0.5,
    max_missing: float = MAX_MISSING,
) -> WeightsFit:
    """Fit the galaxy density as a linear function of the maps.

    `method` is "gls" for Wagoner et al.'s Eq. 10, "ols" for coverage-weighted least squares, or
    "auto", which guards against wild pixels and imperfect maps. `nside` is the fit's resolution,
    by default from the density. Area where the fitted systematics exceed `cut` in absolute value
    is removed. `maps` may be a generator, which then need not hold them all in memory.
    """
    options = {"cut": cut, "min_overlap": min_overlap, "max_missing": max_missing}
    return fit_samples([galaxies], footprint, maps, method=method, nside=nside, **options)[0]


def fit_samples(
    samples: Sequence[Catalog | CountMap],
    footprint: Footprint,
    maps: Iterable[SkyMap],
    *,
    method: Method = "auto",
    nside: int | None = None,
    cut: float = 0.2,
    min_overlap: float = 0.5,
    max_missing: float = MAX_MISSING,
) -> list[WeightsFit]:
    """`fit_weights` for several redshift bins, which read and prepare the maps once."""
    _check_options(method, cut)
    aligned = []
    for sample in samples:
        galaxies, footprint = align(
            sample, footprint, min_overlap=min_overlap, max_missing=max_missing
        )
        aligned.append(galaxies)
        if nside is not None:
            _check_resolution(galaxies, nside)
    fits: list[WeightsFit] = []
    prepared: dict[int, PreparedMaps] = {}
    with progress.task("Fitting the weights", len(aligned)) as advance:
        stack = stack_maps(footprint, maps, max_missing=max_missing)
        # Inside a map's pixels there is nothing to fit, and steps at their edges to mislead.
        finest = max(layer.nside for layer in stack.layers)
        for galaxies in aligned:
            own = choose_nside(galaxies, footprint, finest=finest) if nside is None else nside
            if own not in prepared:
                prepared[own] = degrade(stack, own, drop_wild=method == "auto")
            fits.append(_fit(galaxies, stack.footprint, prepared[own], method, cut))
            advance(1)
    return fits


def fit_prepared(
    galaxies: Catalog | CountMap,
    prepared: PreparedMaps,
    *,
    method: Method = "auto",
    cut: float = 0.2,
    min_overlap: float = 0.5,
) -> WeightsFit:
    """`fit_weights` on maps from `prepare_maps`, which many samples can share."""
    _check_options(method, cut)
    _check_resolution(galaxies, prepared.coarse.nside)
    galaxies, fine = align(
        galaxies, prepared.stack.footprint, min_overlap=min_overlap, max_missing=0
    )
    return _fit(galaxies, fine, prepared, method, cut)


def choose_nside(
    galaxies: Catalog | CountMap, footprint: Footprint, *, finest: int = MAX_FIT_NSIDE
) -> int:
    """The finest resolution with five galaxies a pixel, within the range where fits work well.

    It is never finer than a count map, nor than `finest` unless that leaves too few pixels.
    """
    count = sample_on(galaxies, footprint).effective_count
    nside = min(
        _nside_for(count, footprint, _GALAXIES_PER_PIXEL),
        _nside_for(_USUAL_MOST_PIXELS, footprint, 1),
        _USUAL_FINEST_NSIDE,
        finest,
    )
    nside = max(nside, 2 * _nside_for(_USUAL_FEWEST_PIXELS, footprint, 1))
    return min(nside, MAX_FIT_NSIDE, galaxies.nside if isinstance(galaxies, CountMap) else nside)


def _nside_for(count: float, footprint: Footprint, per_pixel: float) -> int:
    """The finest resolution at which `count` things in the footprint leave `per_pixel` a pixel."""
    exact = np.sqrt(count / per_pixel * pixel_area_sr(1) / footprint.area_sr)
    return 1 << max(0, int(np.floor(np.log2(exact))))


def _fit(
    galaxies: Catalog | CountMap,
    fine: Footprint,
    prepared: PreparedMaps,
    method: Method,
    cut: float,
) -> WeightsFit:
    sample = sample_on(galaxies, fine, prepared.usable)
    field, poisson = overdensity(sample, prepared.coarse, galaxies.name)
    design = prepared.design
    pixels = fit_covariance(design, prepared.bands, field, poisson)
    choice = choose_fit(method, pixels, field)
    coefficients = design.to_modes @ (choice.fit.fields @ field)
    covariance = design.to_modes @ choice.fit.covariance(pixels) @ design.to_modes.T
    logger.info(
        f"Fitted {galaxies.name} on {field.size:,} pixels at nside {prepared.coarse.nside}. "
        + choice.reason
    )
    return WeightsFit(prepared, method, choice, pixels, coefficients, covariance, cut)


def _check_options(method: str, cut: float) -> None:
    if method not in METHODS:
        raise InputError(f"The method is {method!r}. Give one of {', '.join(METHODS)}.")
    if not 0 < cut < 1:
        raise InputError(
            f"The cut is {cut:g}. Give a value above 0 and below 1, where weights stay positive."
        )


def _check_resolution(galaxies: Catalog | CountMap, nside: int) -> None:
    if isinstance(galaxies, CountMap) and nside > galaxies.nside:
        raise InputError(
            f"{galaxies.name} has nside {galaxies.nside}, so it cannot be fitted at nside {nside}. "
            f"Give --nside {galaxies.nside} or less, or a catalog."
        )
