"""w(theta) with the weights' over-correction removed, and their errors (Wagoner et al.)."""
