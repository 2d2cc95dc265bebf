"""Writers, framing and the NumPy readers."""

import gzip
import json
import os
import random
import struct
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.internal import api_implementation
from google.protobuf.message import DecodeError

import rankview
from rankview import DataError, Feature, FeatureConfig
from tests.support import wire
from tests.support.environment import python

CONFIG = FeatureConfig(
    [Feature("qid", "string", length=1, role="id")],
    [Feature("x", "float32", 0.5, 2), Feature("n", "int64", length=1), Feature("tags", "string")],
    Feature("y", "int64"),
)
EXAMPLES = [
    {"x": np.array([1.0, 2.0]), "n": 2**63 - 1, "tags": ["é", b"\xff\x00"], "y": 2},
    {"x": None, "n": np.int32(-3)},
]


def numbered(count, first=0):
    return [
        rankview.serialize_elwc(CONFIG, [{"n": number, "y": 1}], context={"qid": str(number)})
        for number in range(first, first + count)
    ]


def numbers(paths, **options):
    batches = rankview.read_batches(paths, CONFIG, batch_size=7, **options)
    return [int(number) for batch in batches for number in batch.values("n")]


def test_tf_ranking_reads_our_elwc():
    tfr = pytest.importorskip("tensorflow_ranking")
    parsed = tfr.data.parse_from_example_list(
        [rankview.serialize_elwc(CONFIG, EXAMPLES, context={"qid": "007"})],
        context_feature_spec={"qid": tf.io.FixedLenFeature([1], tf.string)},
        example_feature_spec={
            "x": tf.io.FixedLenFeature([2], tf.float32, [9.0, 9.0]),
            "n": tf.io.FixedLenFeature([1], tf.int64),
        },
    )
    assert {name: tensor.numpy().tolist() for name, tensor in parsed.items()} == {
        "qid": [[b"007"]],
        "x": [[[1, 2], [9, 9]]],
        "n": [[[2**63 - 1], [-3]]],
    }


def test_tensorflow_reads_our_sequence_examples_with_steps_in_place():
    record = rankview.serialize_sequence_example(CONFIG, EXAMPLES[::-1], context={"qid": "q"})
    context, steps, _ = tf.io.parse_sequence_example(
        [record],
        {"qid": tf.io.FixedLenFeature([], tf.string)},
        {"tags": tf.io.RaggedFeature(tf.string), "n": tf.io.FixedLenSequenceFeature([], tf.int64)},
    )
    assert context["qid"].numpy().tolist() == [b"q"]
    assert steps["tags"].to_list() == [[[], ["é".encode(), b"\xff\x00"]]]
    assert steps["n"].numpy().tolist() == [[-3, 2**63 - 1]]


def test_flat_example_has_context_and_document_side_by_side():
    example = tf.train.Example.FromString(rankview.serialize_example(CONFIG, {"qid": "q", "n": 4}))
    assert {k: wire.values_of(v) for k, v in example.features.feature.items()} == {
        "qid": [b"q"],
        "n": [4],
    }


def test_array_is_written_as_bytes():
    config = FeatureConfig(examples=[Feature("v", "float32", bytes_of="float16")])
    (example,) = wire.Elwc.FromString(rankview.serialize_elwc(config, [{"v": [1, 2.5]}])).examples
    assert wire.values_of(example.features.feature["v"]) == [
        np.array([1, 2.5], "float16").tobytes()
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"n": 1.5}, "'n' is declared int64"),
        ({"n": "3"}, "'n' is declared int64"),
        ({"n": 2**63}, "'n' is declared int64"),
        ({"n": np.array([2**63], np.uint64)}, "'n' is declared int64"),
        ({"n": None}, "'n' holds 0 values"),
        ({"x": [1, 2, 3]}, "'x' holds 3 values"),
        ({"x": [1e39]}, "'x' is declared float32"),
        ({"x": np.zeros((1, 2))}, "'x' has the shape"),
        ({"tags": [1]}, "'tags' is declared string"),
        ({"tag": "a"}, "Did you mean 'tags'"),
        ({"y": -1}, "label 'y' is -1"),
    ],
)
def test_value_that_does_not_fit_is_named(values, message):
    with pytest.raises(DataError, match=message):
        rankview.serialize_elwc(CONFIG, [{"n": 1} | values], context={"qid": "q"})


@pytest.mark.parametrize("compression", ["none", "gzip", "zlib"])
def test_files_pass_both_ways_between_us_and_tensorflow(tmp_path, compression):
    long = rankview.serialize_elwc(
        CONFIG, [{"n": 20, "tags": random.Random(0).randbytes(5_000_000)}], context={"qid": "q"}
    )
    records = [*numbered(20), long, *numbered(1, 21)]
    option = "" if compression == "none" else compression.upper()
    assert rankview.write_records(tmp_path / "ours", records, compression=compression) == 22
    assert (
        list(tf.data.TFRecordDataset(str(tmp_path / "ours"), option).as_numpy_iterator()) == records
    )
    with tf.io.TFRecordWriter(str(tmp_path / "theirs"), option) as writer:
        for record in records:
            writer.write(record)
    assert numbers(tmp_path / "theirs") == list(range(22))


def test_concatenated_gzip_files_are_one_file(tmp_path):
    rankview.write_records(tmp_path / "plain", numbered(3))
    (tmp_path / "twice").write_bytes(gzip.compress((tmp_path / "plain").read_bytes()) * 2)
    assert numbers(tmp_path / "twice") == [0, 1, 2, 0, 1, 2]


def test_failed_write_leaves_nothing(tmp_path):
    def records():
        yield from numbered(3)
        raise KeyError

    with pytest.raises(KeyError):
        rankview.write_records(tmp_path / "lists", records())
    assert not list(tmp_path.iterdir())


def test_batch_offers_arrays_a_matrix_and_arrow(tmp_path):
    rankview.write_records(
        tmp_path / "a", [rankview.serialize_elwc(CONFIG, EXAMPLES, context={"qid": "q"})]
    )
    (batch,) = rankview.read_batches(tmp_path, CONFIG, batch_size=4)
    assert batch.list_sizes.tolist() == [2]
    assert batch.labels.tolist() == [2, -1]
    assert batch.dense("x").tolist() == [[1, 2], [0.5, 0.5]]
    assert batch.row_splits("tags").tolist() == [0, 2, 2]
    assert batch.matrix().tolist() == [[1, 2, 2.0**63], [0.5, 0.5, -3]]
    assert batch.to_arrow().to_pylist()[1] == {
        "qid": b"q",
        "x": [0.5, 0.5],
        "n": -3,
        "tags": [],
        "y": -1,
    }


@pytest.mark.parametrize("files", [1, 2, 12])
def test_shards_are_disjoint_and_complete_even_when_shuffled(tmp_path, files):
    for index in range(files):
        rankview.write_records(tmp_path / f"{index:02}", numbered(10, 10 * index))
    parts = [numbers(tmp_path, shard=(index, 3), shuffle_seed=index) for index in range(3)]
    assert sorted(number for part in parts for number in part) == list(range(10 * files))
    assert all(parts)


def test_dataset_has_a_new_but_repeatable_order_on_each_pass(tmp_path):
    rankview.write_records(tmp_path / "a", numbered(30))

    def two_passes(seed):
        dataset = rankview.read_dataset(tmp_path, CONFIG, batch_size=30, shuffle_seed=seed)
        return [next(iter(dataset))["n"].flat_values.numpy().tolist() for _ in range(2)]

    first, second = two_passes(5000)
    assert first != second
    assert sorted(first) == list(range(30))
    assert two_passes(5000) == two_passes(np.int32(5000)) == [first, second]


def test_numpy_integer_is_a_seed_like_any_other(tmp_path):
    rankview.write_records(tmp_path / "a", numbered(30))
    assert numbers(tmp_path, shuffle_seed=np.int64(3)) == numbers(tmp_path, shuffle_seed=3)


def test_paths_of_other_file_systems_go_through_tensorflow(tmp_path):
    root = f"file://{tmp_path}"
    rankview.write_records(f"{root}/in/a.gz", numbered(5))
    assert numbers(f"{root}/in/*.gz") == numbers(f"{root}/in") == list(range(5))
    (tmp_path / "t.csv").write_text("qid,n,y\na,7,1\n")
    rankview.convert(f"{root}/t.csv", f"{root}/out", features=CONFIG)
    assert numbers(tmp_path / "out") == [7]
    assert FeatureConfig.load(f"{root}/out/features.yaml") == CONFIG


def test_decoding_error_names_the_file_and_record(tmp_path):
    records = numbered(2)
    rankview.write_records(tmp_path / "a", [*records, wire.elwc([{"n": [1.0]}], {"qid": [b"q"]})])
    offset = sum(len(record) + 16 for record in records)
    with pytest.raises(
        DataError, match=rf"a, record 3 \(byte {offset}\): feature 'n' is declared int64"
    ):
        numbers(tmp_path)


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@pytest.mark.parametrize(("claimed", "message"), [(2**40, "limit of 1 GiB"), (2**30, "cut off")])
def test_forged_length_is_refused_without_allocating_it(tmp_path, claimed, message):
    length = struct.pack("<Q", claimed)
    (tmp_path / "a").write_bytes(length + masked_crc(length) + b"x" * 100)
    tracemalloc.start()
    with pytest.raises(DataError, match=message):
        numbers(tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.filterwarnings("ignore:Unexpected end-group")
@pytest.mark.skipif(api_implementation.Type() == "upb", reason="upb drops odd map entries")
def test_mutated_records_are_read_as_protobuf_reads_them_or_refused(tmp_path):
    rng = random.Random(0)
    seed = rankview.serialize_elwc(CONFIG, EXAMPLES, context={"qid": "q"})
    outcomes = set()
    for _ in range(3000):
        data = bytearray(seed)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 2)] = rng.choice(
                [rng.randbytes(1), bytes([data[at] ^ 1]), b""]
            )
        rankview.write_records(tmp_path / "a", [seed, seed, bytes(data)], overwrite=True)
        try:
            parsed = wire.Elwc.FromString(bytes(data))
            rows = [parsed.context, *parsed.examples]
            truth = [
                {k: str(wire.values_of(v)) for k, v in r.features.feature.items()} for r in rows
            ]
        except DecodeError:
            truth = None
        try:
            *_, last = rankview.read_lists(tmp_path / "a")
            ours = [
                {name: str(values.tolist()) for name, values in row.items()}
                for row in (last["context"], *last["examples"])
            ]
        except DataError:
            ours = None
        if ours == truth:
            outcomes.add("same")
        elif ours is None:
            # We also refuse damage that protobuf passes over, such as a stray end-group tag.
            outcomes.add("refused")
        else:
            outcomes.add((bytes(data), str(truth), str(ours)))
    assert outcomes <= {"same", "refused"}
    assert "same" in outcomes


def test_cat_prints_json_lines(cli, tmp_path):
    first = wire.elwc([{"f": [0.1, float("nan")], "s": [b"\xff", "é".encode()]}], {"q": [7]})
    rankview.write_records(tmp_path / "a", [first, first, first])
    lines = cli("cat", tmp_path, "--head", 2).stdout.splitlines()
    expected = {
        "context": {"q": [7]},
        "examples": [{"f": [0.1, "NaN"], "s": [{"b64": "/w=="}, "é"]}],
    }
    assert list(map(json.loads, lines)) == [expected] * 2


def test_data_commands_and_readers_never_load_tensorflow(tmp_path):
    (tmp_path / "t.csv").write_text("qid,x,label\na,1,1\na,2,0\n")
    script = """
import sys, rankview
from rankview.cli import main
for command in ("convert t.csv --out o", "cat o", "inspect o", "verify o"):
    assert main(command.split()) == 0
list(rankview.read_batches("o", "o/features.yaml", batch_size=1))
print("tensorflow" in sys.modules)
"""
    assert python("-c", script, cwd=tmp_path).stdout.endswith("False\n")


def test_transposed_public_sample_reads_as_lists(outside_data):
    frame = rankview.read_dataframe(outside_data / "ml4ir/train.tfrecord", transposed=True)
    assert frame.query_id.nunique() == 1500
    assert (frame.groupby("query_id").clicked.sum() == 1).all()


@pytest.fixture
def large(tmp_path):
    """Large enough for the decoding threads to read it themselves, and in the page cache."""
    records = [
        rankview.serialize_elwc(CONFIG, [{"n": n, "tags": bytes(8000)}], context={"qid": "q"})
        for n in range(1000, 1600)
    ]
    rankview.write_records(tmp_path / "large", records)
    return tmp_path / "large", len(records[0]) + 16


@pytest.mark.parametrize("options", [{}, {"shuffle_seed": 3}, {"shard": (1, 3)}, {"threads": 1}])
def test_large_file_reads_the_same_cached_partly_cached_and_compressed(large, options):
    path, _ = large
    compressed = path.with_suffix(".gz")
    compressed.write_bytes(gzip.compress(path.read_bytes(), 0))
    expected = numbers(compressed, **options)
    assert len(expected) in (200, 600)
    assert numbers(path, **options) == expected
    with open(path, "rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 2**22, 0, os.POSIX_FADV_DONTNEED)
    assert numbers(path, **options) == expected


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data, at: data[: at + 99] + b"!" + data[at + 100 :], "does not match its checksum"),
        (lambda data, at: data[:at] + b"!" + data[at + 1 :], "length does not match"),
        (lambda data, at: data[: at + 99], "cut off"),
        (lambda data, at: data[: at + 5], "cut off"),
    ],
)
def test_damage_in_a_large_file_is_placed(large, damage, message):
    path, size = large
    path.write_bytes(damage(path.read_bytes(), 590 * size))
    with pytest.raises(DataError, match=rf"record 591 \(byte {590 * size:,}\): .*{message}"):
        numbers(path)


def test_file_that_is_replaced_while_it_is_read_is_never_mixed_with_the_old(large):
    path, _ = large
    batches = rankview.read_batches(path, CONFIG, batch_size=100, threads=1)
    seen = next(batches).values("n").tolist()
    same_sizes = [
        rankview.serialize_elwc(CONFIG, [{"n": 5000, "tags": bytes(8000)}], context={"qid": "q"})
    ] * 600
    rankview.write_records(path, same_sizes, overwrite=True)
    try:
        seen += [number for batch in batches for number in batch.values("n")]
    except DataError as error:
        assert "record 101" in str(error)
        assert "changed while it was being read" in str(error)
    else:  # A file system that cannot say what is cached is streamed, from the old file.
        assert seen == list(range(1000, 1600))


def test_lists_that_get_ever_denser_outgrow_the_forecast_and_keep_their_values(tmp_path):
    lists = [[{"n": n, "x": [n, -n]} for n in range(size)] for size in (1, 0, 3, 50, 700, 2, 9000)]
    lists[0][0]["tags"] = bytes(100_000)
    records = [rankview.serialize_elwc(CONFIG, rows, context={"qid": "q"}) for rows in lists]
    rankview.write_records(tmp_path / "a", records)
    (batch,) = rankview.read_batches(tmp_path, CONFIG, batch_size=7)
    assert batch.matrix().tolist() == [[*row["x"], row["n"]] for rows in lists for row in rows]


def test_batch_that_filling_would_blow_up_is_refused(tmp_path):
    config = FeatureConfig(examples=[Feature("v", "float32", 0.0, 2**16)])
    rankview.write_records(tmp_path / "a", [wire.elwc([{}] * 2000, {"q": [1]})] * 20)
    with pytest.raises(DataError, match=r"record 1 .*over 2\^31 values"):
        list(rankview.read_batches(tmp_path, config, batch_size=20))


@pytest.mark.parametrize(
    "option", [{"batch_size": 2.0}, {"threads": -1}, {"shard": 2}, {"shard": (2, 2)}]
)
def test_bad_reading_option_is_named(tmp_path, option):
    rankview.write_records(tmp_path / "a", numbered(1))
    with pytest.raises(rankview.UsageError, match=f"^{next(iter(option))} must be"):
        rankview.read_batches(tmp_path, CONFIG, **{"batch_size": 1} | option)
