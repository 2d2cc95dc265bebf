"""The whole pipeline: run it here, build it for any TFX runner, or compile it for Kubeflow.

`local` runs it on this machine, `tfx` defines it as TFX components, and `kubeflow` compiles it.
The modules directly in this folder hold no code. Packages that versions 0.1 and 0.2 compiled name
them, so each points to where its code is today.
"""

import importlib
from typing import Any

import lazy_loader

_load, _, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [
    "Run",
    "compare",
    "compile_pipeline",
    "create_pipeline",
    "cross_validate",
    "rollback",
    "run",
    "versions",
]


def __getattr__(name: str) -> Any:
    """Loads a name on first use."""
    if name in ("compare", "cross_validate"):  # They are public here, but build on this package.
        return getattr(importlib.import_module("rankview.experiments"), name)
    if name == "create_pipeline":
        from rankview.pipeline.local._engines import require

        require("tfx", "Building the pipeline")
    return _load(name)


def __dir__() -> list[str]:
    return __all__
