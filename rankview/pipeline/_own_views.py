"""Packages that version 0.1 compiled name their executors by this module."""

from rankview.pipeline.tfx._narrow_views import EvaluatorExecutor, TransformExecutor

__all__ = ["EvaluatorExecutor", "TransformExecutor"]
