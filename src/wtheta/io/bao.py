"""A BAO fit as JSON, with the curves needed to plot it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wtheta.bao import BaoFit
from wtheta.io.vectors import write_document

FORMAT, FORMAT_VERSION = "wtheta-bao-fit", 1


def write_bao_fit(
    path: str | Path, fit: BaoFit, *, settings: Mapping[str, object] | None = None
) -> None:
    """Write `BaoFit.as_dict`, chi2(alpha), and the fitted rows with their model."""
    vector = fit.vector
    variance = sum(np.diag(term.matrix) for term in vector.covariances.values())
    curves = {
        "broadband": fit.broadband,
        "profile": {"alpha": fit.alpha_grid, "chi2": fit.chi2_profile},
        "points": {
            "row": fit.rows,
            "pairs": vector.pairs,
            "theta_deg": vector.theta_deg,
            "w": vector.w,
            "sigma": np.sqrt(variance),
            "model": fit.model,
        },
        "settings": settings or {},
    }
    write_document(path, FORMAT, FORMAT_VERSION, fit.as_dict() | curves)
