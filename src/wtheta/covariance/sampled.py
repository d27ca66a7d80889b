"""Covariances from mocks: direct, corrected for a changed sample, or on given eigenmodes.

These are section 6 of Chan et al. Each result remembers its sampling noise and is stored
uncorrected, so that `invert_covariance` corrects it once, after the scale cuts.
"""

from dataclasses import dataclass

import numpy as np

from wtheta.arrays import Floats, name_rows
from wtheta.covariance.precision import effective_samples, whitener_of
from wtheta.errors import InputError
from wtheta.survey import CovarianceTerm

# With fewer mocks, the inverse of a mode's variance has no finite scatter.
_FEWEST_FOR_MODES = 6
# Chan et al. find that theory gives about the first 19 of their 156 modes.
_THEORY_SHARE = 1 / 8


@dataclass(frozen=True, eq=False)
class Modes:
    """Orthonormal columns, and the number of mocks that they came from, if any."""

    vectors: Floats
    n_samples: int | None = None


def mock_covariance(samples: Floats, name: str = "The mocks' covariance") -> CovarianceTerm:
    """The sample covariance of mocks, given with shape (mocks, rows)."""
    samples = np.asarray(samples, dtype=np.float64)
    if samples.ndim != 2 or len(samples) < 2:
        raise InputError(
            f"{name} needs 2 or more mocks, one to a row, not an array of shape {samples.shape}."
        )
    if (bad := np.count_nonzero(~np.isfinite(samples), axis=0) > 0).any():
        raise InputError(
            f"{name} cannot be had: some mocks have no w in {name_rows(bad)} of the data vector. "
            "Leave those bins out."
        )
    return CovarianceTerm(np.atleast_2d(np.cov(samples, rowvar=False)), len(samples), name)


def corrected_covariance(
    proxy: CovarianceTerm, proxy_theory: CovarianceTerm, target_theory: CovarianceTerm
) -> CovarianceTerm:
    """Eq. 30: the covariance of proxy mocks, plus the change in the Gaussian covariance.

    The mocks' noise stays while the total changes, so the result has an effective number of mocks.
    """
    _check_sizes(proxy, proxy_theory, target_theory)
    name, n_samples = "The corrected covariance", None
    matrix = proxy.matrix + target_theory.matrix - proxy_theory.matrix
    whitener = whitener_of(target_theory.matrix, target_theory.name, "use wider bins")
    if (least := np.linalg.eigvalsh(whitener @ matrix @ whitener.T)[0]) <= 0:
        raise InputError(
            f"{name} is not positive definite: one mode has {least:.2g} of its variance in theory. "
            "The proxy mocks are too few for so large a change, or far from their own theory. "
            "Use more of them, check their biases and densities, or use an eigenmode expansion."
        )
    if count := proxy.wishart_samples:
        n_samples = max(2, round(effective_samples(whitener, [(proxy_theory.matrix, count)])))
    return CovarianceTerm(matrix, n_samples, name)


def eigenmodes(term: CovarianceTerm) -> Modes:
    """Eq. 32: the eigenvectors, from the largest eigenvalue down."""
    _check_rank(term, len(term.matrix))
    return Modes(np.linalg.eigh(term.matrix)[1][:, ::-1], _behind_modes(term))


def composite_modes(
    theory: CovarianceTerm, proxy: CovarianceTerm, n_theory: int | None = None
) -> Modes:
    """The first `n_theory` modes of the theory, then the proxy's modes in the space that is left.

    By default an eighth of the modes come from the theory.
    """
    _check_sizes(theory, proxy)
    size = len(theory.matrix)
    n_theory = round(_THEORY_SHARE * size) if n_theory is None else n_theory
    if not 0 <= n_theory <= size:
        raise InputError(f"The number of modes from theory is {n_theory}. Give 0 to {size}.")
    _check_rank(proxy, size - n_theory)
    first, rest = np.hsplit(eigenmodes(theory).vectors, [n_theory])
    rest = rest @ np.linalg.eigh(rest.T @ proxy.matrix @ rest)[1][:, ::-1]
    return Modes(np.hstack([first, rest]), _behind_modes(proxy) if rest.size else None)


def eigenmode_covariance(modes: Modes, target: CovarianceTerm) -> CovarianceTerm:
    """Eqs. 35-36 with every mode kept: each mode gets its variance in `target`.

    `target` may come from far fewer mocks than it has rows.
    """
    size, basis = len(target.matrix), modes.vectors
    if basis.shape != (size, size) or not np.allclose(basis.T @ basis, np.eye(size), atol=1e-8):
        raise InputError(f"An eigenmode expansion of {size} points needs {size} orthonormal modes.")
    if target.n_samples is not None and target.n_samples < _FEWEST_FOR_MODES:
        raise InputError(
            f"{target.name} comes from {target.n_samples} mocks, too few for an eigenmode "
            f"expansion. Give {_FEWEST_FOR_MODES} or more (30 are ample), or use the Gaussian "
            "covariance."
        )
    kappa = np.sum(basis * (target.matrix @ basis), axis=0)
    return CovarianceTerm(
        (basis * kappa) @ basis.T,
        target.n_samples,
        "The eigenmode expansion",
        fixed_modes=True,
        mode_samples=modes.n_samples,
    )


def _behind_modes(term: CovarianceTerm) -> int | None:
    return term.mode_samples if term.fixed_modes else term.n_samples


def _check_sizes(*terms: CovarianceTerm) -> None:
    if len({len(term.matrix) for term in terms}) > 1:
        sizes = ", ".join(f"{term.name}: {len(term.matrix)}" for term in terms)
        raise InputError(f"The covariances differ in size ({sizes}). Give them for the same rows.")


def _check_rank(term: CovarianceTerm, n_modes: int) -> None:
    if (count := term.wishart_samples) is not None and count <= n_modes:
        raise InputError(
            f"{term.name} comes from {count:.0f} mocks, too few to give {n_modes} modes. Use more "
            f"than {n_modes} proxy mocks, or take more of the modes from theory."
        )
