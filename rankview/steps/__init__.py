"""The work of each pipeline step, from paths to paths. The engines only call these."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
