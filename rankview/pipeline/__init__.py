"""The whole pipeline: run it here, build it for any TFX runner, or compile it for Kubeflow.

`local` runs it on this machine, `tfx` defines it as TFX components, and `kubeflow` compiles it.
"""

from typing import Any

import lazy_loader

_load, _, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [
    "Refresh",
    "Run",
    "compile_pipeline",
    "create_pipeline",
    "refresh",
    "rollback",
    "run",
    "versions",
]


def __getattr__(name: str) -> Any:
    """Loads a name on first use."""
    if name == "create_pipeline":
        from rankview.pipeline.local._engines import require

        require("tfx", "Building the pipeline")
    return _load(name)


def __dir__() -> list[str]:
    return __all__
