"""Shear, galaxy-galaxy lensing and clustering, in Limber's approximation.

The model is that of DES Y1 (Abbott et al. 2018): a linear bias and a shift of n(z) in each lens
bin, a multiplicative bias and a shift in each source bin, and non-linear intrinsic alignments.
"""

from collections.abc import Sequence

import numpy as np

from wtheta.arrays import Floats
from wtheta.impact.hankel import hankel_matrix
from wtheta.impact.joint import JointVector
from wtheta.impact.matter import HUBBLE_MPC_H, Z_OFFSET, Grid
from wtheta.impact.priors import ALIGNMENT, COSMOLOGY
from wtheta.survey.cells import effective_width, running_integral

# C1 rho_crit, the customary unit of the alignments' amplitude.
_ALIGNMENT_UNIT = 0.0134
# The grid ends this far beyond all but this share of each n(z), to leave room for its shift.
_ROOM, _TAIL = 0.3, 1e-5
_CELLS_PER_WIDTH, _Z_STEPS = 8, (0.004, 0.02)


def grid_for(joints: Sequence[JointVector]) -> Grid:
    """One grid that holds and resolves every tracer of these files."""
    nzs = [tracer.nz for joint in joints for tracer in joint.tracers if tracer.nz]
    ends = [nz.z[np.argmax(running_integral(nz)(nz.z) > 1 - _TAIL)] for nz in nzs]
    narrowest = min(effective_width(nz) / (nz.mean + Z_OFFSET) for nz in nzs)
    return Grid(max(ends) + _ROOM, float(np.clip(narrowest / _CELLS_PER_WIDTH, *_Z_STEPS)))


class Model:
    """One file's rows, for many sets of parameters at once."""

    def __init__(self, joint: JointVector, grid: Grid) -> None:
        self.grid, self._n_lenses = grid, len(joint.lenses)
        nzs = [tracer.nz for tracer in joint.tracers if tracer.nz]
        self._integrals = [running_integral(nz) for nz in nzs]
        self._pairs, self._pair = np.unique(joint.pairs, axis=0, return_inverse=True)
        self._squares = {
            index: (a, running_integral(nzs[a], 2))
            for index, (a, b) in enumerate(self._pairs)
            if a == b < self._n_lenses
        }
        self._slot = np.array([np.sum(self._pair[:row] == p) for row, p in enumerate(self._pair)])
        self._hankel = np.zeros((len(self._pairs), grid.ell.size, self._slot.max() + 1))
        theta, edges = np.radians(joint.vector.theta_deg), joint.vector.edges_deg
        for kind in set(joint.kinds):
            rows = joint.kinds == kind
            limits = None if edges is None else np.radians(edges[rows])
            matrix = hankel_matrix(kind, grid.ell, theta[rows], limits)
            self._hankel[self._pair[rows], :, self._slot[rows]] = matrix

    def __call__(self, values: Floats, tables: Floats) -> Floats:
        """Shape (n, rows), from all parameters in the order of `Parameters`, and their tables.

        The long sums take the precision of `tables`.
        """
        matter, widths = self.grid.split(tables), np.diff(self.grid.z_edges)
        shared, of_bins = np.split(values, [len(COSMOLOGY) + len(ALIGNMENT)], axis=1)
        factors, shifts = of_bins[:, 0::2].copy(), of_bins[:, 1::2]
        factors[:, self._n_lenses :] += 1
        edges = self.grid.z_edges - shifts[..., None]
        shares = np.stack([np.diff(f(edges[:, i])) for i, f in enumerate(self._integrals)], axis=1)
        # What a shift moves below z = 0 is lost, and the rest is scaled back to one.
        totals = shares.sum(axis=2)
        distance, per_mpc = np.exp(matter.ln_distance_mpc_h), np.exp(matter.ln_expansion)
        per_mpc = per_mpc / HUBBLE_MPC_H
        kernels = shares / widths
        sources = slice(self._n_lenses, None)
        kernels[:, sources] *= self._alignment(shared, matter.ln_growth)[:, None]
        kernels[:, sources] += self._lensing(shares[:, sources], shared[:, 0], distance, per_mpc)
        factors /= totals
        kernels = (kernels * factors[..., None]).astype(tables.dtype)
        products = kernels[:, self._pairs[:, 0]] * kernels[:, self._pairs[:, 1]]
        # The mean of n(z)^2 in a cell is not the square of its mean, least of all at a sharp edge.
        for pair, (lens, square) in self._squares.items():
            products[:, pair] = np.diff(square(edges[:, lens])) / widths * factors[:, [lens]] ** 2
        products *= (widths * per_mpc / distance**2)[:, None].astype(tables.dtype)
        spectra = products @ np.exp(matter.ln_power)
        correlations = spectra.swapaxes(0, 1) @ self._hankel
        return correlations[self._pair, :, self._slot].T

    def _alignment(self, shared: Floats, ln_growth: Floats) -> Floats:
        """The intrinsic shear of a source per unit of overdensity, shape (n, n_z)."""
        omega_m, (amplitude, slope, pivot_z) = shared[:, :1], shared.T[len(COSMOLOGY) :, :, None]
        evolution = np.exp(slope * (np.log1p(self.grid.z) - np.log1p(pivot_z)) - ln_growth)
        return -_ALIGNMENT_UNIT * amplitude * omega_m * evolution

    def _lensing(
        self, shares: Floats, omega_m: Floats, distance: Floats, per_mpc: Floats
    ) -> Floats:
        """The convergence per unit of overdensity and of redshift, shape (n, sources, n_z)."""
        chi = distance[:, None]
        behind, inverse = (np.cumsum(x[..., ::-1], 2)[..., ::-1] for x in (shares, shares / chi))
        strength = 1.5 * omega_m[:, None] / HUBBLE_MPC_H**2 * (1 + self.grid.z) * distance / per_mpc
        return strength[:, None] * (behind - chi * inverse)
