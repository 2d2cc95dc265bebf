"""Training on several machines. Each holds the whole model, and they add up their gradients."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np


class Workers:
    """Those that TF_CONFIG names, or this process alone. Make it before TensorFlow runs any op."""

    def __init__(self) -> None:
        self.count = 1
        self.index = 0
        self._strategy: Any = None
        described = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if described.get("cluster"):
            self._join(described["cluster"], described.get("task", {}))

    def _join(self, cluster: dict[str, Any], task: dict[str, Any]) -> None:
        import tensorflow as tf

        chiefs = len(cluster.get("chief", ()))
        self.count = max(chiefs + len(cluster.get("worker", ())), 1)
        self.index = int(task.get("index", 0))
        if task.get("type") == "worker":  # Workers are numbered after any chief.
            self.index += chiefs
        self._strategy = tf.distribute.MultiWorkerMirroredStrategy()

    def total(self, tensors: Sequence[Any]) -> list[Any]:
        """Returns each tensor's sum over the workers. All must call this at the same point."""
        if self._strategy is None:
            return list(tensors)
        devices = self._strategy.num_replicas_in_sync / self.count  # Each has a copy.
        shares = self._strategy.run(lambda: [tensor / devices for tensor in tensors])
        return [self._strategy.reduce("SUM", share, None) for share in shares]

    def gather(self, *values: float) -> np.ndarray:
        """Returns `[values, workers]`: what each worker passed."""
        import tensorflow as tf

        mine = np.zeros((len(values), self.count))
        mine[:, self.index] = values
        return self.total([tf.constant(mine)])[0].numpy()
