"""The whole pipeline: run it here, build it for any TFX runner, or compile it for Kubeflow."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["Run", "compile_pipeline", "create_pipeline", "run"]
