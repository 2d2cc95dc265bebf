"""Fits a scoring function on signals.

`trees` and `network` are the two learners, which this folder blends. `clicks` corrects for the
position at which a document was shown.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
