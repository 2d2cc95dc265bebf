"""Packages that earlier versions compiled name this module, so it must stay."""

from rankview.pipeline.tfx._tfma import ListMetric

__all__ = ["ListMetric"]
