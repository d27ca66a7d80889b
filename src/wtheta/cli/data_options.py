"""The options that name a data vector and complete it, which several commands share."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wtheta.cli.bao_options import Add, list_of
from wtheta.errors import InputError

if TYPE_CHECKING:
    from wtheta.survey import DataVector


UNITS = ("deg", "arcmin", "rad")


def add_theta_unit(add: Add) -> None:
    add(
        "--theta-unit",
        choices=UNITS,
        help="of files that state none (default: arcmin for SACC, deg for text that looks it)",
    )


def add_data_options(add: Add) -> None:
    add(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="result, SACC or CosmoSIS files, or one text file (theta, w) per redshift bin",
    )
    add("--nz", type=Path, metavar="FILE", help="z or its edges, then one n(z) per redshift bin")
    add_theta_unit(add)
    add("--bins", metavar="SPEC", help="of data without edges, to average the theory over them")
    add("--mask", metavar="MAP", help="the survey's mask, for the Gaussian covariance")
    add("--area", type=float, metavar="DEG2", help="its area, if there is no mask")
    add(
        "--density",
        type=list_of(float),
        metavar="N,N,...",
        help="each bin's galaxies per square arcminute, for the Gaussian covariance",
    )


def read_data(arguments: Namespace, **options: Any) -> DataVector:
    """`options` are further keywords of `load_data_vector`."""
    from wtheta.bao.selection import with_bin_edges
    from wtheta.covariance import with_mask
    from wtheta.io.vectors_load import load_data_vector
    from wtheta.survey import AngularBins

    if arguments.mask and arguments.area:
        raise InputError("--mask and --area each set the area. Give one of them.")
    vector = load_data_vector(
        arguments.data,
        nz=arguments.nz,
        theta_unit=arguments.theta_unit,
        area_deg2=arguments.area,
        densities_per_arcmin2=arguments.density,
        **options,
    )
    if arguments.bins:
        vector = with_bin_edges(vector, AngularBins.parse(arguments.bins))
    if arguments.mask:
        from wtheta.io.maps import read_mask

        vector = with_mask(vector, read_mask(arguments.mask))
    return vector
