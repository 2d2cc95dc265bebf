"""One set of cases for the three ways to parse."""

import json
import math
import random
import struct

import numpy as np
import pytest
import tensorflow as tf
from tfx_bsl.coders import tf_graph_record_decoder

import rankview
from rankview import ELWCDecoder, Feature, FeatureConfig, make_decoder
from tests.support import wire
from tests.support.environment import python
from tests.support.random_lists import random_case
from tests.support.wire import (
    context,
    document,
    elwc,
    entry,
    field,
    floats,
    ints,
    packed_floats,
    strings,
)

FAILURE = (tf.errors.OpError, rankview.DataError)
RECORDS = [
    elwc(
        [
            {"example_int": [11], "example_float": [11.0, 12.0], "example_bytes": [b"u", b"v"]},
            {"example_int": [22], "example_bytes": [b"w"]},
        ],
        {"ctx.int": [1, 2], "ctx.float": [1.0, 2.0], "ctx.bytes": []},
    ),
    elwc(
        [{"example_int": [33], "example_float": [14.0, 15.0], "example_bytes": [b"x", b"y", b"z"]}],
        {"ctx.int": [3], "ctx.float": [3.0], "ctx.bytes": [b"c"]},
    ),
]


def only(context=(), examples=(), label=None, size=None):
    return FeatureConfig(context, examples, label, size)


WORKED_EXAMPLE = [
    (only([Feature("ctx.int", tf.int64)]), [[1, 2], [3]]),
    (only([Feature("ctx.bytes", tf.string)]), [[], [b"c"]]),
    (only([Feature("ctx.bytes", tf.string, b"g", 1)]), [[b"g"], [b"c"]]),
    (only([], [Feature("example_float", tf.float32)]), [[[11.0, 12.0], []], [[14.0, 15.0]]]),
    (
        only([], [Feature("example_float", tf.float32, -1.0, 2)]),
        [[[11.0, 12.0], [-1.0, -1.0]], [[14.0, 15.0]]],
    ),
    (only(label=Feature("example_int", tf.int64)), [[11.0, 22.0], [33.0]]),
    (only(size="size"), [[2], [1]]),
]


def as_lists(tensors):
    assert all(isinstance(tensor, tf.RaggedTensor) for tensor in tensors.values())
    return {name: tensor.to_list() for name, tensor in tensors.items()}


@pytest.fixture(params=["struct2tensor", "stock ops", "native"])
def decode(request, tmp_path):
    def run(records, config):
        if request.param != "native":
            decoder = make_decoder(config, stock_ops=request.param == "stock ops")
            return as_lists(decoder.decode_record(tf.constant(records, tf.string)))
        rankview.write_records(tmp_path / "lists", records, overwrite=True)
        return as_lists(
            next(iter(rankview.read_dataset(tmp_path / "lists", config, batch_size=999)))
        )

    run.way = request.param
    return run


@pytest.mark.parametrize(("config", "expected"), WORKED_EXAMPLE)
def test_worked_example(decode, config, expected):
    assert list(decode(RECORDS, config).values()) == [expected]


@pytest.mark.parametrize(("config", "expected"), WORKED_EXAMPLE)
def test_worked_example_in_tf_data(config, expected):
    dataset = tf.data.Dataset.from_tensors(RECORDS).map(make_decoder(config).decode_record)
    assert list(as_lists(next(iter(dataset))).values()) == [expected]


def test_worked_example_after_loading_in_a_new_process(tmp_path):
    for index, (config, _) in enumerate(WORKED_EXAMPLE):
        make_decoder(config).save(str(tmp_path / str(index)))
    script = f"""
import contextlib, tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder
with contextlib.suppress(ImportError, tf.errors.NotFoundError):
    import struct2tensor
decoders = [load_decoder(f"{tmp_path}/{{index}}") for index in range({len(WORKED_EXAMPLE)})]
print([t.to_list() for d in decoders for t in d.decode_record(tf.constant({RECORDS})).values()])
"""
    assert python("-c", script).stdout.strip() == str([expected for _, expected in WORKED_EXAMPLE])


def test_outputs_have_the_declared_names_shapes_and_types():
    decoder = ELWCDecoder(
        "lists", [Feature("q", "string")], [Feature("x", "int64", 0, 3)], "n", Feature("y", "int64")
    )
    assert isinstance(decoder, tf_graph_record_decoder.TFGraphRecordDecoder)
    assert decoder.output_type_specs() == {
        "q": tf.RaggedTensorSpec([None, None], tf.string),
        "x": tf.RaggedTensorSpec([None, None, None], tf.int64),
        "y": tf.RaggedTensorSpec([None, None], tf.float32),
        "n": tf.RaggedTensorSpec([None, None], tf.int64),
    }


FREE, FILLED, EXACT = {}, {"length": 2, "default_value": 9}, {"length": 2}
CUT = {"truncate": True}


@pytest.mark.parametrize("in_context", [False, True])
@pytest.mark.parametrize(
    ("stored", "declared", "expected"),
    [
        *[(nothing, FREE, []) for nothing in (None, b"", ints())],
        *[(nothing, FILLED, [9, 9]) for nothing in (None, b"", ints())],
        *[(nothing, EXACT, "length 2") for nothing in (None, ints())],
        (ints(1), FREE, [1]),
        (ints(1), FILLED, [1, 9]),
        (ints(1), EXACT, "holds 1 values.*length 2"),
        (ints(1), EXACT | CUT, "length 2"),
        (ints(1, 2, 3), FREE, [1, 2, 3]),
        (ints(1, 2, 3), FILLED, "holds 3 values.*length 2"),
        (ints(1, 2, 3), EXACT, "length 2"),
        (ints(1, 2, 3), FILLED | CUT, [1, 2]),
        (ints(1, 2, 3), EXACT | CUT, [1, 2]),
        *[(floats(1.0, 2.0), declared, "int64") for declared in (FREE, FILLED, EXACT)],
        (strings(), FILLED, "int64"),
    ],
)
def test_filling_table(decode, in_context, stored, declared, expected):
    entries = [] if stored is None else [entry("count", stored)]
    record = document() + context(*entries) if in_context else document(*entries)
    features = [Feature("count", "int64", **declared)]
    config = only(features) if in_context else only([], features)
    if isinstance(expected, str):
        with pytest.raises(FAILURE, match=f"count.*{expected}"):
            decode([record], config)
    else:
        assert decode([record], config)["count"] == [expected if in_context else [expected]]


def test_error_names_the_right_one_among_like_features(decode):
    config = only([], [Feature(name, "float32", length=1) for name in "abc"])
    with pytest.raises(FAILURE, match="feature .b. holds 0 values"):
        decode([elwc([{"a": [1.0], "c": [1.0]}])], config)


def test_missing_label_keeps_later_labels_in_place(decode):
    record = elwc([{"y": [1]}, {}, {"y": [3]}])
    assert decode([record], only(label=Feature("y", "int64"))) == {"y": [[1, -1, 3]]}
    assert decode([record], only(label=Feature("y", "int64", 0, 1))) == {"y": [[1, 0, 3]]}


def test_two_labels_are_an_error(decode):
    with pytest.raises(FAILURE, match=".y. holds 2 values"):
        decode([elwc([{"y": [1, 2]}])], only(label=Feature("y", "int64")))


def test_any_name_works_and_keeps_its_own_data(decode, tmp_path):
    names = ["a.b", "a_dot_b", "bm25(title)", "a b", "a/b", "é", "features", "x", "x_dv", "1", "X"]
    names += [
        "a name of more than sixteen bytes: 1 and on",
        "a name of more than sixteen bytes: 2 and on",
    ]
    config = only([], [Feature(name, "int64", 0, 1) for name in names])
    record = elwc([{name: [index] for index, name in enumerate(names)}])
    expected = {name: [[[index]]] for index, name in enumerate(names)}
    assert decode([record], config) == expected
    if decode.way != "native":
        make_decoder(config, stock_ops=decode.way == "stock ops").save(str(tmp_path))
        loaded = tf_graph_record_decoder.load_decoder(str(tmp_path))
        assert as_lists(loaded.decode_record(tf.constant([record]))) == expected


MIXED = FeatureConfig(
    [Feature("q", "string"), Feature("c", "int64", 7, 2)],
    [Feature("f", "float32"), Feature("i", "int64"), Feature("s", "string", "-", 2, truncate=True)],
    Feature("y", "float32"),
)


@pytest.mark.parametrize("stock_ops", [False, True])
@pytest.mark.parametrize("kind", ["elwc", "sequence_example"])
def test_empty_batch(stock_ops, kind):
    decoder = make_decoder(MIXED, kind=kind, stock_ops=stock_ops)
    assert as_lists(decoder.decode_record(tf.constant([], tf.string))) == wire.expected([], MIXED)


def test_empty_list_and_absent_context(decode):
    records = [b"", elwc([], {"q": [b"a"]}), elwc([{"f": [1.0]}]), b""]
    assert decode(records, MIXED) == wire.expected(records, MIXED)
    assert decode([b""], MIXED) == wire.expected([b""], MIXED)


def test_nan_is_a_value(decode):
    config = only([], [Feature("f", "float32", 0, 1)])
    assert math.isnan(decode([elwc([{"f": [math.nan]}])], config)["f"][0][0][0])


def test_feature_of_786432_floats(decode):
    values = np.arange(786_432.0).tolist()
    config = only([], [Feature("f", "float32", 0, len(values))])
    assert decode([elwc([{"f": values}, {}])], config)["f"] == [[values, [0.0] * len(values)]]


@pytest.mark.parametrize("stock_ops", [False, True])
def test_one_long_list_does_not_pad_the_others(stock_ops):
    script = f"""
import re, tensorflow as tf
from rankview import Feature, FeatureConfig, make_decoder
def kilobytes(key):
    return int(re.search(key + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
config = FeatureConfig([], [Feature("f", "float32", 0, 1)], Feature("y", "int64"))
decode = tf.function(make_decoder(config, stock_ops={stock_ops}).decode_record,
                     input_signature=[tf.TensorSpec([None], tf.string)])
one = {elwc([{"f": [1.0], "y": [1]}])}
decode([one] * 256)
records = tf.constant([one] * 255 + [one * 100_000])
open("/proc/self/clear_refs", "w").write("5")
before = kilobytes("VmRSS")
print([int(decode(records)["y"].row_lengths()[-1]), (kilobytes("VmHWM") - before) / 1024])
"""
    documents, megabytes = json.loads(python("-c", script).stdout)
    assert documents == 100_000
    assert megabytes < 50


UNKNOWN = b"\x78\x05" + field(9, b"junk") + b"\x55abcd"
UNPACKED = b"".join(b"\x0d" + struct.pack("<f", value) for value in (1, 2))
# Valid encodings that TensorFlow's parse_example reads as protobuf does.
ORDINARY = {
    "unpacked floats": document(entry("f", field(2, UNPACKED))),
    "unpacked ints": document(entry("i", field(3, b"\x08\x01\x08" + wire.varint(-2)))),
    "repeated map key": document(entry("f", floats(1.0)), entry("f", floats(2.0, 3.0))),
    "repeated key of another type": document(entry("f", ints(1)), entry("f", floats(2.0))),
    "concatenated records": elwc([{"i": [1]}], {"q": [b"a"], "c": [1]}) + elwc([{}], {"c": [2]}),
    "merged features": field(1, field(1, entry("f", floats(1.0))), field(1, entry("i", ints(2)))),
    "context first": context(entry("q", strings(b"a"))) + document(entry("i", ints(1))),
    "unknown fields in the record": UNKNOWN + document(entry("i", ints(1))) + UNKNOWN,
    "unknown fields in an example": field(1, UNKNOWN, field(1, entry("i", ints(1))), UNKNOWN),
    "value before key": document(field(1, field(2, ints(4)), field(1, b"i"))),
    "extreme ints": document(entry("i", ints(2**63 - 1, -(2**63)))),
}
# Valid too, but parse_example misreads or refuses them; `verify` reports each.
UNUSUAL = {
    "split packed list": document(entry("f", field(2, packed_floats(1.0), packed_floats(2.0)))),
    "packed then unpacked": document(entry("f", field(2, packed_floats(5.0), UNPACKED))),
    "merged values": document(field(1, field(1, b"i"), field(2, ints(1)), field(2, ints(2)))),
    "merged lists": document(entry("i", ints(1) + ints(2))),
    "last oneof member wins": document(entry("i", floats(1.0) + ints(2))),
    "unknown field in a feature": document(entry("i", UNKNOWN + ints(1))),
    "unknown field in a list": document(entry("s", field(1, UNKNOWN, field(1, b"a")))),
    "unknown group in the map": document(b"\x4b\x08\x01\x4c", entry("i", ints(1))),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_encodings_match_protobuf(decode, case):
    assert decode([ORDINARY[case]], MIXED) == wire.expected([ORDINARY[case]], MIXED)


@pytest.mark.parametrize("decode", ["native"], indirect=True)
@pytest.mark.parametrize("case", UNUSUAL)
def test_unusual_encodings_match_protobuf_natively(decode, case):
    records = [RECORDS[0], UNUSUAL[case]]
    assert decode(records, MIXED) == wire.expected(records, MIXED)


@pytest.mark.parametrize("case", ORDINARY | UNUSUAL)
def test_verify_reports_exactly_the_encodings_that_stock_ops_get_wrong(case, tmp_path):
    record = (ORDINARY | UNUSUAL)[case]
    try:
        decoded = as_lists(make_decoder(MIXED).decode_record([record]))
    except tf.errors.OpError:
        decoded = None
    rankview.write_records(tmp_path / "lists", [RECORDS[0], record])
    codes = [finding["code"] for finding in rankview.verify(tmp_path)["findings"]]
    assert ("unusual_encoding" in codes) == (decoded != wire.expected([record], MIXED))


def test_documents_of_one_size_but_different_layouts_keep_their_values(decode):
    a = entry("f", floats(1.0))
    b = entry("i", ints(1, 2, 3, 4))
    rows = [(a, b)] * 3 + [(b, a), (a, a), (b, b), (a, entry("j", ints(1, 2, 3, 4))), (a, b)]
    records = [b"".join(document(*row) for row in rows)]
    assert decode(records, MIXED) == wire.expected(records, MIXED)


@pytest.mark.parametrize("longest", [6, 14, 30, 46, 130])
def test_floats_with_gaps_repeats_and_any_key_order_match_protobuf(decode, longest):
    rng = random.Random(longest)
    # Names of one size that differ in a single byte, at every place.
    names = ["n" * index + "x" + "n" * (longest - index - 1) for index in range(longest)]
    names += ["n" * size for size in range(1, longest + 1)]
    declared = [
        Feature(name, "float32", *rng.choice([(-1, 1), (-1, 1), (2.5, 1), (0, 2), ()]))
        for name in rng.sample(names, min(len(names) - 2, 50))
    ]

    def entries():
        for name in rng.choices(names, k=len(names)):
            yield entry(name, rng.choice([*[floats(rng.randrange(999))] * 8, floats(), b""]))

    records = [b"".join(document(*entries()) for _ in range(size)) for size in (7, 1, 12)]
    assert decode(records, only([], declared)) == wire.expected(records, only([], declared))


def test_a_float_without_a_default_is_missed_after_documents_that_had_it(decode):
    rows = [{"f": [1.0], "pad": [b"p" * size]} for size in range(4)] + [{"g": [1.0]}]
    with pytest.raises(FAILURE, match="feature .f. holds 0 values"):
        decode([elwc(rows)], only([], [Feature("f", "float32", length=1)]))


def test_cut_record_is_an_error(decode):
    for cut in (1, 3, 8, 16):
        with pytest.raises(FAILURE):
            decode([RECORDS[0], RECORDS[0][:-cut], RECORDS[1]], MIXED)


@pytest.mark.parametrize("seed", range(25))
def test_random_lists_match_protobuf(decode, seed):
    config, lists = random_case(seed)
    records = [elwc(documents, context) for documents, context in lists]
    assert decode(records, config) == wire.expected(records, config)


@pytest.mark.parametrize("seed", range(15))
def test_sequence_examples_decode_like_the_same_lists_as_elwc(seed, tmp_path):
    config, lists = random_case(seed)
    records = []
    for examples, shared in lists:
        names = {"other"}.union(*examples)
        steps = {name: [row.get(name, []) for row in examples] for name in sorted(names)}
        records.append(wire.sequence_example(steps, shared))
    expected = wire.expected([elwc(documents, context) for documents, context in lists], config)
    decoder = make_decoder(config, kind="sequence_example", stock_ops=seed % 2 == 0)
    assert as_lists(decoder.decode_record(records)) == expected
    rankview.write_records(tmp_path / "lists", records)
    assert as_lists(next(iter(rankview.read_dataset(tmp_path, config, batch_size=99)))) == expected


@pytest.fixture(params=["graph", "native"])
def decode_sequences(request, tmp_path):
    def run(records, config, **options):
        if request.param == "graph":
            decoder = make_decoder(config, kind="sequence_example", **options)
            return as_lists(
                tf.function(decoder.decode_record, autograph=False)(tf.constant(records))
            )
        rankview.write_records(tmp_path / "lists", records, overwrite=True)
        return as_lists(
            next(iter(rankview.read_dataset(tmp_path, config, batch_size=99, **options)))
        )

    return run


def test_sequence_data_with_tokens_and_characters(decode_sequences):
    config = only(
        [Feature("id", "string"), Feature("length", "int64", length=1)],
        [Feature("token", "int64", length=1), Feature("characters", "int64")],
    )
    steps = {"token": [[4], [5]], "characters": [[1, 2, 3], [7]], "undeclared": [[1]] * 5}
    record = wire.sequence_example(steps, {"id": [b"s1"], "length": [2]})
    assert decode_sequences([record], config) == {
        "id": [[b"s1"]],
        "length": [[2]],
        "token": [[[4], [5]]],
        "characters": [[[1, 2, 3], [7]]],
    }
    assert decode_sequences([record], only(size="n")) == {"n": [[5]]}


def test_feature_lists_of_unequal_length_are_an_error(decode_sequences):
    record = wire.sequence_example({"a": [[1], [2], [3]], "b": [[1], [3]]})
    with pytest.raises(FAILURE, match="['`]b['`] has"):
        decode_sequences([record], only([], [Feature("a", "int64"), Feature("b", "int64", 0, 1)]))


def test_transposed_layout_is_suggested_and_read(decode_sequences):
    record = wire.sequence_example(
        {"y": [[1, 0]], "v": [[1.0, 2.0, 3.0, 4.0]], "s": [[b"a", b"b"]]}
    )
    config = only(
        [], [Feature("v", "float32", length=2), Feature("s", "string")], Feature("y", "int64")
    )
    with pytest.raises(FAILURE, match="transposed=True"):
        decode_sequences([record], config)
    assert decode_sequences([record], config, transposed=True) == {
        "v": [[[1, 2], [3, 4]]],
        "s": [[[b"a"], [b"b"]]],
        "y": [[1, 0]],
    }
    with pytest.raises(FAILURE, match="do not divide"):
        decode_sequences([record], only([], [Feature("v", "float32", length=3)]), transposed=True)


@pytest.mark.parametrize("element", ["float16", "float32", "float64", "int8", "int32", "uint16"])
def test_bytes_that_hold_an_array_decode_to_numbers(decode, element):
    array = np.array([3, 0, 100 if element == "uint16" else -100], element)
    dtype = "float32" if "float" in element else "int64"
    config = only([], [Feature("v", dtype, 1, 4, bytes_of=element)])
    record = elwc([{"v": [array.tobytes()]}, {}])
    assert decode([record], config) == {"v": [[[*array.tolist(), 1], [1, 1, 1, 1]]]}
    assert decode([elwc([{}])], config) == {"v": [[[1, 1, 1, 1]]]}


def test_array_size_that_does_not_divide_is_an_error(decode):
    config = only([], [Feature("v", "float32", bytes_of="float32")])
    with pytest.raises(FAILURE, match=r"['`]v['`] holds.*not divide"):
        decode([elwc([{"v": [b"123456"]}, {"v": [b"12"]}])], config)
