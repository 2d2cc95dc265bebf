"""Reading ELWC, beside TF-Ranking and the decoder of TFX's ranking example.

python -m benchmarks.reading [DATA]
"""

import collections
import dataclasses
import gc
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_ranking as tfr
from google.protobuf import wrappers_pb2
from tensorflow_serving.apis import input_pb2
from tfx.examples.ranking import struct2tensor_parsing_utils as tfx_example
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder

import rankview
from benchmarks import workloads
from benchmarks.measuring import against, in_new_process, interleaved, show, show_machine
from rankview.decoders._unboxed import untuned

THREADS = len(os.sched_getaffinity(0))
BATCH = 128
TARGETS = {"wide": 5, "projection": 5, "embedding": 1.5, "text": 1}


def prepare(folder, data):
    """For each workload, its files and the features to read."""

    def converted(name, table, **options):
        result = rankview.convert(table, folder / name, **options)
        examples = [
            dataclasses.replace(feature, default_value=0) if feature.length else feature
            for feature in result.config.examples
            if feature.role != "id"
        ]
        return result.files, dataclasses.replace(result.config, context=(), examples=examples)

    loads = {"wide": converted("wide", workloads.wide(100_000))}
    files, config = loads["wide"]
    loads["projection"] = files, dataclasses.replace(config, examples=config.examples[::28])
    some = tf.data.TFRecordDataset(files).take(400).as_numpy_iterator()
    rankview.write_records(folder / "shuffled", map(shuffle_keys, some))
    loads["wide, shuffled keys"] = [str(folder / "shuffled")], config
    loads["wide, gzip"] = converted("gzip", workloads.wide(100_000), gzip=True)
    loads["text"] = converted("text", workloads.text(8000))
    loads["embedding"] = converted("embedding", workloads.embedding(3000))
    if (data / "mq2008").is_dir():
        loads["MQ2008"] = converted("mq2008", data / "mq2008")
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


def tf_ranking(files, config):
    spec = {
        f.name: tf.io.FixedLenFeature([f.length], f.dtype, [0.0] * f.length)
        if f.length
        else tf.io.RaggedFeature(f.dtype)
        for f in config.examples
    }
    spec[config.label.name] = tf.io.FixedLenFeature([1], tf.int64, [-1])

    def parse(records):
        return tfr.data.parse_from_example_list(
            records, example_feature_spec=spec, size_feature_name=config.list_size
        )

    compression = "GZIP" if files[0].endswith(".gz") else ""
    records = tf.data.TFRecordDataset(files, compression, buffer_size=2**22)
    batches = records.batch(BATCH).prefetch(2)
    return untuned(batches.map(parse, num_parallel_calls=THREADS).prefetch(2))


def tfx_example_decoder(config):
    examples = [
        tfx_example.Feature(f.name, tf.as_dtype(f.dtype), f.default_value, f.length)
        for f in config.examples
    ]
    label = tfx_example.Feature(config.label.name, tf.int64)
    return tfx_example.ELWCDecoder("peer", [], examples, config.list_size, label)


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


def in_graph(dataset):
    """Consumes the batches inside a graph. Using every tensor keeps any from being pruned."""

    def add(total, tensors):
        return total + tf.add_n([tf.size(tensor, tf.int64) for tensor in tensors.values()])

    count = tf.function(lambda: dataset.reduce(tf.constant(0, tf.int64), add), autograph=False)
    count.get_concrete_function()
    return count


def in_python(batches):
    return lambda: collections.deque(batches(), maxlen=0)


def only_bytes(files):
    for path in files:
        with open(path, "rb", buffering=0) as file:
            while file.read(2**21):
                pass


def compare_readers(name, files, config):
    files = repeated(files, 4e8 if name in ("text", "MQ2008", "wide, gzip") else 1.4e9)
    options = {"batch_size": BATCH, "threads": THREADS}
    ours, theirs = rankview.read_dataset(files, config, **options), tf_ranking(files, config)
    for pair in zip(ours.take(3), theirs):
        require_equal(*pair, config)
    seconds = interleaved(
        {
            "TF-Ranking": in_graph(theirs),
            "ours": in_graph(ours),
            "ours, mapped": in_graph(
                untuned(ours.map(lambda batch: batch, num_parallel_calls=THREADS))
            ),
            "TF-Ranking, Python": in_python(lambda: theirs),
            "ours, Python": in_python(lambda: ours),
            "NumPy": in_python(lambda: rankview.read_batches(files, config, **options)),
            "bytes": lambda: only_bytes(files),
        },
        rounds=3,
    )
    ratio = seconds["TF-Ranking"] / seconds["ours"]
    show(
        name,
        f"{sum(map(os.path.getsize, files)) / 1e6:.0f} MB",
        *(f"{seconds[key]:.2f} s" for key in ("TF-Ranking", "ours", "NumPy", "bytes")),
        against(ratio, TARGETS[name]) if name in TARGETS else f"{ratio:.1f}x",
        f"{seconds['TF-Ranking, Python'] / seconds['ours, Python']:.1f}x",
        f"{seconds['TF-Ranking'] / seconds['ours, mapped']:.1f}x",
    )


def compare_decoders(name, files, config):
    batches = list(tf.data.TFRecordDataset(files).batch(BATCH).take(2))
    ready, loaded = {}, {}
    for key, decoder in (
        ("peer", tfx_example_decoder(config)),
        ("ours", rankview.make_decoder(config)),
    ):
        with tempfile.TemporaryDirectory() as folder:
            gc.collect()  # Or one would pay for the other's garbage.
            start = time.perf_counter()
            decoder.save(folder)
            loaded[key] = load_decoder(folder).decode_record
            loaded[key](batches[0][:1])
            ready[key] = time.perf_counter() - start
    require_equal(loaded["ours"](batches[0]), loaded["peer"](batches[0]), config)
    seconds = interleaved(
        {key: in_python(lambda call=call: map(call, batches)) for key, call in loaded.items()}
    )
    start_up = ready["peer"] / ready["ours"]
    show(
        name,
        *(f"{1000 * seconds[key] / len(batches):.0f} ms" for key in ("peer", "ours")),
        against(seconds["peer"] / seconds["ours"], 2 if name == "wide" else 1),
        *(f"{ready[key]:.1f} s" for key in ("peer", "ours")),
        against(start_up, 10) if name == "wide" else f"{start_up:.1f}x",
    )


def growth(folder, files, config):
    config.save(folder / "wide.yaml")
    results = []
    for copies in (1, 10):
        links = Path(repeated(files, copies * 1.4e9)[0]).parent
        dataset = f"rankview.read_dataset('{links}', '{folder}/wide.yaml', batch_size={BATCH})"
        results.append(
            in_new_process(f"import rankview; d = {dataset}; next(iter(d))", "for _ in d: pass")
        )
    (small, small_peak), (large, large_peak) = results
    print(f"\nTen times the data: {large / small:.1f}x the time (target 11x at most); ", end="")
    print(f"peak memory {small_peak:.0f} MB, then {large_peak:.0f} MB.")


def main():
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    tf.config.threading.set_inter_op_parallelism_threads(THREADS)
    show_machine()
    with tempfile.TemporaryDirectory() as folder:
        loads = prepare(Path(folder), Path(sys.argv[1] if len(sys.argv) > 1 else folder + "/none"))
        show(
            "Workload",
            "Size",
            "TF-Ranking",
            "read_dataset",
            "read_batches",
            "Bytes only",
            "Gain",
            "In a Python loop",
            "After a map",
        )
        for name, load in loads.items():
            compare_readers(name, *load)
        print()
        show(
            "Workload",
            "TFX example",
            "DataView",
            "Gain",
            "Start-up: TFX example",
            "DataView",
            "Gain",
        )
        for name, load in loads.items():
            if not name.startswith("wide, "):
                compare_decoders(name, *load)
        growth(Path(folder), *loads["wide"])


if __name__ == "__main__":
    main()
