"""Packages that earlier versions compiled name this module, so it must stay."""

from rankview.pipeline.tfx._transform_module import preprocessing_fn

__all__ = ["preprocessing_fn"]
