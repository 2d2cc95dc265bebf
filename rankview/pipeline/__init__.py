"""The whole pipeline: build it for any TFX runner, run it here, or compile it for Kubeflow."""

import importlib
from typing import TYPE_CHECKING, Any

from rankview.pipeline._run import Run, run

if TYPE_CHECKING:
    from rankview.pipeline._definition import create_pipeline
    from rankview.pipeline._kubeflow import compile_pipeline

__all__ = ["Run", "compile_pipeline", "create_pipeline", "run"]


def __getattr__(name: str) -> Any:
    # TFX takes ten seconds to import, and `run` refuses bad data before that.
    from rankview.pipeline._stack import require_full_stack

    homes = {"create_pipeline": "_definition", "compile_pipeline": "_kubeflow"}
    if name not in homes:
        raise AttributeError(f"module 'rankview.pipeline' has no attribute {name!r}")
    require_full_stack()
    return getattr(importlib.import_module(f"rankview.pipeline.{homes[name]}"), name)
