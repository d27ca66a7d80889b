"""From a cosmology and redshift distributions to C_l and w(theta). Lengths are in Mpc/h."""

from wtheta.theory.correlation import Templates, angular_correlation, build_templates
from wtheta.theory.cosmology import MICE, PLANCK, PRESETS, Cosmology
from wtheta.theory.damping import Damping, damping_scales_mpc_h
from wtheta.theory.linear import LinearTheory, linear_theory
from wtheta.theory.spectra import angular_spectra

__all__ = [
    "MICE",
    "PLANCK",
    "PRESETS",
    "Cosmology",
    "Damping",
    "LinearTheory",
    "Templates",
    "angular_correlation",
    "angular_spectra",
    "build_templates",
    "damping_scales_mpc_h",
    "linear_theory",
]
