"""Choice data: reading it, checking it, and turning formulas into numbers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["datasets", "simulate"])
