"""The whole pipeline: run it here, build it for any TFX runner, or compile it for Kubeflow."""

from typing import Any

import lazy_loader

_load, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["Run", "compare", "compile_pipeline", "create_pipeline", "cross_validate", "run"]


def __getattr__(name: str) -> Any:
    if name == "create_pipeline":
        from rankview.pipeline._engines import require

        require("tfx", "Building the pipeline")
    return _load(name)
