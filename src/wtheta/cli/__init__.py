"""The ``wtheta`` command: arguments in, one public call, a summary out."""
