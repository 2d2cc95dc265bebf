"""How good a ranking is, in NumPy.

`metrics` measures scores against labels, `results` holds what was measured as typed values, and
`assessment` studies a model on whole splits. `drift` compares new data with a model's own. This
folder holds the settings and the gate.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
