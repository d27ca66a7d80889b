"""Lets ``python -m wtheta`` stand in for the ``wtheta`` command."""

from wtheta.cli.main import script

raise SystemExit(script())
