"""Signals: the numbers and token ids that a model reads, made from a list's features.

The files here say which signals a config gives, and how each is defined. There are two ways to
compute them, which `tests/signals/test_graph.py` holds equal. `arrays`, with the C++ in `native`,
is for training and scoring. `graph` is for TensorFlow Transform and the exported SavedModel.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
