"""Training on several machines. Each holds the whole model, and they add up their gradients."""

import json
import os
from collections.abc import Sequence

import numpy as np
import tensorflow as tf


class Workers:
    """Those that TF_CONFIG names, or this process alone. Make it before TensorFlow runs any op."""

    def __init__(self) -> None:
        described = json.loads(os.environ.get("TF_CONFIG") or "{}")
        cluster, task = described.get("cluster") or {}, described.get("task", {})
        chiefs = len(cluster.get("chief", ()))
        self.count = chiefs + len(cluster.get("worker", ())) or 1
        self.index = (
            int(task.get("index", 0)) + chiefs * (task.get("type") == "worker") if cluster else 0
        )
        self._strategy = tf.distribute.MultiWorkerMirroredStrategy() if cluster else None

    def total(self, values: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Each value, summed over the workers. All must call this at the same point."""
        if self._strategy is None:
            return list(values)
        devices = self._strategy.num_replicas_in_sync / self.count  # Each has a copy of the values.
        local = self._strategy.run(lambda: [value / devices for value in values])
        return [self._strategy.reduce("SUM", value, None) for value in local]

    def gather(self, *values: float) -> np.ndarray:
        """`[values, workers]`."""
        own = np.outer(values, np.arange(self.count) == self.index).astype(np.float64)
        return self.total([tf.constant(own)])[0].numpy()
