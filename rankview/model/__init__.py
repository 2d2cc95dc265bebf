"""A fitted model as plain data. It saves, loads and scores, and needs no TensorFlow.

The loops that score trees and the network are the C++ in `native`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
