"""Weathered copies of detection datasets, built from recipes, and detectors trained and scored on them."""

from importlib.metadata import version

import lazy_loader

__version__ = version("weathersyn")

# __init__.pyi lists the names. Each is loaded on first use, so that importing weathersyn costs neither numba nor torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
