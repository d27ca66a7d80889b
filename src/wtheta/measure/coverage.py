"""Where galaxies could have been seen, given as a mask or as a random catalog."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numba import njit

from wtheta.arrays import Bools, Floats, Ints
from wtheta.cache import checksum
from wtheta.measure.masses import Masses
from wtheta.sphere import pixels as hp
from wtheta.survey import Catalog, Footprint
from wtheta.survey.overlap import confirm_overlap

# Roughness is tabulated for nside 1, 2, 4, ..., 2^(_ORDERS - 1).
_ORDERS = 24
_RANDOMS_PER_PIXEL = 10
_LEAST_AMONG_RANDOMS = 0.97


@dataclass(frozen=True, eq=False)
class Coverage:
    """The selection function that the mask terms integrate over. Randoms have positive weights."""

    source: Footprint | Catalog
    _masses: dict[int, Masses] = field(default_factory=dict)

    @property
    def is_mask(self) -> bool:
        return isinstance(self.source, Footprint)

    @cached_property
    def digest(self) -> str:
        """A checksum of the content."""
        source = self.source
        if isinstance(source, Footprint):
            return checksum(source.nside, source.pixels, source.fraction)
        return checksum(source.lon_deg, source.lat_deg, source.weights)

    @cached_property
    def cells(self) -> tuple[int, Ints, Floats]:
        """An nside, and sorted pixels with their weights. A pixel may repeat."""
        source = self.source
        if isinstance(source, Footprint):
            return source.nside, source.pixels, source.fraction
        return self._randoms.nside, self._randoms.pixels, self._randoms.weights

    @cached_property
    def _randoms(self) -> Masses:
        assert isinstance(self.source, Catalog)
        return Masses.of_points(self.source.vectors(None), self.source.weights_or_ones)

    @cached_property
    def weight(self) -> float:
        """The total weight: a mask's area in steradians, or the sum over the randoms."""
        return self.area_sr if self.is_mask else float(self.cells[2].sum())

    @cached_property
    def outline(self) -> Footprint:
        """The mask. For randoms, coarse pixels that hold them and a barely covered rim around."""
        source = self.source
        if isinstance(source, Footprint):
            return source
        finest = np.sqrt(hp.pixel_area_sr(1) * len(source) / _RANDOMS_PER_PIXEL / self.area_sr)
        nside = min(hp.nside_at_least(finest / 2), hp.MAX_NSIDE)
        held, weights, _ = self.cells_at(nside)
        pixels = np.union1d(held, hp.grid(nside).neighbors(held))
        pixels = pixels[pixels >= 0]
        fraction = hp.lookup(held, weights / weights.max(), pixels, 1e-9)
        return Footprint(nside, pixels, fraction, source.frame, source.name)

    def admit(self, catalog: Catalog, outline: Footprint, min_overlap: float) -> Bools:
        """Check a catalog against the outline, with its frame settled, and say which rows count.

        A mask leaves out the objects beyond it. Randoms draw no border, so all objects count, and
        nearly all must be among them.
        """
        if self.is_mask:
            return confirm_overlap(catalog, outline, min_overlap=min_overlap)
        least = max(min_overlap, _LEAST_AMONG_RANDOMS) if min_overlap else 0
        fate = "count as clustering, since no random lies near them"
        return np.ones_like(confirm_overlap(catalog, outline, min_overlap=least, fate=fate))

    def holds(self, vectors: Floats) -> bool:
        """Whether most of these positions are among the randoms' own, to 2 arcsec."""
        nside, pixels, _ = self.cells
        sample = vectors[:: max(1, len(vectors) // 100)]
        return bool(hp.locate(pixels, hp.pixels_of(nside, sample))[1].mean() > 0.5)

    def cells_at(self, nside: int) -> tuple[Ints, Floats, Floats]:
        """The covered pixels at `nside`, their weights, and the randoms' squared weights."""
        if isinstance(self.source, Footprint):
            footprint = self.source.at_nside(nside)
            areas = footprint.fraction * np.float64(hp.pixel_area_sr(nside))
            return footprint.pixels, areas, np.zeros_like(areas)
        own_nside, pixels, weights = self.cells
        coarse, starts = hp.group_by_parent(pixels, own_nside, nside)
        return coarse, np.add.reduceat(weights, starts), np.add.reduceat(weights**2, starts)

    def masses(self, nside: int) -> Masses:
        """Points at this resolution. Ask for the finest first: the others are made from it."""
        if nside not in self._masses:
            if finer := [known for known in self._masses if known > nside]:
                made = self._masses[min(finer)].condensed(nside)
            elif isinstance(self.source, Footprint):
                made = Masses.of_footprint(self.source, nside)
            else:
                own = self._randoms
                made = own if own.nside == nside else own.condensed(nside)
            self._masses[nside] = made
        return self._masses[nside]

    @property
    def area_sr(self) -> float:
        """The mask's area. For randoms, that of the uniform mask with as many close pairs."""
        if isinstance(self.source, Footprint):
            return self.source.area_sr
        return 1 / float(self._variances.sum())

    @property
    def roughness(self) -> Floats:
        """The share of the coverage's mean square that first shows at nside 1, 2, 4, ..."""
        shares = self._variances[1:] / self._variances.sum()
        # An edge adds half as much at each finer level, even if it runs between pixels.
        for order in range(1, _ORDERS):
            shares[order] = max(shares[order], shares[order - 1] / 2)
        return shares

    @cached_property
    def _variances(self) -> Floats:
        """The integral of the normalised coverage squared: its mean's part, then each level's."""
        nside, pixels, weights = self.cells
        pairs, counts = _pairs_in_cells(pixels, weights, nside.bit_length())
        if not self.is_mask:  # Self pairs are not structure, nor are repeated positions.
            pairs, counts = pairs - pairs[-1], counts - counts[-1]
        scale = (
            1 / hp.pixel_area_sr(1) * 4.0 ** np.arange(pairs.size) / weights.sum(dtype=float) ** 2
        )
        squares = np.append(1 / (4 * np.pi), pairs * scale)
        steps = np.diff(np.maximum.accumulate(squares))
        if not self.is_mask:
            # A step within the randoms' own noise is not structure.
            error = np.maximum.accumulate(squares[1:]) * np.sqrt(2 / np.maximum(counts, 1))
            steps[(steps < 3 * error) | (counts < 200)] = 0
        return np.pad(np.append(squares[0], steps), (0, _ORDERS - steps.size))


@njit(cache=True, nogil=True)
def _pairs_in_cells(pixels: Ints, weights: Floats, orders: int) -> tuple[Floats, Floats]:
    """For nside 1, 2, 4, ...: the weight and the number of ordered pairs that share a pixel."""
    pairs, counts = np.zeros(orders), np.zeros(orders)
    mass, number = np.zeros(orders), np.zeros(orders)
    for i in range(len(pixels)):
        mass[orders - 1] += weights[i]
        number[orders - 1] += 1
        changed = pixels[i] ^ pixels[i + 1] if i + 1 < len(pixels) else 1 << 62
        order = orders - 1
        while changed and order >= 0:
            pairs[order] += mass[order] ** 2
            counts[order] += number[order] ** 2
            if order:
                mass[order - 1] += mass[order]
                number[order - 1] += number[order]
            mass[order] = number[order] = 0
            changed >>= 2
            order -= 1
    return pairs, counts
