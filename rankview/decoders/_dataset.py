"""The native parser as a tf.data source."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import tensorflow as tf

from rankview import _files
from rankview._inputs import expand
from rankview.decoders._clean_exit import UntilExit
from rankview.decoders._decoding import Tensors, assemble
from rankview.decoders._fill import Rows, even_splits
from rankview.errors import DataError
from rankview.features import FeatureConfig, as_config
from rankview.records import Column, ListBatch, read_batches

_UNBOXED_TESTED_ON = ("2.15.", "2.21.")  # That module leans on TensorFlow's internals.


def read_dataset(
    paths: _files.Paths,
    config: FeatureConfig | _files.Path,
    *,
    batch_size: int,
    shuffle_seed: int | None = None,
    shard: tuple[int, int] = (0, 1),
    transposed: bool = False,
    threads: int | None = None,
) -> tf.data.Dataset:
    """Reads record files as batches of the ragged tensors that the decoders give.

    The options are those of `read_batches`. With `shuffle_seed`, each pass has a new order.
    """
    config, files = as_config(config), expand(paths)
    seeds: Iterator[int | None] = (
        itertools.repeat(None)
        if shuffle_seed is None
        else itertools.count(shuffle_seed * 1_000_003)
    )

    def batches(seed: int | None) -> Iterator[ListBatch]:
        return read_batches(
            files,
            config,
            batch_size=batch_size,
            shuffle_seed=seed,
            shard=shard,
            transposed=transposed,
            threads=threads,
        )

    batches(None)  # Refuses bad options now; it reads nothing until it is iterated.
    return _dataset(lambda: batches(next(seeds)), config)


def _dataset(batches: Callable[[], Iterable[ListBatch]], config: FeatureConfig) -> tf.data.Dataset:
    """Numbers become tensors without a copy. Strings cross as one, and the graph cuts it up."""
    placed = list(config.placed())

    def to_tensors(splits: tf.Tensor, *flat: tf.Tensor) -> Tensors:
        counts = {True: tf.size(splits, tf.int64) - 1, False: splits[-1]}
        even = functools.cache(lambda in_context, length: even_splits(counts[in_context], length))
        remaining, rows = iter(flat), {}
        for feature, in_context in placed:
            values = next(remaining)
            if feature.dtype == "string":
                values = tf.strings.substr(values, next(remaining), next(remaining))
                values.set_shape([None])
            row_splits = even(in_context, feature.length) if feature.length else next(remaining)
            rows[feature.name] = Rows(values, row_splits)
        return assemble(config, rows, splits)

    types = ["int64"]
    for feature, _ in placed:
        types += ["string", "int32", "int32"] if feature.dtype == "string" else [feature.dtype]
        types += [] if feature.length else ["int64"]
    specs = tuple(tf.TensorSpec([] if dtype == "string" else [None], dtype) for dtype in types)
    source = tf.data.Dataset.from_generator(
        lambda: UntilExit(map(_arrays, batches())), output_signature=specs
    )
    if not tf.__version__.startswith(_UNBOXED_TESTED_ON):
        plain = tf.autograph.experimental.do_not_convert(to_tensors)
        return source.map(plain, num_parallel_calls=2)
    from rankview.decoders._unboxed import map_unboxed

    return map_unboxed(source, to_tensors)


def _arrays(batch: ListBatch) -> tuple[np.ndarray, ...]:
    flat = [batch.document_splits]
    for name, column in batch.columns.items():
        flat += [column.values] if column.text_ends is None else _text(name, column)
        if column.row_splits is not None:
            flat.append(column.row_splits)
    return tuple(flat)


def _text(name: str, column: Column) -> list[np.ndarray]:
    """All strings as one, and where each starts and how long it is."""
    if len(column.values) >= 2**31:
        raise DataError(f"A batch has over 2 GiB of {name!r}. Use a smaller batch size.")
    ends = np.asarray(column.text_ends, np.int32)
    return [np.array(column.values.tobytes(), object), ends[:-1], np.diff(ends)]
