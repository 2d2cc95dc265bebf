"""The files that the reading benchmarks read."""

import dataclasses
import os
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf import wrappers_pb2
from tensorflow_serving.apis import input_pb2

import rankview
from benchmarks import workloads


class Load(NamedTuple):
    files: list[str]
    config: rankview.FeatureConfig
    batch_size: int = 128


def prepare(folder, data):
    def converted(name, table):
        result = rankview.convert(table, folder / name)
        examples = [
            dataclasses.replace(feature, default_value=0) if feature.length else feature
            for feature in result.config.examples
            if feature.role != "id"
        ]
        return result.files, dataclasses.replace(result.config, context=(), examples=examples)

    def long(files, config, size=1.4e9):
        return Load(repeated(files, size), config)

    files, config = converted("wide", workloads.wide(100_000))
    gaps, _ = converted("gaps", workloads.with_gaps(workloads.wide(100_000)))
    records = list(tf.data.TFRecordDataset(files).as_numpy_iterator())
    rankview.write_records(folder / "shuffled", map(shuffle_keys, records[:400]))
    rankview.write_records(folder / "small", records[:300])
    # As TFX writes them: by zlib, at its default level.
    for name, copies in (("part.gz", 1), ("whole.gz", 3)):
        with tf.io.TFRecordWriter(str(folder / name), "GZIP") as writer:
            for record in records * copies:
                writer.write(record)
    loads = {
        "wide": long(files, config),
        "absent keys": long(gaps, config)._replace(batch_size=32),
        "shuffled keys": long([str(folder / "shuffled")], config),
        "one small file": Load([str(folder / "small")], config),
        "gzip, many files": long([str(folder / "part.gz")], config, 4.6e8),
        "gzip, one file": Load([str(folder / "whole.gz")], config),
        "projection": long(files, dataclasses.replace(config, examples=config.examples[::28])),
        "text": long(*converted("text", workloads.text(8000)), 4e8),
        "embedding": long(*converted("embedding", workloads.embedding(3000))),
    }
    if (data / "mq2008").is_dir():
        loads["MQ2008"] = long(*converted("mq2008", data / "mq2008"), 4e8)
    return loads


def shuffle_keys(record):
    """Each document in an order of its own, so that our parser cannot reuse a layout."""
    generator = random.Random(record)

    def field(payload):  # Field 1 holds a document in a list, and the features in a document.
        return wrappers_pb2.BytesValue(value=payload).SerializeToString()

    def document(example):
        entries = [
            tf.train.Features(feature={name: feature}).SerializeToString()
            for name, feature in sorted(example.features.feature.items())
        ]
        generator.shuffle(entries)
        return field(field(b"".join(entries)))

    return b"".join(map(document, input_pb2.ExampleListWithContext.FromString(record).examples))


def repeated(files, size):
    """Links to the files, up to about `size` bytes, so that a pass's start-up is a small part."""
    copies = max(1, round(size / sum(map(os.path.getsize, files))))
    folder = Path(tempfile.mkdtemp(dir=Path(files[0]).parent))
    for number, path in enumerate(files * copies):
        (folder / f"{number:04}{Path(path).suffix}").symlink_to(path)
    return sorted(map(str, folder.iterdir()))


def require_equal(ours, theirs, config):
    mask = tf.sequence_mask(ours[config.list_size].flat_values)
    for name in (feature.name for feature in (*config.examples, config.label)):
        other = theirs[name]
        other = (
            other.flat_values
            if isinstance(other, tf.RaggedTensor)
            else tf.boolean_mask(other, mask)
        )
        np.testing.assert_array_equal(ours[name].flat_values, np.ravel(other))
