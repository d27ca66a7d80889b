"""The folder that holds a fit's weights."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wtheta.io.catalogs import write_catalog
from wtheta.io.folder import OutputFolder
from wtheta.io.maps import write_map, write_mask
from wtheta.io.source import SourceLike, parse_source
from wtheta.survey import Catalog, CountMap
from wtheta.weights import WeightsFit

FORMAT, VERSION = "wtheta-weights", 1
MODEL, WEIGHTS, MASK = "model.json", "weights.fits", "mask.fits"
CATALOG, COUNTS = "catalog.fits", "counts.fits"


def describe_fit(fit: WeightsFit) -> dict[str, object]:
    """A fit's numbers, for JSON. Lists have one entry a map, in the order given."""
    prepared = fit.prepared
    weights = fit.weights.values if fit.has_weights else None
    return {
        "maps": prepared.names,
        "slope": fit.slope,
        "slope_covariance": fit.slope_covariance,
        "mean": prepared.mean,
        "left_out": [prepared.dropped.get(index) for index in range(len(prepared.names))],
        "chi2_null": fit.chi2_null,
        "dof": fit.coefficients.size,
        "method": fit.method,
        "estimator": fit.choice.estimator,
        "reason": fit.choice.reason,
        "agreement_p": fit.choice.agreement_p,
        "smoothing_ell": fit.choice.smoothing_ell,
        "nside": fit.nside,
        "weights_nside": prepared.stack.footprint.nside,
        "cut": fit.cut,
        "area_deg2": fit.footprint.area_deg2 if fit.has_weights else 0.0,
        "cut_area_deg2": fit.cut_area_deg2,
        "missing_area_deg2": prepared.missing_area_deg2,
        "wild_area_deg2": prepared.wild_area_deg2,
        "weight_range": None if weights is None else np.array([weights.min(), weights.max()]),
    }


def weights_folder(folder: str | Path, inputs: Iterable[SourceLike] = ()) -> OutputFolder:
    """The folder for a fit. Refused if writing would replace an input, or a file of the user's."""
    return OutputFolder(
        Path(folder),
        (WEIGHTS, MASK, CATALOG, COUNTS),
        [parse_source(each).path for each in inputs],
        manifest=MODEL,
        format_name=FORMAT,
        format_version=VERSION,
    )


def write_weights(folder: str | Path, fit: WeightsFit, galaxies: Catalog | CountMap) -> None:
    """Write the model, the weight map, the cut mask and the weighted galaxies, all or none.

    An earlier fit in the folder is replaced, unless its files were edited.
    """
    output = weights_folder(folder)
    with output.drafts() as drafts:
        write_map(drafts / WEIGHTS, fit.weights)
        write_mask(drafts / MASK, fit.footprint)
        if isinstance(galaxies, Catalog):
            write_catalog(drafts / CATALOG, fit.weighted_catalog(galaxies))
        else:
            write_map(drafts / COUNTS, fit.weighted_counts(galaxies))
        output.publish(drafts, describe_fit(fit))
