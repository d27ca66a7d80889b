"""Pixels, frames, harmonics and Legendre sums, on plain arrays."""
