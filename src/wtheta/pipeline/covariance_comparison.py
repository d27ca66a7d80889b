"""Covariances compared over mocks and through the BAO fit, with the tables and figures."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wtheta import progress
from wtheta.arrays import Floats
from wtheta.bao import BaoBatch, FitSettings, fit_bao_batch
from wtheta.bao.selection import choose_rows
from wtheta.covariance import Comparison, invert_covariance, mock_covariance
from wtheta.errors import InputError
from wtheta.io.covariance import with_covariance_file
from wtheta.io.folder import OutputFolder
from wtheta.io.rows import write_rows
from wtheta.io.source import Source, parse_source, suggestion
from wtheta.pipeline.covariance_kinds import CovarianceMaker
from wtheta.pipeline.covariance_settings import NEEDS
from wtheta.survey import CovarianceTerm, DataVector
from wtheta.theory import Cosmology

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

FORMAT, FORMAT_VERSION = "wtheta-covariance-comparison", 1
MANIFEST, MATRICES, FITS, EIGENVALUES = "comparison.json", "matrices", "fits", "eigenvalues"
_FIGURES = ("correlations", "rows", "precision-rows", "eigenvalues", "overlaps", "modes", "chi2")
_OUTPUTS = (
    *(f"{name}.ecsv" for name in (MATRICES, FITS, EIGENVALUES)),
    *(f"{name}.png" for name in _FIGURES),
)
_TEST_MOCKS = "test mocks"
_FIT_COLUMNS = (
    "detected_fraction",
    "alpha_scatter",
    "sigma_mean",
    "coverage_of_mean",
    "chi2_per_dof",
)


@dataclass(frozen=True, eq=False)
class CovarianceStudy:
    """`fits` has the BAO fits under each covariance that can be inverted: of the test mocks, or
    of the data if there are none."""

    comparison: Comparison
    fits: Mapping[str, BaoBatch]

    def matrix_rows(self) -> list[dict[str, object]]:
        """One row for each covariance, over all the points."""
        comparison = self.comparison
        return [
            {
                "covariance": name,
                "n_mocks": term.n_samples or 0,
                "chi2_per_point": comparison.chi2_per_point(name),
                "least_error_ratio": np.nanmin(comparison.error_ratios(name)),
                "greatest_error_ratio": np.nanmax(comparison.error_ratios(name)),
            }
            for name, term in comparison.terms.items()
        ]

    def fit_rows(self) -> list[dict[str, object]]:
        """One row for each covariance and estimator (Chan et al., Table 6).

        The data's own alpha, which may be blind, shows only as its shift from the first row's.
        """
        rows, first = [], None
        for name, batch in self.fits.items():
            for estimator in batch.estimates:
                found = batch.statistics(estimator)
                alpha = found["alpha_mean"]
                first = alpha if first is None else first
                rows.append(
                    {
                        "covariance": name,
                        "estimator": estimator,
                        "alpha_mean": np.nan if self.comparison.samples is None else alpha,
                        "alpha_shift": alpha - first,
                        **{key: found[key] for key in _FIT_COLUMNS},
                        "sigma_before_percival": found["sigma_mean"] / batch.error_factor,
                        "chi2_mean": batch.chi2.mean(),
                        "dof": batch.dof,
                    }
                )
        return rows

    def summary(self) -> dict[str, object]:
        samples = self.comparison.samples
        return {
            "reference": self.comparison.reference,
            "test_mocks": 0 if samples is None else len(samples),
            MATRICES: self.matrix_rows(),
            FITS: self.fit_rows(),
        }


def compare_covariances(
    vector: DataVector,
    covariances: Sequence[str] | Mapping[str, CovarianceTerm],
    *,
    fit: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    **sources: Any,
) -> CovarianceStudy:
    """Compare kinds of covariance and files (``PATH[,mocks=N]``), or named terms of your own.

    `sources` are the keywords of `CovarianceMaker`. The mocks after the first `n_mocks`, or else
    all, are the test mocks. If they are enough to invert, their covariance is the reference.
    `fit` has the options of the BAO fit, which is left out if it is None.
    """
    maker = CovarianceMaker(vector, **sources)
    if not covariances:
        raise InputError(f"There is nothing to compare. Give files, or any of {', '.join(NEEDS)}.")
    if fit is not None and maker.cosmology is None:
        raise InputError("The BAO fit needs a cosmology. Give one (--cosmology), or --no-fit.")
    files = {
        name: _source(name)
        for name in covariances
        if name not in NEEDS and not isinstance(covariances, Mapping)
    }
    folder = None if out is None else _folder(Path(out), [each.path for each in files.values()])
    terms = covariances if isinstance(covariances, Mapping) else _terms(covariances, files, maker)
    samples = _test_mocks(maker)
    comparison = Comparison(vector, {**_reference(samples, maker, terms), **terms}, samples)
    fits = {} if fit is None or not maker.cosmology else _fits(comparison, maker.cosmology, fit)
    study = CovarianceStudy(comparison, fits)
    if folder:
        with folder.drafts() as drafts:
            _write(study, drafts)
            folder.publish(drafts, study.summary())
    return study


def _terms(
    names: Sequence[str], files: Mapping[str, Source], maker: CovarianceMaker
) -> dict[str, CovarianceTerm]:
    """Every file and folder is read before any theory is computed."""
    read = {name: _read(maker.vector, source) for name, source in files.items()}
    for kind in names:
        if kind not in files:
            maker.check(kind)
    with progress.task("Covariances"):
        return {name: read.get(name) or maker.term(name) for name in names}


def _source(name: str) -> Source:
    source = parse_source(name, ["mocks"])
    if not source.path.is_file():
        raise InputError(
            f"{name} is neither a file nor a kind of covariance.{suggestion(name, NEEDS)} "
            f"The kinds are {', '.join(NEEDS)}."
        )
    if not source.options.get("mocks", "2").isdecimal():
        raise InputError(f"{name}: mocks is their number. Write it as in mocks=1000.")
    return source


def _read(vector: DataVector, source: Source) -> CovarianceTerm:
    count = source.options.get("mocks")
    read = with_covariance_file(vector, source.path, int(count) if count else None)
    first, *others = read.covariances.values()
    if others:
        logger.info("Of the terms in %s, the first is compared: %s.", source.path, first.name)
    return first


def _folder(path: Path, inputs: Sequence[Path]) -> OutputFolder:
    return OutputFolder(
        path, _OUTPUTS, inputs, manifest=MANIFEST, format_name=FORMAT, format_version=FORMAT_VERSION
    )


def _test_mocks(maker: CovarianceMaker) -> Floats | None:
    if maker.mocks is None:
        return None
    samples = maker.mock_set.samples
    others = samples[maker.n_mocks or 0 :]
    return others if len(others) > 1 else samples


def _reference(
    samples: Floats | None, maker: CovarianceMaker, named: Collection[str]
) -> dict[str, CovarianceTerm]:
    """The test mocks' own covariance, which is the kind "mocks" if they are all the mocks."""
    if samples is None or len(samples) <= 2 * len(maker.vector):
        return {}
    is_all = len(samples) == len(maker.mock_set.samples)
    return {"mocks" if is_all and "mocks" in named else _TEST_MOCKS: mock_covariance(samples)}


def _fits(
    comparison: Comparison, cosmology: Cosmology, options: Mapping[str, Any]
) -> dict[str, BaoBatch]:
    samples = comparison.vector.w[None] if comparison.samples is None else comparison.samples
    fits = {}
    with progress.task("BAO fits", len(comparison.terms)) as advance:
        for name in comparison.terms:
            vector = comparison.vector_with(name)
            if name in comparison.precisions or _inverts_in_range(vector, cosmology, options):
                fits[name] = fit_bao_batch(vector, samples, cosmology, **options)
            advance(1)
    return fits


def _inverts_in_range(vector: DataVector, cosmology: Cosmology, options: Mapping[str, Any]) -> bool:
    """Too few mocks for all the points may be enough for those that are fitted."""
    selection = choose_rows(vector, cosmology, FitSettings(**options))
    try:
        invert_covariance(selection.vector.select(selection.inside))
    except InputError:
        return False
    return True


def _write(study: CovarianceStudy, folder: Path) -> None:
    comparison = study.comparison
    eigenvalues = [
        {"covariance": name, "mode": index + 1, "eigenvalue": value, "best_overlap": overlap}
        for name in comparison.terms
        for index, (value, overlap) in enumerate(
            zip(comparison.eigenvalues(name), comparison.overlaps(name).max(axis=0), strict=True)
        )
    ]
    for name, rows, description in (
        (MATRICES, study.matrix_rows(), f"Errors are over those of {comparison.reference}."),
        (FITS, study.fit_rows(), "BAO fits under each covariance, over the detections."),
        (EIGENVALUES, eigenvalues, f"Overlaps are with the modes of {comparison.reference}."),
    ):
        if rows:
            write_rows(folder / f"{name}.ecsv", rows, f"{FORMAT}-{name}", description)
    with progress.task("Figures"):
        for name, figure in _figures(study):
            figure.savefig(folder / f"{name}.png", dpi=150)


def _figures(study: CovarianceStudy) -> Iterator[tuple[str, Figure]]:
    from wtheta.report import covariance as draw

    comparison = study.comparison
    yield "correlations", draw.correlation_figure(comparison)
    yield "rows", draw.covariance_rows_figure(comparison)
    yield "eigenvalues", draw.eigenvalue_figure(comparison)
    yield "overlaps", draw.overlap_figure(comparison)
    if comparison.precisions:
        least_noisy = min(comparison.precisions, key=lambda n: bool(comparison.terms[n].n_samples))
        yield "precision-rows", draw.precision_rows_figure(comparison)
        yield "modes", draw.truncation_figure(comparison, least_noisy)
    if study.fits and comparison.samples is not None:
        chi2 = {name: batch.chi2 / batch.dof for name, batch in study.fits.items()}
        yield "chi2", draw.chi2_figure(comparison, chi2)
