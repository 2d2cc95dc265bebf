"""Writing and reading ELWC, beside the loops over protobuf that one would write."""

import collections
import functools

import pandas as pd

import rankview
from benchmarks.interfaces.tables import KINDS, LIST_SIZE
from benchmarks.interfaces.timing import contest

_LOOP = "A loop over protobuf"


def _serialized(documents, context):
    from tensorflow_serving.apis import input_pb2

    def fill(example, values):
        features = example.features.feature
        for name, value in values.items():
            if isinstance(value, float):
                features[name].float_list.value.append(value)
            elif isinstance(value, int):
                features[name].int64_list.value.append(value)
            else:
                features[name].bytes_list.value.append(value.encode())

    record = input_pb2.ExampleListWithContext()
    fill(record.context, context)
    for document in documents:
        fill(record.examples.add(), document)
    return record.SerializeToString()


def _convert_by_loop(table):
    import tensorflow as tf

    table = pd.read_csv(table) if isinstance(table, str) else table
    with tf.io.TFRecordWriter("peer.tfrecord") as writer:
        for query, rows in table.groupby("qid"):
            documents = rows.drop(columns="qid").to_dict("records")
            writer.write(_serialized(documents, {"qid": str(query)}))


def _rows_by_loop():
    import tensorflow as tf
    from tensorflow_serving.apis import input_pb2

    for record in tf.data.TFRecordDataset("lists/lists-00000.tfrecord").as_numpy_iterator():
        for example in input_pb2.ExampleListWithContext.FromString(record).examples:
            features = example.features.feature.items()
            yield {name: getattr(cell, cell.WhichOneof("kind")).value[0] for name, cell in features}


def _exhaust(read):
    return lambda: collections.deque(read(), maxlen=0)


def reading_and_writing(_):
    for kind in KINDS:
        for rows in (LIST_SIZE, 16_000):
            _with_table(KINDS[kind](rows, seed=1), f"{rows:,} rows, {kind}")


def _with_table(table, given):
    table.to_csv("table.csv", index=False)
    for source, title in (("table.csv", "CSV"), (table, "A frame")):
        ours = functools.partial(rankview.convert, source, "lists", overwrite=True)
        peer = functools.partial(_convert_by_loop, source)
        contest("`convert`", f"{title}, {given}", ours, _LOOP, peer)

    frame = functools.partial(rankview.read_dataframe, "lists")
    contest("`read_dataframe`", given, frame, _LOOP, lambda: pd.DataFrame(_rows_by_loop()))
    readers = {
        "`read_lists`": _exhaust(lambda: rankview.read_lists("lists")),
        "`inspect`": lambda: rankview.inspect("lists"),
        "`verify`": lambda: rankview.verify("lists", "lists/features.yaml"),
    }
    for title, ours in readers.items():
        contest(title, given, ours, _LOOP, _exhaust(_rows_by_loop))

    if len(table) == LIST_SIZE:
        documents = table.drop(columns="qid").to_dict("records")
        types = {float: "float32", int: "int64", str: "string"}
        declared = [
            rankview.Feature(name, types[type(cell)]) for name, cell in documents[0].items()
        ]
        config = rankview.FeatureConfig(examples=declared)
        ours = functools.partial(rankview.serialize_elwc, config, documents)
        contest("`serialize_elwc`", given, ours, _LOOP, lambda: _serialized(documents, {}))
