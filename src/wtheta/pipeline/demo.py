"""A simulated, contaminated survey with a known alpha, analysed as a real one would be."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from wtheta import progress
from wtheta.errors import InputError
from wtheta.io.catalogs import write_catalog
from wtheta.io.maps import write_map, write_mask
from wtheta.mocks import Contamination, GalaxySampler, LognormalFields
from wtheta.mocks.streams import Purpose, stream
from wtheta.mocks.synthetic import box_footprint, photo_z_bin, property_maps
from wtheta.pipeline.folder import RunFolder
from wtheta.pipeline.run import OUTPUTS, RunResult, run_analysis
from wtheta.sphere.pixels import DEG2_PER_SR
from wtheta.survey import Tracer
from wtheta.theory import PLANCK, angular_spectra, linear_theory

SURVEY, CONFIG = "survey", "config.toml"
_NSIDE = 1024
_GALAXIES_PER_DEG2 = 110
_BINS = [(0.6, 0.7, 1.8), (0.7, 0.8, 1.8), (0.8, 0.9, 1.9), (0.9, 1.0, 2.0)]  # photo-z range, bias
_PHOTO_Z_ERROR = 0.02
# The fractional change of density for one standard deviation of each map.
_SLOPES = {"depth": 0.03, "seeing": -0.02, "dust": -0.02, "airmass": 0.0}

_CONFIG = """\
# The demo's analysis. Paths are taken from this file's folder.
cosmology = "mice"  # of the template; the survey was simulated in "planck"

[survey]
mask = "mask.fits"
nz = "nz.txt"
{tracers}
[weights]
maps = [{maps}]

[measure]
bins = "lin:0.45deg:5.1deg:31"

[bao]
"""
_TRACER = """
[[tracers]]
name = "{0} < z < {1}"
catalog = "galaxies{index}.fits"
"""


@dataclass(frozen=True, eq=False)
class DemoResult:
    """`alpha_true` is the simulation's D_M / r_d over the template's, at the fit's redshift."""

    run: RunResult
    alpha_true: float
    true_slopes: dict[str, float]

    def summary(self) -> dict[str, object]:
        return self.run.summary() | {"alpha_true": self.alpha_true, "true_slopes": self.true_slopes}


def run_demo(out: str | Path, *, seed: int = 0) -> DemoResult:
    """Write a survey's files and configuration to ``out/survey``, and run it into `out`."""
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give 0 or more.")
    RunFolder(Path(out), OUTPUTS, [])
    names = [
        f"{stem}.fits" for stem in ("mask", *_SLOPES, *(f"galaxies{i}" for i in range(len(_BINS))))
    ]
    survey = RunFolder(Path(out) / SURVEY, [CONFIG, "nz.txt", *names], [])
    with survey.drafts() as drafts, progress.task("Simulating a survey", 1 + len(_BINS)) as advance:
        _simulate(drafts, seed, advance)
        survey.publish(drafts, {"seed": seed, "cosmology": asdict(PLANCK), "slopes": _SLOPES})
    run = run_analysis(survey.path / CONFIG, out)
    assert run.bao is not None
    alpha_true = linear_theory(PLANCK).dm_over_rd(run.bao.z_eff) / run.bao.dm_over_rd_fiducial
    return DemoResult(run, alpha_true, _SLOPES)


def _simulate(folder: Path, seed: int, advance: progress.Advance) -> None:
    mask = box_footprint(
        _NSIDE, (-70, 90), (-65, 0), holes=3000, hole_radius_arcmin=(3, 20), least_coverage=0.85
    )
    write_mask(folder / "mask.fits", mask)
    systematics = np.zeros(len(mask))
    for (name, slope), sky_map in zip(
        _SLOPES.items(), property_maps(mask, len(_SLOPES)), strict=True
    ):
        write_map(folder / f"{name}.fits", sky_map)
        systematics += slope * sky_map.on(mask)

    nzs = [photo_z_bin(low, high, _PHOTO_Z_ERROR) for low, high, _ in _BINS]
    z = np.arange(0.3, 1.4, 0.005)
    columns = [z, *(np.interp(z, nz.z, nz.density, left=0, right=0) for nz in nzs)]
    np.savetxt(folder / "nz.txt", np.transpose(columns), "%.6g", header="z, then each bin's n(z)")

    tracers = [Tracer(str(bin_), nz, bias=bin_[2]) for bin_, nz in zip(_BINS, nzs, strict=True)]
    spectra = angular_spectra(PLANCK, tracers, LognormalFields.target_lmax(_NSIDE), nonlinear=True)
    fields = LognormalFields.matching(spectra, mask, _NSIDE).draw(seed, 0)
    sampler, contamination = GalaxySampler(mask, _NSIDE), Contamination(systematics)
    advance(1)
    for index, field in enumerate(fields):
        rng = stream(seed, Purpose.CONTAMINATED, 0, index)
        catalog = sampler.catalog(_GALAXIES_PER_DEG2 * DEG2_PER_SR, field, rng, contamination)
        write_catalog(folder / f"galaxies{index}.fits", catalog)
        advance(1)

    text = _CONFIG.format(
        tracers="".join(_TRACER.format(*bin_, index=index) for index, bin_ in enumerate(_BINS)),
        maps=", ".join(f'"{name}.fits"' for name in _SLOPES),
    )
    (folder / CONFIG).write_text(text, encoding="utf-8")
