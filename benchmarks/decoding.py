"""The DataView's decoder, beside that of TFX's ranking example. `benchmarks.reading` runs it."""

import gc
import tempfile
import time

import tensorflow as tf
from tfx.examples.ranking import struct2tensor_parsing_utils as tfx_example
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder, load_decoder

import rankview
from benchmarks.measuring import against, in_python, interleaved, show
from benchmarks.record_files import require_equal
from rankview.decoders.graph._split import with_stock_ops

TARGETS = {"wide": 2, "projection": 1, "text": 1, "embedding": 1, "MQ2008": 3}


def tfx_example_decoder(config):
    examples = [
        tfx_example.Feature(f.name, tf.as_dtype(f.dtype), f.default_value, f.length)
        for f in config.examples
    ]
    label = tfx_example.Feature(config.label.name, tf.int64)
    return tfx_example.ELWCDecoder("peer", [], examples, config.list_size, label)


class OnlyParsing(TFGraphRecordDecoder):
    """What no stock decoder can avoid: TensorFlow's parsing op, and handing back ragged tensors."""

    def __init__(self, config):
        self._spec = {f.name: tf.io.RaggedFeature(f.dtype) for f in config.per_document()}

    def decode_record(self, documents):
        parsed = tf.io.parse_example(documents, self._spec)
        splits = tf.stack([0, tf.size(documents)])
        return {
            name: tf.RaggedTensor.from_row_splits(rows, splits, validate=False)
            for name, rows in parsed.items()
        }


def compare_decoders(name, files, config, batch_size):
    batches = list(tf.data.TFRecordDataset(files).batch(batch_size).take(2))
    inputs = {"peer": batches, "ours": batches}
    inputs["floor"] = [with_stock_ops(batch)[0].values for batch in batches]
    ready, loaded = {}, {}
    for key, decoder in (
        ("peer", tfx_example_decoder(config)),
        ("ours", rankview.make_decoder(config)),
        ("floor", OnlyParsing(config)),
    ):
        with tempfile.TemporaryDirectory() as folder:
            gc.collect()  # Or one would pay for the other's garbage.
            start = time.perf_counter()
            decoder.save(folder)
            loaded[key] = load_decoder(folder).decode_record
            loaded[key](inputs[key][0][:1])
            ready[key] = time.perf_counter() - start
    require_equal(loaded["ours"](batches[0]), loaded["peer"](batches[0]), config)
    seconds = interleaved(
        {key: in_python(lambda key=key: map(loaded[key], inputs[key])) for key in loaded}, rounds=9
    )
    start_up = ready["peer"] / ready["ours"]
    show(
        name,
        *(f"{1000 * seconds[key] / len(batches):.0f} ms" for key in loaded),
        against(seconds["peer"] / seconds["ours"], TARGETS[name]),
        *(f"{ready[key]:.1f} s" for key in ("peer", "ours")),
        against(start_up, 10) if name == "wide" else f"{start_up:.1f}x",
    )


def compare(loads):
    show(
        "Workload",
        "TFX example",
        "DataView",
        "Floor",
        "Gain",
        "Start-up: example",
        "DataView",
        "Gain",
    )
    for name in filter(loads.get, TARGETS):
        compare_decoders(name, *loads[name])
