"""From a photometric galaxy catalog to systematics weights, w(theta) and a BAO distance."""
