"""Tuples of NumPy arrays as a tf.data source, without a copy.

`from_generator` converts and checks each array in Python, which for a hundred features takes longer
than parsing a small batch. So it only says that a batch is ready, and a second step fetches it.
"""

import atexit
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

import numpy as np
import tensorflow as tf

Arrays = Sequence[np.ndarray]
_QUIET_SECONDS = 0.25  # Between two calls, and after the last, TensorFlow enters Python unseen.
_MAX_WAIT_SECONDS = 30


def python_source(
    start_pass: Callable[[], Iterator[Arrays]], specs: Sequence[tf.TensorSpec]
) -> tf.data.Dataset:
    def fetch(key: tf.Tensor) -> tuple[tf.Tensor, ...]:
        tensors = tf.numpy_function(_Pass.fetch, [key], [spec.dtype for spec in specs])
        for tensor, spec in zip(tensors, specs):
            tensor.set_shape(spec.shape)
        return tuple(tensors)

    keys = tf.data.Dataset.from_generator(
        lambda: _Pass(start_pass()), output_signature=tf.TensorSpec([], tf.int64)
    )
    return keys.map(tf.autograph.experimental.do_not_convert(fetch))


class _Pass:
    """Yields its own key whenever a batch is ready. It runs dry when Python exits."""

    running: ClassVar = weakref.WeakValueDictionary[int, "_Pass"]()
    is_exiting: ClassVar = False
    busy: ClassVar[set["_Pass"]] = set()
    last_call: ClassVar = -_QUIET_SECONDS

    def __init__(self, batches: Iterator[Arrays]) -> None:
        self._batches, self._ready = batches, list[Arrays]()
        _Pass.running[id(self)] = self

    def __iter__(self) -> "_Pass":
        return self

    def __next__(self) -> int:
        _Pass.busy.add(self)
        try:
            if _Pass.is_exiting:
                raise StopIteration
            self._ready.append(next(self._batches))
            return id(self)
        finally:
            _Pass.last_call = time.monotonic()
            _Pass.busy.discard(self)

    @staticmethod
    def fetch(key: np.ndarray) -> Arrays:
        return _Pass.running[int(key)]._ready.pop(0)


@atexit.register
def _wait_for_quiet() -> None:
    """A TensorFlow thread that is in Python at shutdown never returns, and exit would hang."""
    _Pass.is_exiting = True
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while (now := time.monotonic()) < deadline and (
        _Pass.busy or now < _Pass.last_call + _QUIET_SECONDS
    ):
        time.sleep(0.01)
