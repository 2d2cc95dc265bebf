"""Loads a trained model, and scores files, tables and single requests with it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
