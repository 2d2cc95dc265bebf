"""Tuples of NumPy arrays as a tf.data source, without a copy.

`from_generator` converts and checks each array in Python, which for a hundred features takes longer
than parsing a small batch. So this uses the op beneath it.
"""

import atexit
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

Arrays = Sequence[np.ndarray]

_QUIET_SECONDS = 0.25  # Between two calls, and after the last, TensorFlow enters Python unseen.
_MAX_WAIT_SECONDS = 30
_POLL_SECONDS = 0.01


def python_source(
    start_pass: Callable[[], Iterator[Arrays]], specs: Sequence[tf.TensorSpec]
) -> tf.data.Dataset:
    """Returns a data set that calls `start_pass` for each pass, and yields what that gives."""
    key_spec = tf.TensorSpec([], tf.int64)
    begin = _calling_python(lambda: _passes.begin(start_pass()), [], tf.int64)
    advance = _calling_python(_passes.advance, [key_spec], [spec.dtype for spec in specs])
    end = _calling_python(_passes.end, [key_spec], tf.int64)

    def one_pass(_: tf.Tensor) -> tf.data.Dataset:
        variant = tf.raw_ops.GeneratorDataset(
            init_func=begin,
            next_func=advance,
            finalize_func=end,
            init_func_other_args=[],
            next_func_other_args=[],
            finalize_func_other_args=[],
            **_types_and_shapes(specs),
        )
        return tf.data.experimental.from_variant(variant, tuple(specs))

    # Distribution strategies serialize a data set, and that op allows it only inside a function.
    return tf.data.Dataset.range(1).flat_map(tf.autograph.experimental.do_not_convert(one_pass))


def quick_map(source: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
    """Works like `source.map(function, num_parallel_calls=2)`, but a pass starts sooner."""
    structures = []  # Tracing adds the specs of the function's result.

    def flattened(*tensors: tf.Tensor) -> list[tf.Tensor]:
        result = function(*tensors)
        structures.append(tf.nest.map_structure(tf.type_spec_from_value, result))
        return tf.nest.flatten(result, expand_composites=True)

    traced = _trace_unoptimized(flattened, source.element_spec)
    variant = tf.raw_ops.ParallelMapDatasetV2(
        input_dataset=tf.data.experimental.to_variant(source),
        other_arguments=[],
        num_parallel_calls=2,
        f=traced,
        **_types_and_shapes(traced.outputs),
    )
    return tf.data.experimental.from_variant(variant, structures[0])


def _calling_python(
    work: Callable[..., Any], argument_specs: Sequence[tf.TensorSpec], result_types: Any
) -> Any:
    """Returns a traced function that calls `work` with NumPy arrays."""
    return _trace_unoptimized(
        lambda *arguments: tf.numpy_function(work, arguments, result_types), argument_specs
    )


def _trace_unoptimized(function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> Any:
    """Traces a function, with an attribute that keeps tf.data from optimizing it anew each pass.

    No result may be int32, or a distribution strategy fails to rewrite the data set.
    """
    attributes = {"experimental_ints_on_device": True}
    traced = tf.function(function, autograph=False, experimental_attributes=attributes)
    return traced.get_concrete_function(*specs)


def _types_and_shapes(tensors: Sequence[Any]) -> dict[str, list[Any]]:
    """Returns the attributes by which a data set op describes its elements."""
    return {
        "output_types": [tensor.dtype for tensor in tensors],
        "output_shapes": [tensor.shape for tensor in tensors],
    }


class _Passes:
    """The iterators that tf.data is reading, by key. They run dry when Python exits."""

    def __init__(self) -> None:
        self._iterators: dict[int, Iterator[Arrays]] = {}
        self._new_keys = itertools.count()
        self._is_exiting = False
        self._busy_keys: set[int] = set()
        self._last_call_time = -_QUIET_SECONDS

    def begin(self, batches: Iterator[Arrays]) -> np.int64:
        """Starts a pass, and returns its key."""
        key = next(self._new_keys)
        self._iterators[key] = batches
        return np.int64(key)

    def advance(self, key: np.ndarray) -> Arrays:
        """Returns a pass's next element. StopIteration tells tf.data that there is none."""
        self._busy_keys.add(int(key))
        try:
            if self._is_exiting:
                raise StopIteration
            return next(self._iterators[int(key)])
        finally:
            self._last_call_time = time.monotonic()
            self._busy_keys.discard(int(key))

    def end(self, key: np.ndarray) -> np.ndarray:
        del self._iterators[int(key)]
        return key

    def stop_and_wait(self) -> None:
        """Ends every pass, and waits until TensorFlow has stopped calling.

        A TensorFlow thread that is in Python at shutdown never returns, and exit would hang.
        """
        self._is_exiting = True
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while time.monotonic() < deadline and not self._is_quiet():
            time.sleep(_POLL_SECONDS)

    def _is_quiet(self) -> bool:
        return not self._busy_keys and time.monotonic() >= self._last_call_time + _QUIET_SECONDS


_passes = _Passes()
atexit.register(_passes.stop_and_wait)
