"""The files of a small clustered survey, as a user would have them."""

import shutil
from pathlib import Path

import numpy as np
from astropy.table import Table

from wtheta.io.maps import write_map, write_mask
from wtheta.mocks import Contamination, GalaxySampler, LognormalFields
from wtheta.mocks.synthetic import box_footprint, photo_z_bin
from wtheta.sphere.pixels import lon_lat_deg, pixel_centres
from wtheta.survey import SkyMap, Tracer
from wtheta.theory import PLANCK, angular_spectra

NSIDE, EDGES = 128, (0.6, 0.7, 0.8)
CONFIG = """
cosmology = "planck"
[survey]
mask = "mask.fits"
nz = "nz.txt"
[[tracers]]
catalog = "galaxies.fits,bin=Z:0.6:0.7"
bias = 1.8
[[tracers]]
catalog = "galaxies.fits,bin=Z:0.7:0.8"
bias = 1.8
[weights]
maps = ["seeing.fits", "depth.fits"]
nside = 32
[measure]
bins = "lin:2deg:8deg:3"
"""


def copy_survey(tmp_path_factory, folder):
    """It is made once for all tests."""
    if not (made := tmp_path_factory.getbasetemp() / "tiny-survey").exists():
        _write(tmp_path_factory.mktemp("draft")).rename(made)
    shutil.copytree(made, folder, dirs_exist_ok=True)


def configure(*changes):
    """Write config.toml in the working folder, with some of its text replaced."""
    text = CONFIG
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    Path("config.toml").write_text(text)
    return "config.toml"


def _write(folder):
    rng = np.random.default_rng(0)
    mask = box_footprint(NSIDE, (0, 30), (-15, 15), least_coverage=0.7)
    write_mask(folder / "mask.fits", mask)
    ra, dec = lon_lat_deg(pixel_centres(NSIDE, mask.pixels))
    for name, values in (("seeing", 1 + 0.1 * np.sin(ra / 3)), ("depth", 24 + np.sin(dec / 3))):
        write_map(folder / f"{name}.fits", SkyMap(NSIDE, mask.pixels, values))
    nzs = [photo_z_bin(z, z + 0.1, 0.02) for z in EDGES[:-1]]
    z = np.arange(0.3, 1.2, 0.01)
    np.savetxt(folder / "nz.txt", np.transpose([z, *(np.interp(z, n.z, n.density) for n in nzs)]))
    tracers = [Tracer(str(index), nz, bias=1.8) for index, nz in enumerate(nzs)]
    fields = LognormalFields.matching(angular_spectra(PLANCK, tracers, 6 * NSIDE), mask, NSIDE)
    rows = []
    for low, field in zip(EDGES, fields.draw(0, 0), strict=False):
        trend = Contamination(0.05 * np.sin(ra / 3))
        catalog = GalaxySampler(mask, NSIDE).catalog(5e4, field, rng, trend)
        redshifts = rng.uniform(low, low + 0.1, len(catalog))
        rows.append([catalog.lon_deg, catalog.lat_deg, redshifts, np.full(len(catalog), 0.03)])
    Table(list(np.hstack(rows)), names=["RA", "DEC", "Z", "Z_ERR"]).write(folder / "galaxies.fits")
    return folder
