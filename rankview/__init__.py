"""Learning-to-rank data into TFX.

The public names are those of `__all__` here and in `rankview.components` and `rankview.pipeline`.
Each package lists what it offers in its `__init__.pyi`, and loads a name on first use, so that the
data tools start without TensorFlow.
"""

import lazy_loader

from rankview import errors, features  # noqa: F401  Programs reach these as attributes.

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# These three need TFX. They are here only because Kubeflow finds an artifact's class by this name.
__all__ = [name for name in _names if name not in ("DataView", "Findings", "Report")]


def __dir__() -> list[str]:
    return __all__
