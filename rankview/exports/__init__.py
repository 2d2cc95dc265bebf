"""A fitted model in the formats that other programs load, with a file or folder for each."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
