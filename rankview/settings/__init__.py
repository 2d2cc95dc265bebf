"""All the options of a run together: as the keywords of a function, and as a settings file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
