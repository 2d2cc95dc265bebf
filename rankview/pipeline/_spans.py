"""Packages that earlier versions compiled name this module, so it must stay."""

from rankview.pipeline.tfx._spans import NewestOfEachSpan

__all__ = ["NewestOfEachSpan"]
