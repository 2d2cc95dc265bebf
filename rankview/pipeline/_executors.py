"""Packages that earlier versions compiled name this module, so it must stay."""

from rankview.pipeline.tfx._executors import Pusher, Trainer

__all__ = ["Pusher", "Trainer"]
