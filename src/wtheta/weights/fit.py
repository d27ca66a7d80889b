"""From galaxies and property maps to a fit."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from wtheta import progress
from wtheta.errors import InputError
from wtheta.limits import MAX_FIT_NSIDE
from wtheta.sphere.pixels import pixel_area_sr
from wtheta.survey import Catalog, CountMap, Footprint, SkyMap
from wtheta.survey.missing import MAX_MISSING
from wtheta.weights.density import align, overdensity, sample_on
from wtheta.weights.estimators import choose_fit
from wtheta.weights.options import FitOptions
from wtheta.weights.posterior import by_chain, closed_form, with_ridge
from wtheta.weights.prepared import PreparedMaps, degrade
from wtheta.weights.result import WeightsFit, on_shared_area
from wtheta.weights.spectrum import fit_covariance
from wtheta.weights.stack import stack_maps
from wtheta.weights.transforms import SecondOrder, with_products

logger = logging.getLogger(__name__)

# Under 1% of the pixels that expect this many galaxies are empty by chance.
_GALAXIES_PER_PIXEL = 5
# Finer fits cost several times more and gain little, since maps vary most on large scales.
_USUAL_FINEST_NSIDE = 256
_USUAL_MOST_PIXELS = 150_000
# With fewer pixels than this, the clustering is poorly measured.
_USUAL_FEWEST_PIXELS = 250


def fit_weights(
    galaxies: Catalog | CountMap, footprint: Footprint, maps: Iterable[SkyMap], **options: Any
) -> WeightsFit:
    """`fit_samples` for one sample."""
    return fit_samples([galaxies], footprint, maps, **options)[0]


def fit_samples(
    samples: Sequence[Catalog | CountMap],
    footprint: Footprint,
    maps: Iterable[SkyMap],
    *,
    nside: int | None = None,
    second_order: SecondOrder = "none",
    min_overlap: float = 0.5,
    max_missing: float = MAX_MISSING,
    **options: Any,
) -> list[WeightsFit]:
    """Fit each redshift bin's density as a linear function of the maps, which are read once.

    `maps` may be a generator, which then need not hold them all in memory. `nside` is the fit's
    resolution, by default from each sample's density. `second_order` adds the maps' "squares", or
    "all" their products. `options` are those of `FitOptions`. All the fits keep the same area.
    """
    settings = FitOptions(**options)
    aligned = []
    for sample in samples:
        galaxies, footprint = align(
            sample, footprint, min_overlap=min_overlap, max_missing=max_missing
        )
        aligned.append(galaxies)
        if nside is not None:
            check_resolution(galaxies, nside)
    fits: list[WeightsFit] = []
    prepared: dict[int, PreparedMaps] = {}
    with progress.task("Fitting the weights", len(aligned)) as advance:
        stack = with_products(stack_maps(footprint, maps, max_missing=max_missing), second_order)
        for galaxies in aligned:
            finest = stack.finest_map_nside
            own = choose_nside(galaxies, footprint, finest=finest) if nside is None else nside
            if own not in prepared:
                prepared[own] = degrade(stack, own, drop_wild=settings.method == "auto")
            fits.append(fit := _fit(galaxies, stack.footprint, prepared[own], settings))
            logger.info(
                "Fitted %s on %s pixels at nside %d. %s",
                *(galaxies.name, f"{len(fit.prepared.coarse):,}", fit.nside, fit.choice.reason),
            )
            advance(1)
    return on_shared_area(fits)


def fit_prepared(
    galaxies: Catalog | CountMap,
    prepared: PreparedMaps,
    *,
    min_overlap: float = 0.5,
    **options: Any,
) -> WeightsFit:
    """`fit_weights` on maps from `prepare_maps`, which many samples can share."""
    settings = FitOptions(**options)
    check_resolution(galaxies, prepared.coarse.nside)
    galaxies, fine = align(
        galaxies, prepared.stack.footprint, min_overlap=min_overlap, max_missing=0
    )
    return _fit(galaxies, fine, prepared, settings)


def choose_nside(
    galaxies: Catalog | CountMap, footprint: Footprint, *, finest: int = MAX_FIT_NSIDE
) -> int:
    """The finest resolution with five galaxies a pixel, within the range where fits work well.

    It is never finer than a count map, nor than `finest` unless that leaves too few pixels.
    """
    nside = nside_for_count(sample_on(galaxies, footprint).effective_count, footprint, finest)
    return min(nside, galaxies.nside) if isinstance(galaxies, CountMap) else nside


def nside_for_count(count: float, footprint: Footprint, finest: int) -> int:
    """`choose_nside` for a catalog of this many galaxies."""
    nside = min(
        _nside_for(count, footprint, _GALAXIES_PER_PIXEL),
        _nside_for(_USUAL_MOST_PIXELS, footprint, 1),
        _USUAL_FINEST_NSIDE,
        finest,
    )
    return min(max(nside, 2 * _nside_for(_USUAL_FEWEST_PIXELS, footprint, 1)), MAX_FIT_NSIDE)


def _nside_for(count: float, footprint: Footprint, per_pixel: float) -> int:
    """The finest resolution at which `count` things in the footprint leave `per_pixel` a pixel."""
    exact = np.sqrt(count / per_pixel * pixel_area_sr(1) / footprint.area_sr)
    return 1 << max(0, int(np.floor(np.log2(exact))))


def _fit(
    galaxies: Catalog | CountMap, fine: Footprint, prepared: PreparedMaps, options: FitOptions
) -> WeightsFit:
    if not set(options.subtract) <= set(range(len(prepared.names))):
        raise InputError(
            f"subtract is {list(options.subtract)}. Give indices of the {len(prepared.names)} "
            "map(s), from 0."
        )
    sample = sample_on(galaxies, fine, prepared.usable)
    field, poisson = overdensity(sample, prepared.coarse, galaxies.name)
    pixels = fit_covariance(prepared, field, poisson)
    choice = choose_fit(options.method, pixels, field)
    if options.method == "mcmc" and choice.estimator == "gls":
        plain = by_chain(pixels, field)
    else:
        plain = closed_form(choice.fit, pixels, field)
    posterior = with_ridge(plain) if options.ridge and plain.mean.size else plain
    return WeightsFit(prepared, options, field, pixels, choice, posterior, plain)


def check_resolution(galaxies: Catalog | CountMap, nside: int) -> None:
    if isinstance(galaxies, CountMap) and nside > galaxies.nside:
        raise InputError(
            f"{galaxies.name} has nside {galaxies.nside}, so it cannot be fitted at nside {nside}. "
            f"Give --nside {galaxies.nside} or less, or a catalog."
        )
