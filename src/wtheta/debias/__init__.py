"""w(theta) with the weights' over-correction removed, and their errors (Wagoner et al.)."""

from wtheta.debias.closed_form import closed_form_correction, posterior_draws
from wtheta.debias.comparison import Comparison, compare_weights
from wtheta.debias.correction import Correction
from wtheta.debias.ensemble import MockFits

__all__ = [
    "Comparison",
    "Correction",
    "MockFits",
    "closed_form_correction",
    "compare_weights",
    "posterior_draws",
]
