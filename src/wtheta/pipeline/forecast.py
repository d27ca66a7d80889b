"""A forecast from a configuration or from plain numbers, and its files."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from wtheta.bao.forecast import Forecast, forecast_bao
from wtheta.bao.photoz import PhotoZSample, PhotoZSlice
from wtheta.errors import InputError
from wtheta.io.folder import OutputFolder
from wtheta.io.nz import read_nz
from wtheta.io.rows import write_rows
from wtheta.io.vectors_load import densities_per_sr
from wtheta.pipeline.bao_settings import Bao
from wtheta.pipeline.config import Config, as_config
from wtheta.pipeline.inputs import read_coverage, read_layout
from wtheta.pipeline.simulation import complete_tracers
from wtheta.survey import AngularBins, Footprint, Tracer
from wtheta.theory import Cosmology

TABLE, FIGURE = "forecast.ecsv", "forecast.pdf"
_MOST_BINS = 20


def forecast_config(
    config: Config | str | Path,
    *,
    cosmology: Cosmology | None = None,
    area_deg2: float | None = None,
    **options: Any,
) -> Forecast:
    """Forecast the survey of a configuration. The keywords of `forecast_bao` override it."""
    config = as_config(config)
    cosmology, tracers = cosmology or config.cosmology, read_layout(config).tracers
    if config.tracers[0].has_data and not config.survey.randoms:
        tracers = complete_tracers(config, tracers, _mask(config))[0]
    slices = []
    for own, tracer in zip(config.tracers, tracers, strict=True):
        if not (cosmology and tracer.nz and tracer.density_per_sr and tracer.bias):
            raise InputError(
                f"A forecast needs the cosmology, and the n(z), density_per_arcmin2 and bias of "
                f"{tracer.name}. Add what is missing to the configuration."
            )
        if own.photo_z and own.photo_z_error:
            slices.append(
                PhotoZSlice(*own.photo_z, own.photo_z_error, tracer.density_per_sr, tracer.bias)
            )
    assert cosmology is not None
    settings = (config.bao or Bao()).options()
    settings["bins"] = AngularBins.parse(config.measure.bins)
    if not config.measure.cross:
        settings["cross"] = "none"
    sample = PhotoZSample(slices) if len(slices) == len(tracers) else tracers
    area = _mask(config).area_deg2 if area_deg2 is None else area_deg2
    return forecast_bao(sample, cosmology, area, **settings | options)


def _mask(config: Config) -> Footprint:
    survey = config.survey
    if (survey.mask or survey.box) and isinstance(mask := read_coverage(config), Footprint):
        return mask
    raise InputError("A forecast needs the area. Give a mask in [survey], or --area.")


def describe_sample(
    densities_per_arcmin2: Sequence[float],
    biases: Sequence[float],
    *,
    nz: str | Path | None = None,
    photo_z_edges: Sequence[float] | None = None,
    photo_z_errors: Sequence[float] | None = None,
) -> PhotoZSample | list[Tracer]:
    """Each list has a value for each bin, or one for all. A single density is the total.

    With photo-z bins and errors, `nz` is optional, and is the whole sample's. Without them it has
    the true n(z) of each bin.
    """
    nzs = read_nz(nz) if nz else []
    if (photo_z_edges is None) != (photo_z_errors is None) or not (nzs or photo_z_edges):
        raise InputError("Give both --photo-z and --photo-z-error, or else each bin's n(z) (--nz).")
    if photo_z_edges and len(nzs) > 1:
        raise InputError(
            f"{nz} has {len(nzs)} n(z). Give the whole sample's alone, or leave out --photo-z and "
            "--photo-z-error to forecast those bins."
        )
    count = len(photo_z_edges) - 1 if photo_z_edges else len(nzs)
    if not 1 <= count <= _MOST_BINS:
        raise InputError(f"There are {count} redshift bins. A forecast takes 1 to {_MOST_BINS}.")
    densities = densities_per_sr(densities_per_arcmin2)
    lists = {"--density": densities, "--bias": biases, "--photo-z-error": photo_z_errors or [0]}
    for option, values in lists.items():
        if len(values) not in ({1, count} if photo_z_edges or option != "--density" else {count}):
            raise InputError(
                f"{option} has {len(values)} value(s). Give one for each of {count} bins."
            )
    columns = np.transpose([np.resize(values, count) for values in lists.values()]).tolist()
    if photo_z_edges is None:
        return [Tracer(f"bin {i}", nzs[i], *row[:2]) for i, row in enumerate(columns)]
    slices = [
        PhotoZSlice(*ends, error, density, bias)
        for ends, (density, bias, error) in zip(pairwise(photo_z_edges), columns, strict=True)
    ]
    sample = PhotoZSample(slices, nzs[0] if nzs else None)
    return sample.with_total(densities[0]) if len(densities) == 1 else sample


def forecast_folder(path: Path) -> OutputFolder:
    """Refuse at once a folder where writing a forecast could destroy a file."""
    return OutputFolder(
        path,
        (TABLE, FIGURE),
        (),
        manifest="forecast.json",
        format_name="wtheta-forecast",
        format_version=1,
    )


def write_forecast(folder: OutputFolder, forecast: Forecast) -> None:
    from wtheta.report.forecast import forecast_figure

    rows = [each.row() for each in (forecast.survey, *forecast.scans)]
    with folder.drafts() as drafts:
        write_rows(drafts / TABLE, rows, "wtheta-forecast-scans", "The expected error on alpha.")
        forecast_figure(forecast).savefig(drafts / FIGURE)
        folder.publish(drafts, forecast.as_dict())
