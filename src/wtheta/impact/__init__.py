"""What a new w(theta) does to a 3x2pt analysis (Wagoner et al., section 6)."""
