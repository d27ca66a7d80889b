"""The analytic covariance against lognormal mocks of two redshift bins on hard masks.

python benchmarks/covariance_masks.py [--outline des-round19-poly.txt] [-n 100] [MASK ...]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from wtheta.covariance import Comparison, gaussian_covariance, mock_covariance
from wtheta.io.maps import read_mask
from wtheta.mocks import MockSurvey
from wtheta.mocks.synthetic import box_footprint
from wtheta.pipeline import read_config
from wtheta.pipeline.inputs import read_layout
from wtheta.survey import AngularBins, Footprint

EXAMPLE = Path(__file__).parents[1] / "examples" / "des-y1-bao.toml"


def fractional_outline(path):
    """The outline, with each nside-1024 pixel's coverage uniform from 0.3 to 1."""
    whole = read_mask(f"{path},nside=1024")
    thinning = np.random.default_rng(0).uniform(0.3, 1, len(whole))
    return Footprint(whole.nside, whole.pixels, whole.fraction * thinning)


def two_fields():
    fields = [
        box_footprint(2048, (10, 30), (-12, -2), holes=1000),
        box_footprint(2048, (60, 70), (-10, 0), holes=500),
    ]
    pixels, fractions = zip(*((each.pixels, each.fraction) for each in fields), strict=True)
    return Footprint(2048, np.concatenate(pixels), np.concatenate(fractions))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("masks", nargs="*")
    parser.add_argument("--outline", type=Path, help="the vertices of the DES footprint")
    parser.add_argument("-n", type=int, default=100)
    arguments = parser.parse_args()
    box = {"ra_deg": (0, 20), "dec_deg": (-8, 8)}
    masks = {
        "outline": lambda: fractional_outline(arguments.outline),
        "two-fields": two_fields,
        "coarse-fractions": lambda: box_footprint(64, **box, least_coverage=0.1),
        "large-holes": lambda: box_footprint(1024, **box, holes=150, hole_radius_arcmin=(10, 60)),
        "strip": lambda: box_footprint(1024, (0, 100), (-1.25, 1.25)),
    }
    config = read_config(EXAMPLE)
    tracers, bins = read_layout(config).tracers[:2], AngularBins.parse(config.measure.bins)
    for name in arguments.masks or list(masks)[not arguments.outline :]:
        # Exact pair counts owe nothing to an analytic covariance, but are slow on the outline.
        route = "pixels" if name == "outline" else "points"
        mask = masks[name]()
        mocks = MockSurvey.build(config.cosmology, tracers, mask, bins, seed=0, route=route)
        samples = np.array([mocks.w(number) for number in range(arguments.n)])
        theory, whole = mocks.theory, replace(mocks.theory, resolved_power=None)
        terms = {
            "mocks": mock_covariance(samples),
            "default": gaussian_covariance(theory, config.cosmology),
            "f_sky": gaussian_covariance(theory, config.cosmology, form="fsky"),
            "default, all power": gaussian_covariance(whole, config.cosmology),
        }
        comparison = Comparison(theory, dict(list(terms.items())[1:]), samples)
        print(f"{name}: {mask.area_deg2:.0f} deg2, chi2 +- {np.sqrt(2 / samples.size):.3f}")
        for key in comparison.terms:
            ratio = Comparison(theory, terms).error_ratios(key).mean()
            print(f"  {key}: chi2 {comparison.chi2_per_point(key):.3f}, mean error {ratio:.3f}")


if __name__ == "__main__":
    main()
