"""Tuples of NumPy arrays as a tf.data source, without a copy.

`from_generator` converts and checks each array in Python, which for a hundred features takes longer
than parsing a small batch. So this uses the op beneath it.
"""

import atexit
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

Arrays = Sequence[np.ndarray]
_QUIET_SECONDS = 0.25  # Between two calls, and after the last, TensorFlow enters Python unseen.
_MAX_WAIT_SECONDS = 30


def python_source(
    start_pass: Callable[[], Iterator[Arrays]], specs: Sequence[tf.TensorSpec]
) -> tf.data.Dataset:
    def in_python(work: Callable[..., Any], dtypes: Any, *arguments: tf.TensorSpec) -> Any:
        return _unoptimized(lambda *key: tf.numpy_function(work, key, dtypes), arguments)

    key = tf.TensorSpec([], tf.int64)
    functions = {
        "init_func": in_python(lambda: _Passes.begin(start_pass()), tf.int64),
        "next_func": in_python(_Passes.advance, [spec.dtype for spec in specs], key),
        "finalize_func": in_python(_Passes.end, tf.int64, key),
    }

    def one_pass(_: tf.Tensor) -> tf.data.Dataset:
        variant = tf.raw_ops.GeneratorDataset(
            **functions,
            init_func_other_args=[],
            next_func_other_args=[],
            finalize_func_other_args=[],
            **_types_and_shapes(specs),
        )
        return tf.data.experimental.from_variant(variant, tuple(specs))

    # Distribution strategies serialize a data set, and that op allows it only inside a function.
    return tf.data.Dataset.range(1).flat_map(tf.autograph.experimental.do_not_convert(one_pass))


def quick_map(source: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
    """Like `source.map(function, num_parallel_calls=2)`, but a pass starts sooner."""
    structures = []

    def flat(*tensors: tf.Tensor) -> list[tf.Tensor]:
        result = function(*tensors)
        structures.append(tf.nest.map_structure(tf.type_spec_from_value, result))
        return tf.nest.flatten(result, expand_composites=True)

    traced = _unoptimized(flat, source.element_spec)
    variant = tf.raw_ops.ParallelMapDatasetV2(
        input_dataset=tf.data.experimental.to_variant(source),
        other_arguments=[],
        num_parallel_calls=2,
        f=traced,
        **_types_and_shapes(traced.outputs),
    )
    return tf.data.experimental.from_variant(variant, structures[0])


def _unoptimized(function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> Any:
    """tf.data optimizes its functions anew for each pass, unless they have this attribute.

    No result may be int32, or a distribution strategy fails to rewrite the data set.
    """
    attributes = {"experimental_ints_on_device": True}
    traced = tf.function(function, autograph=False, experimental_attributes=attributes)
    return traced.get_concrete_function(*specs)


def _types_and_shapes(tensors: Sequence[Any]) -> dict[str, list[Any]]:
    return {"output_types": [t.dtype for t in tensors], "output_shapes": [t.shape for t in tensors]}


class _Passes:
    """The iterators that tf.data is reading, by key. They run dry when Python exits."""

    running: ClassVar[dict[int, Iterator[Arrays]]] = {}
    keys: ClassVar = itertools.count()
    is_exiting: ClassVar = False
    busy: ClassVar[set[int]] = set()
    last_call: ClassVar = -_QUIET_SECONDS

    @classmethod
    def begin(cls, batches: Iterator[Arrays]) -> np.int64:
        cls.running[key := next(cls.keys)] = batches
        return np.int64(key)

    @classmethod
    def advance(cls, key: np.ndarray) -> Arrays:
        cls.busy.add(int(key))
        try:
            if cls.is_exiting:
                raise StopIteration
            return next(cls.running[int(key)])
        finally:
            cls.last_call = time.monotonic()
            cls.busy.discard(int(key))

    @classmethod
    def end(cls, key: np.ndarray) -> np.ndarray:
        del cls.running[int(key)]
        return key


@atexit.register
def _wait_for_quiet() -> None:
    """A TensorFlow thread that is in Python at shutdown never returns, and exit would hang."""
    _Passes.is_exiting = True
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while (now := time.monotonic()) < deadline and (
        _Passes.busy or now < _Passes.last_call + _QUIET_SECONDS
    ):
        time.sleep(0.01)
