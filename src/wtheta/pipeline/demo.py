"""A simulated, contaminated survey with a known alpha, analysed as a real one would be."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from wtheta import progress
from wtheta.errors import InputError
from wtheta.io.catalogs import write_catalog
from wtheta.io.maps import write_map, write_mask
from wtheta.mocks.synthetic import property_maps
from wtheta.pipeline.config import Config
from wtheta.pipeline.folder import RunFolder
from wtheta.pipeline.results import RunResult
from wtheta.pipeline.run import OUTPUTS, run_analysis
from wtheta.pipeline.simulation import read_recipe
from wtheta.theory import PLANCK, linear_theory
from wtheta.theory.spectra import distributions

SURVEY, CONFIG = "survey", "config.toml"
_ANGLES = "lin:0.45deg:5.1deg:31"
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
bins = "{bins}"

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
    RunFolder(Path(out), OUTPUTS)  # Refuses a folder that the run would.
    names = [
        f"{stem}.fits" for stem in ("mask", *_SLOPES, *(f"galaxies{i}" for i in range(len(_BINS))))
    ]
    survey = RunFolder(Path(out) / SURVEY, [CONFIG, "nz.txt", *names])
    with survey.drafts() as drafts, progress.task("Simulating a survey"):
        _simulate(drafts, seed)
        survey.publish(drafts, {"seed": seed, "cosmology": asdict(PLANCK), "slopes": _SLOPES})
    run = run_analysis(survey.path / CONFIG, out)
    assert run.bao is not None
    alpha_true = linear_theory(PLANCK).dm_over_rd(run.bao.z_eff) / run.bao.dm_over_rd_fiducial
    return DemoResult(run, alpha_true, _SLOPES)


def _simulate(folder: Path, seed: int) -> None:
    box = {"nside": 1024, "ra_deg": (-70, 90), "dec_deg": (-65, 0), "least_coverage": 0.85}
    tracer = {"density_per_arcmin2": _GALAXIES_PER_DEG2 / 3600, "photo_z_error": _PHOTO_Z_ERROR}
    config = Config.model_validate(
        {
            "cosmology": PLANCK,
            "survey": {"box": box | {"holes": 3000, "hole_radius_arcmin": (3, 20)}},
            "tracers": [tracer | {"photo_z": bin_[:2], "bias": bin_[2]} for bin_ in _BINS],
            "weights": {"simulated_maps": len(_SLOPES)},
            "measure": {"bins": _ANGLES},
            "mocks": {"seed": seed, "slopes": list(_SLOPES.values())},
        }
    )
    mocks = read_recipe(config, contaminated=True).build()
    write_mask(folder / "mask.fits", mocks.footprint)
    for name, sky_map in zip(_SLOPES, property_maps(mocks.footprint, len(_SLOPES)), strict=True):
        write_map(folder / f"{name}.fits", sky_map)
    for index, catalog in enumerate(mocks.catalogs(0)):
        write_catalog(folder / f"galaxies{index}.fits", catalog)
    z, nzs = np.arange(0.3, 1.4, 0.005), distributions(mocks.theory.tracers)
    columns = [z, *(np.interp(z, nz.z, nz.density, left=0, right=0) for nz in nzs)]
    np.savetxt(folder / "nz.txt", np.transpose(columns), "%.6g", header="z, then each bin's n(z)")
    text = _CONFIG.format(
        bins=_ANGLES,
        tracers="".join(_TRACER.format(*bin_, index=index) for index, bin_ in enumerate(_BINS)),
        maps=", ".join(f'"{name}.fits"' for name in _SLOPES),
    )
    (folder / CONFIG).write_text(text, encoding="utf-8")
