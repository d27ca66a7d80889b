"""The folder that holds a fit's weights."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wtheta.errors import InputError
from wtheta.io.atomic import atomic_file
from wtheta.io.catalogs import write_catalog
from wtheta.io.jsontext import to_json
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
        "weights_nside": fit.footprint.nside,
        "cut": fit.cut,
        "area_deg2": fit.footprint.area_deg2,
        "cut_area_deg2": fit.cut_area_deg2,
        "missing_area_deg2": prepared.missing_area_deg2,
        "wild_area_deg2": prepared.wild_area_deg2,
        "weight_range": np.array([fit.weights.values.min(), fit.weights.values.max()]),
    }


def check_folder(folder: Path, inputs: Iterable[SourceLike] = ()) -> None:
    """Refuse a folder where `write_weights` would replace an input, or a file of the user's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the output.")
    present = [
        path for name in (MODEL, WEIGHTS, MASK, CATALOG, COUNTS) if (path := folder / name).exists()
    ]
    for source in (parse_source(each).path for each in inputs):
        if source.exists() and any(source.samefile(path) for path in present):
            raise InputError(
                f"Writing to {folder} would replace the input {source}. Use another folder."
            )
    if present and not _holds_a_fit(folder):
        raise InputError(
            f"{present[0]} exists and is not from an earlier fit. Move it, or use another folder."
        )


def write_weights(folder: str | Path, fit: WeightsFit, galaxies: Catalog | CountMap) -> None:
    """Write the model, the weight map, the cut mask and the weighted galaxies, all or none.

    An earlier fit in the folder is replaced.
    """
    folder = Path(folder)
    check_folder(folder)
    model = {"format": FORMAT, "version": VERSION} | describe_fit(fit)
    with (
        atomic_file(folder / MODEL) as model_draft,
        tempfile.TemporaryDirectory(dir=folder, prefix=".") as name,
    ):
        drafts = Path(name)
        model_draft.write_text(to_json(model, indent=2) + "\n", encoding="utf-8")
        write_map(drafts / WEIGHTS, fit.weights)
        write_mask(drafts / MASK, fit.footprint)
        if isinstance(galaxies, Catalog):
            write_catalog(drafts / CATALOG, fit.weighted_catalog(galaxies))
        else:
            write_map(drafts / COUNTS, fit.weighted_counts(galaxies))
        for stale in (CATALOG, COUNTS):
            (folder / stale).unlink(missing_ok=True)
        for draft in list(drafts.iterdir()):
            draft.replace(folder / draft.name)


def _holds_a_fit(folder: Path) -> bool:
    try:
        return json.loads((folder / MODEL).read_bytes())["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False
