"""The native parser as a tf.data source."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from rankview import _files
from rankview.decoders._decoders import Tensors, assemble
from rankview.decoders._fill import Rows, even_splits
from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig, as_config
from rankview.records._batch import ListBatch
from rankview.records._reader import read_batches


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
    config, files, passes = as_config(config), _files.expand(paths), itertools.count()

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
    return dataset_of(
        lambda: batches(None if shuffle_seed is None else shuffle_seed * 1_000_003 + next(passes)),
        config,
    )


def dataset_of(
    batches: Callable[[], Iterable[ListBatch]], config: FeatureConfig
) -> tf.data.Dataset:
    """Each array costs time to cross from Python, so few cross and the graph cuts them up."""
    placed = list(config._placed())
    apart = [feature for feature, _ in placed if feature.dtype == "string" or not feature.length]

    def arrays() -> Iterator[tuple[Any, ...]]:
        for batch in batches():
            others: list[tuple[np.ndarray, ...]] = []
            for feature in apart:
                column = batch._others[feature.name]
                if column.text_ends is None:
                    others.append((column.values, column.splits()))
                else:
                    if len(column.values) >= 2**31:
                        raise DataError(
                            f"A batch has over 2 GiB of {feature.name!r}. Use a smaller batch size."
                        )
                    text, ends = (
                        np.array(column.values.tobytes(), object),
                        column.text_ends.astype(np.int32),
                    )
                    others.append((text, column.splits(), ends[:-1], np.diff(ends)))
            yield batch._document_splits, batch._blocks, tuple(others)

    def to_tensors(splits: tf.Tensor, blocks: dict[str, tf.Tensor], others: Any) -> Tensors:
        counts = {True: tf.size(splits, tf.int64) - 1, False: splits[-1]}
        rows = {}
        for feature, (values, row_splits, *text) in zip(apart, others):
            if text:
                values = tf.strings.substr(values, *text)
            rows[feature.name] = Rows(tf.ensure_shape(values, [None]), row_splits)
        for dtype, block in blocks.items():
            members = [(f, place) for f, place in placed if f.dtype == dtype and f.length]
            kinds = [(place, int(feature.length or 0)) for feature, place in members]
            sizes = {shape: counts[shape[0]] * shape[1] for shape in dict.fromkeys(kinds)}
            even = {shape: even_splits(counts[shape[0]], shape[1]) for shape in sizes}
            parts = tf.split(block, [sizes[shape] for shape in kinds]) if kinds else []
            for (feature, _), shape, part in zip(members, kinds, parts):
                rows[feature.name] = Rows(part, even[shape])
        return assemble(config, rows, splits)

    def layout(feature: Feature) -> tuple[tuple[str, ...], tuple[Any, ...]]:
        if feature.dtype == "string":
            return ("string", "int64", "int32", "int32"), ([], [None], [None], [None])
        return (feature.dtype, "int64"), ([None], [None])

    # With these older arguments the arrays are not copied, as they are with output_signature.
    types, shapes = (tuple(layout(feature)[part] for feature in apart) for part in (0, 1))
    source = tf.data.Dataset.from_generator(
        arrays,
        ("int64", {"float32": "float32", "int64": "int64"}, types),
        ([None], {"float32": [None], "int64": [None]}, shapes),
    )
    convert = tf.autograph.experimental.do_not_convert(to_tensors)
    return source.map(convert, num_parallel_calls=2).prefetch(1)
