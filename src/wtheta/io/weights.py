"""The folder that holds a fit's weights."""

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from wtheta.errors import InputError
from wtheta.io.catalogs import read_catalog, write_catalog
from wtheta.io.fileset import source_files
from wtheta.io.folder import OutputFolder
from wtheta.io.maps import read_map, read_mask, write_map, write_mask
from wtheta.io.source import SourceLike, reading
from wtheta.sphere.region import Region
from wtheta.survey import Catalog, CountMap
from wtheta.survey.overlap import confirm_overlap, match_frames
from wtheta.weights import Trend, WeightMap, WeightsFit, density_trends
from wtheta.weights.census import take_census

logger = logging.getLogger(__name__)

FORMAT, VERSION = "wtheta-weights", 1
MODEL, WEIGHTS, SPARSE_WEIGHTS, MASK = "model.json", "weights.fits", "weights.hsp", "mask.fits"
CATALOG, COUNTS = "catalog.fits", "counts.fits"
_APPLIED, _BOUNDARY = "applied.json", "boundary.npy"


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
        "dof": fit.dof,
        "method": fit.options.method,
        "estimator": fit.choice.estimator,
        "reason": fit.choice.reason,
        "agreement_p": fit.choice.agreement_p,
        "smoothing_ell": fit.choice.smoothing_ell,
        "nside": fit.nside,
        "weights_nside": prepared.stack.footprint.nside,
        "cut": fit.options.cut,
        "ridge_width": fit.posterior.prior_width,
        "subtracted": list(fit.options.subtract),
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
        (WEIGHTS, SPARSE_WEIGHTS, MASK, CATALOG, COUNTS, _BOUNDARY),
        [file for each in inputs for file in source_files(each)],
        manifest=MODEL,
        format_name=FORMAT,
        format_version=VERSION,
    )


def write_weights(
    folder: str | Path,
    fit: WeightsFit,
    galaxies: Catalog | CountMap,
    trends: Sequence[Trend] | None = None,
) -> dict[str, object]:
    """Write the model, the weight map, the cut mask and the weighted galaxies, all or none.

    An earlier fit in the folder is replaced, unless its files were edited. The result is the
    model: `describe_fit` with the diagnostics. `trends` are computed unless given.
    """
    output, weighted = weights_folder(folder), fit.weighted(galaxies)
    model = describe_fit(fit) | {
        "trends": [
            asdict(each) for each in (density_trends([fit])[0] if trends is None else trends)
        ],
        "before_cut": asdict(take_census(galaxies, fit.prepared.stack.footprint)),
        "after_cut": asdict(take_census(galaxies, fit.footprint)),
    }
    with output.drafts() as drafts:
        for name in (WEIGHTS, SPARSE_WEIGHTS):
            write_map(drafts / name, fit.weights.sky_map)
        write_mask(drafts / MASK, fit.footprint)
        if region := fit.footprint.region:
            np.save(drafts / _BOUNDARY, np.append(region.nside, region.bounds))
        if isinstance(weighted, Catalog):
            _write_rows(drafts / CATALOG, weighted)
        else:
            write_map(drafts / COUNTS, weighted)
        output.publish(drafts, model)
    return model


def read_model(folder: str | Path) -> dict[str, Any]:
    """The numbers of a stored fit."""
    path = Path(folder) / MODEL
    with reading(path):
        content = path.read_bytes()
    try:
        model = json.loads(content)
        if (model["format"], model["format_version"]) == (FORMAT, VERSION):
            return model
    except ValueError, KeyError, TypeError:
        pass
    raise InputError(f"{path} is not a model that this wtheta reads. Give a folder of weights.")


def read_weights(folder: str | Path) -> WeightMap:
    """A stored fit's weights, to apply to any catalog of the survey."""
    files, mask = read_model(folder)["files"], read_mask(Path(folder) / MASK)
    if _BOUNDARY in files:
        with reading(Path(folder) / _BOUNDARY):
            stored = np.load(Path(folder) / _BOUNDARY, allow_pickle=False)
        mask = replace(mask, region=Region(int(stored[0]), stored[1:]))
    stated = "" if mask.frame else ",frame=equatorial"  # Neither has a frame, and they agree.
    values = read_map(f"{Path(folder) / WEIGHTS}{stated}").on(mask)
    if np.isnan(values).any():
        raise InputError(f"The weights in {folder} do not cover its mask. Fit them again.")
    return WeightMap(mask, values.astype(np.float64))


def apply_weights(
    model_folder: str | Path,
    source: SourceLike,
    out: str | Path,
    *,
    weight: str | None = None,
    min_overlap: float = 0.5,
) -> Catalog:
    """Give another catalog of the survey a stored fit's weights, and write it in `out`."""
    output = OutputFolder(
        Path(out),
        [CATALOG],
        source_files(source),
        manifest=_APPLIED,
        format_name=f"{FORMAT}-applied",
        format_version=VERSION,
    )
    weights, model = read_weights(model_folder), read_model(model_folder)
    if model["subtracted"]:
        logger.warning("This fit subtracts some maps from w(theta). Its weights leave them in.")
    catalog, mask = match_frames(read_catalog(source, weight=weight), weights.footprint)
    if (share := mask.locate(catalog)[1].mean()) < min_overlap or not share:
        confirm_overlap(catalog, mask, min_overlap=min_overlap)  # Names the likely cause.
    weighted = weights.weighted_catalog(catalog)
    with output.drafts() as drafts:
        _write_rows(drafts / CATALOG, weighted)
        output.publish(drafts, {"catalog": catalog.name, "model": model["files"]})
    return weighted


def _write_rows(path: Path, catalog: Catalog) -> None:
    """A bin that was selected from a larger input says which rows it has."""
    is_part = len(catalog) < catalog.input_length
    write_catalog(path, catalog, {"ROW": catalog.input_rows} if is_part else None)
