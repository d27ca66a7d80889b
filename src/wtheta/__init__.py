"""From a photometric galaxy catalog to systematics weights, w(theta) and a BAO distance."""

from wtheta.errors import InputError
from wtheta.threads import set_threads

__all__ = ["InputError", "set_threads"]
