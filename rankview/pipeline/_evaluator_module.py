"""Packages that earlier versions compiled name this module, so it must stay."""

from rankview.pipeline.tfx._evaluator_module import custom_eval_shared_model, custom_extractors

__all__ = ["custom_eval_shared_model", "custom_extractors"]
