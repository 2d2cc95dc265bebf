"""Packages that earlier versions compiled name this module, so it must stay."""

from rankview.pipeline.tfx._reporter import Executor, Reporter

__all__ = ["Executor", "Reporter"]
