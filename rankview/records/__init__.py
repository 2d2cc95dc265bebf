"""TFRecord files of ranking lists, and the batches of NumPy arrays that they decode to.

`io` reads and writes them, `checks` inspects and verifies them, and `native` is the C++ parser.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
