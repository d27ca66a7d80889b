"""Taking the property maps as far as a fit would, short of the fit itself."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from wtheta import progress
from wtheta.limits import count_templates
from wtheta.pipeline.checkup import MapFacts
from wtheta.pipeline.cost import Fitting
from wtheta.pipeline.findings import Findings
from wtheta.pipeline.inputs import Galaxies, map_readers
from wtheta.pipeline.weights_settings import Weights
from wtheta.survey import Footprint, SkyMap
from wtheta.weights.fit import check_resolution, choose_nside, nside_for_count
from wtheta.weights.prepared import degrade
from wtheta.weights.stack import MapStack, check_stack_size, stack_maps
from wtheta.weights.transforms import with_products


class MapCheck:
    """Each map is read once, and tried alone, so that no map's fault hides another's.

    Simulated maps are not made. Without a mask, the maps are only read.
    """

    def __init__(self, settings: Weights, mask: Footprint | None, findings: Findings) -> None:
        self._settings, self._mask, self._findings = settings, mask, findings
        self.facts: list[MapFacts] = []
        self._stack: MapStack | None = None
        maps = self._sound_maps()
        if (first := next(maps, None)) and mask:
            with findings.step():
                stack = stack_maps(mask, chain([first], maps), max_missing=settings.max_missing)
                self._stack = with_products(stack, settings.second_order)
        deque(maps, maxlen=0)  # Those after a refusal of the whole stack.

    def _sound_maps(self) -> Iterator[SkyMap]:
        readers = map_readers(self._settings)
        with progress.task("Reading the maps", len(readers)) as advance:
            for read in readers:
                with self._findings.step():
                    sky_map = read()
                    if self._mask:
                        self.facts.append(_facts(sky_map, self._mask, self._settings.max_missing))
                        yield sky_map
                advance(1)

    def fitting(self, samples: Sequence[Galaxies | float]) -> Fitting:
        """Try each sample's resolution. A simulated one is given by its number of galaxies."""
        settings, stack = self._settings, self._stack
        fine = stack.footprint if stack else self._mask
        assert fine is not None
        finest = stack.finest_map_nside if stack and not settings.simulated_maps else fine.nside
        nsides = [min(self._nside(each, finest), fine.nside) for each in samples]
        templates = count_templates(settings.n_maps, settings.second_order)
        with self._findings.step():
            check_stack_size(templates, len(fine), "The last map")
        for nside in sorted(set(nsides)):
            with self._findings.step():
                if stack:
                    degrade(stack, nside, drop_wild=settings.method == "auto")
        return Fitting(templates, len(fine), fine.nside, nsides)

    def _nside(self, sample: Galaxies | float, finest: int) -> int:
        given, mask = self._settings.nside, self._mask
        assert mask is not None
        if not isinstance(sample, Galaxies):
            return given or nside_for_count(sample, mask, finest)
        with self._findings.step():
            check_resolution(sample, given or 1)
        return given or choose_nside(sample, mask, finest=finest)


def _facts(sky_map: SkyMap, mask: Footprint, max_missing: float) -> MapFacts:
    alone = stack_maps(mask, [sky_map], max_missing=max_missing)
    (layer,) = alone.layers
    values, areas = layer.values[alone.known], alone.footprint.fraction[alone.known].astype(float)
    spread = (values.min(), np.average(values, weights=areas), values.max())
    share = 1 - layer.missing_area_deg2 / mask.area_deg2
    return MapFacts(layer.name, layer.nside, share, *(layer.offset + float(x) for x in spread))
