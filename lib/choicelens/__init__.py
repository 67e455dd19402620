"""Discrete choice models, from the multinomial logit to utilities that read images."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so torch loads only for
# those who train a network.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
