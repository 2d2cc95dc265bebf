"""The whole pipeline: run it here, build it for any TFX runner, or compile it for Kubeflow."""

from typing import Any

import lazy_loader

_load, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["Run", "compile_pipeline", "create_pipeline", "run"]


def __getattr__(name: str) -> Any:
    if package := {"create_pipeline": "tfx", "compile_pipeline": "kfp"}.get(name):
        from rankview.pipeline._engines import require

        require(package, "Building the pipeline" if package == "tfx" else "Compiling a package")
    return _load(name)
