"""Figures, tables and a run's HTML page. Each name, listed in the stub, loads when used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
