"""Packages that earlier versions compiled name this module, so it must stay."""

from rankview.pipeline.tfx._narrow_views import (
    Evaluator,
    EvaluatorExecutor,
    Transform,
    TransformExecutor,
)

__all__ = ["Evaluator", "EvaluatorExecutor", "Transform", "TransformExecutor"]
