"""Property maps made ready for a fit: degraded, standardised and rotated (Eqs. 2-7)."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wtheta.arrays import Bools, Floats, Ints
from wtheta.errors import InputError
from wtheta.limits import MAX_FIT_NSIDE
from wtheta.sphere import pixels as hp
from wtheta.survey import Footprint, SkyMap
from wtheta.survey.missing import MAX_MISSING, area_deg2
from wtheta.weights.bands import BandPowers
from wtheta.weights.design import Design
from wtheta.weights.screening import fluctuation_scale, redundant_maps, wild_pixels
from wtheta.weights.stack import MapStack, stack_maps

logger = logging.getLogger(__name__)

MAX_FIT_PIXELS = 4_000_000


@dataclass(frozen=True, eq=False)
class PreparedMaps:
    """All that a fit needs and that does not depend on the galaxies, for use with many samples.

    `usable` marks the pixels of `stack.footprint` that enter the fit, and `coarse` is their area
    at the fit's resolution. `mean` (Eq. 4) and `scale` (Eq. 5) have one entry a map.
    `rotation` (Eq. 7) has shape (n_maps, n_modes), with rows of zeros for the maps in `dropped`,
    which gives the reason by index. `modes` holds the eigenmaps, shape (n_modes, len(coarse)).
    `from_slopes` gives their coefficients for any slopes of the maps, dropped ones too.
    """

    stack: MapStack
    usable: Bools
    coarse: Footprint
    mean: Floats
    scale: Floats
    rotation: Floats
    modes: Floats
    from_slopes: Floats
    dropped: dict[int, str]
    wild_area_deg2: Floats

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self.stack.layers)

    @property
    def missing_area_deg2(self) -> Floats:
        return np.array([layer.missing_area_deg2 for layer in self.stack.layers])

    @property
    def used(self) -> list[int]:
        """The maps that are fitted."""
        return [index for index in range(len(self.names)) if index not in self.dropped]

    @property
    def to_slopes(self) -> Floats:
        """What turns the eigenmaps' coefficients into the maps' slopes."""
        return self.rotation / self.scale[:, None]

    @cached_property
    def design(self) -> Design:
        """The fit's templates, in pixels and in harmonics."""
        nsides = [self.stack.layers[index].nside for index in self.used]
        return Design(self.coarse, self.modes, self.rotation[self.used], nsides)

    @cached_property
    def bands(self) -> BandPowers:
        """The response of the residual's band powers, which is most of the cost of a first fit."""
        return BandPowers(self.design)

    def split(
        self, slope: Floats, subtract: Sequence[int], rows: Ints | None = None
    ) -> tuple[Floats, Floats | float]:
        """`combine` for the maps that scale the density, and for those in `subtract`."""
        added = np.isin(np.arange(slope.size), subtract) * slope
        return self.combine(slope - added, rows), self.combine(added, rows) if subtract else 0.0

    def combine(self, slope: Floats, rows: Ints | None = None) -> Floats:
        """The sum of slope times (map - mean) on these pixels of `stack.footprint`, or on all."""
        layers = self.stack.layers
        if rows is not None:
            total = slope @ np.array([layer.values[rows] for layer in layers], np.float64)
        else:
            total = np.concatenate([slope @ values for _, values in self.stack.chunks()])
        return total - slope @ (self.mean - [layer.offset for layer in layers])


def prepare_maps(
    footprint: Footprint,
    maps: Iterable[SkyMap],
    *,
    nside: int,
    drop_wild: bool = True,
    max_missing: float = MAX_MISSING,
) -> PreparedMaps:
    """Prepare maps for fits at `nside`, or at the finest resolution of the inputs if that is less.

    Area where a map has no value is left out, up to the share `max_missing`. With `drop_wild`,
    so is each pixel of the fit where a map is so far out that it would set the slope alone.
    """
    return degrade(stack_maps(footprint, maps, max_missing=max_missing), nside, drop_wild=drop_wild)


def degrade(stack: MapStack, nside: int, *, drop_wild: bool) -> PreparedMaps:
    """Eqs. 2-7 for maps that are already on the footprint."""
    fine = stack.footprint
    hp.check_nside(nside, "--nside")
    if nside > fine.nside:
        logger.info(f"No input is finer than nside {fine.nside}, so the fit is made there.")
        nside = fine.nside
    pixels, starts = hp.group_by_parent(fine.pixels, fine.nside, nside)
    _check_size(nside, pixels.size, len(stack.layers), fine.name)
    fraction = np.where(stack.known, fine.fraction, 0).astype(np.float64)
    coarse, values = stack.on_cells(fraction, nside)

    wild, wild_area = _find_wild(stack, coarse, values, drop_wild)
    keep = np.isin(pixels, coarse.pixels[~wild], assume_unique=True)
    usable = stack.known & np.repeat(keep, np.diff(starts, append=len(fine)))
    coarse, values = coarse.select(~wild), values[:, ~wild]
    _check_size(nside, len(coarse), len(stack.layers), fine.name)

    mean = np.average(values, axis=1, weights=coarse.fraction)
    values = values - mean[:, None]
    covariance = (values * coarse.fraction) @ values.T / coarse.fraction.sum()
    dropped = redundant_maps(stack.layers, covariance, _covariance(stack, fraction * usable, mean))
    for index, reason in dropped.items():
        name = stack.layers[index].name
        logger.warning(f"{name} {reason}. It is left out of the fit and has no slope.")
    used = np.setdiff1d(np.arange(len(values)), list(dropped))
    scale = np.ones(len(values))
    scale[used] = [fluctuation_scale(row) for row in values[used]]
    rotation = _rotation(covariance / np.outer(scale, scale), used)
    modes = rotation.T @ (values / scale[:, None])
    mean += [layer.offset for layer in stack.layers]
    weighted = modes * coarse.fraction
    from_slopes = weighted @ values.T / np.sum(weighted * modes, axis=1, keepdims=True)
    return PreparedMaps(
        stack, usable, coarse, mean, scale, rotation, modes, from_slopes, dropped, wild_area
    )


def _check_size(nside: int, n_pixels: int, n_maps: int, name: str) -> None:
    if nside > MAX_FIT_NSIDE or n_pixels > MAX_FIT_PIXELS:
        raise InputError(
            f"{name} has {n_pixels:,} pixels at nside {nside}, and a fit takes at most "
            f"{MAX_FIT_PIXELS:,} at nside {MAX_FIT_NSIDE}. Lower --nside: the weights keep the "
            "maps' full resolution."
        )
    if n_pixels < (fewest := 30 + 3 * n_maps):
        raise InputError(
            f"{name} has {n_pixels} usable pixels at nside {nside}, and fitting {n_maps} map(s) "
            f"and the clustering needs {fewest}. Raise --nside, or give finer or fewer maps."
        )


def _find_wild(
    stack: MapStack, coarse: Footprint, values: Floats, drop: bool
) -> tuple[Bools, Floats]:
    """Name the maps with wild pixels. Return the pixels to drop, and their area by map."""
    wild = np.array([wild_pixels(row) for row in values])
    for layer, row, flagged in zip(stack.layers, values, wild, strict=True):
        if flagged.any():
            action = "left out" if drop else "fitted as given; the default method leaves them out"
            logger.warning(
                f"{layer.name} has {flagged.sum():,} wild pixel(s) at nside {coarse.nside}, on "
                f"{area_deg2(coarse, flagged):,.3g} deg2, reaching "
                f"{row[np.abs(row).argmax()] + layer.offset:.4g} against a median of "
                f"{np.median(row) + layer.offset:.4g}. They are {action}."
            )
    wild &= drop
    return np.logical_or.reduce(wild), np.array([area_deg2(coarse, flagged) for flagged in wild])


def _covariance(stack: MapStack, fraction: Floats, mean: Floats) -> Floats:
    """The maps' covariance matrix at full resolution."""
    total = np.zeros((mean.size, mean.size))
    for run, values in stack.chunks():
        values -= mean[:, None]
        values *= np.sqrt(fraction[run])
        total += values @ values.T
    return total / fraction.sum()


def _rotation(covariance: Floats, used: Ints) -> Floats:
    rotation = np.zeros((len(covariance), used.size))
    rotation[used] = np.linalg.eigh(covariance[np.ix_(used, used)])[1][:, ::-1]
    return rotation
