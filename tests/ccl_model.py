"""The 3x2pt model from pyccl's own tracers, Limber integrals and Hankel transforms."""

import numpy as np
import pyccl
from scipy.interpolate import CubicSpline

_TYPES = {"wtheta": "NN", "gammat": "NG", "xip": "GG+", "xim": "GG-"}


def legendre_sum(ell, spectrum, theta):
    """For w, where CCL's FFTLog is off by a percent at large angles."""
    every = np.arange(ell[-1])
    terms = CubicSpline(np.log(ell + 0.5), spectrum)(np.log(every + 0.5))
    terms *= (2 * every + 1) / (4 * np.pi) * np.exp(-((every / 35_000) ** 6))
    return np.polynomial.legendre.legval(np.cos(theta), terms)


def ccl_model(joint, values):
    """`values` maps the name of each of wtheta's parameters to its value."""
    h = values["h"]
    cosmology = pyccl.Cosmology(
        Omega_c=values["omega_m"] - values["omega_b"] - values["m_nu_ev"] / 93.14 / h**2,
        Omega_b=values["omega_b"],
        h=h,
        n_s=values["n_s"],
        A_s=values["a_s"],
        m_nu=values["m_nu_ev"],
        mass_split="single",
    )
    tracers, factors = [], []
    for role, bins in (("lens", joint.lenses), ("source", joint.sources)):
        for index, tracer in enumerate(bins):
            z = np.arange(0.0005, tracer.nz.z[-1] + 0.1, 0.002)
            shifted = z - values[f"{role}{index}_dz"]
            nz = z, np.interp(shifted, tracer.nz.z, tracer.nz.density, 0, 0)
            if role == "lens":
                unit = z, np.ones_like(z)
                tracers.append(
                    pyccl.NumberCountsTracer(cosmology, dndz=nz, bias=unit, has_rsd=False)
                )
                factors.append(values[f"lens{index}_bias"])
            else:
                growth = ((1 + z) / (1 + values["ia_pivot_z"])) ** values["ia_slope"]
                # CCL's unit of the amplitude is 0.01388, and DES's 0.0134.
                alignment = z, values["ia_amplitude"] * growth * 0.0134 / 0.013877
                tracers.append(pyccl.WeakLensingTracer(cosmology, dndz=nz, ia_bias=alignment))
                factors.append(1 + values[f"source{index}_m"])
    ell = np.unique(np.geomspace(1, 60_000, 220).round())
    model = np.empty(len(joint))
    for a, b in np.unique(joint.pairs, axis=0):
        spectrum = pyccl.angular_cl(
            cosmology, tracers[a], tracers[b], ell, limber_integration_method="spline"
        )
        for kind, name in _TYPES.items():
            rows = (joint.kinds == kind) & (joint.pairs == (a, b)).all(axis=1)
            if rows.any():
                theta = joint.vector.theta_deg[rows]
                # On the sphere, the multipole l oscillates as a plane wave of l + 1/2.
                xi = pyccl.correlation(
                    cosmology, ell=ell + 0.5, C_ell=spectrum, theta=theta, type=name
                )
                if kind == "wtheta":
                    xi = legendre_sum(ell, spectrum, np.radians(theta))
                model[rows] = factors[a] * factors[b] * xi
    return model
