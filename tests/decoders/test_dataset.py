"""`read_dataset` beside an ordinary data set of the graph decoder's batches."""

import pytest
import tensorflow as tf

import rankview
from rankview import Feature, FeatureConfig
from rankview.decoders.dataset import _transfer
from tests.support import wire
from tests.support.environment import python

CONFIG = FeatureConfig(
    [Feature("qid", "string", length=1), Feature("hours", "int64")],
    [Feature("x", "float32", 0.5, 1), Feature("z", "float32", 0.0, 1), Feature("tags", "string")],
    Feature("y", "int64"),
)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    path = tmp_path_factory.mktemp("dataset") / "lists"
    records = [
        wire.elwc(
            [{"x": [n + d / 4], "tags": [b"t"] * d, "y": [d]} for d in range(n % 4)],
            {"qid": [b"%d" % n], "hours": [n] * (n % 3)},
        )
        for n in range(11)
    ]
    rankview.write_records(path, records)
    decode = rankview.make_decoder(CONFIG, stock_ops=True).decode_record
    ordinary = tf.data.TFRecordDataset(str(path)).batch(3).map(decode)
    return rankview.read_dataset(path, CONFIG, batch_size=3), ordinary


def plain(dataset):
    def as_list(value):
        return value.to_list() if isinstance(value, tf.RaggedTensor) else value.numpy().tolist()

    return [tf.nest.map_structure(as_list, element) for element in dataset]


STEPS = {
    "nothing": lambda d: d,
    "map": lambda d: d.map(lambda t: (t["x"], t["y"].to_tensor()), num_parallel_calls=2),
    "chain": lambda d: d.cache().repeat(2).skip(1).take(5).shuffle(4, seed=1).prefetch(1),
    "filter": lambda d: d.filter(lambda t: t["y"].nrows() == 3),
    "batch": lambda d: d.take(3).batch(2),
    "unbatch": lambda d: d.unbatch().ragged_batch(5),
    "rebatch": lambda d: d.rebatch(2),
    "zip": lambda d: tf.data.Dataset.zip(d, d.skip(1)),
    "concatenate": lambda d: d.concatenate(d.unbatch().ragged_batch(2)),
    "scan": lambda d: d.scan(0.0, lambda sum, t: (sum + tf.reduce_sum(t["x"]), (sum, t["qid"]))),
    "options": lambda d: d.with_options(tf.data.Options()).enumerate(),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_transformations_give_what_they_give_on_any_data_set(both, step):
    ours, ordinary = map(step, both)
    assert ours.element_spec == ordinary.element_spec
    assert plain(ours) == plain(ordinary) != []


def test_it_is_cached_in_a_file_and_saved(both, tmp_path):
    ours, ordinary = both
    cached = ours.cache(str(tmp_path / "cache"))
    ours.save(str(tmp_path / "saved"))
    loaded = tf.data.Dataset.load(str(tmp_path / "saved"))
    assert plain(cached) == plain(cached) == plain(loaded) == plain(ordinary)


def test_graphs_consume_it_by_loop_iterator_and_reduce(both):
    @tf.function
    def totals(dataset, iterator):
        total = 0.0
        for tensors in dataset:
            total += tf.reduce_sum(tensors["x"])
        first = next(iterator)
        second = iterator.get_next_as_optional().get_value()
        documents = dataset.reduce(0, lambda count, t: count + tf.size(t["y"]))
        return total, first["tags"], second["hours"], documents

    ours, ordinary = ([totals(dataset, iter(dataset))] for dataset in both)
    assert plain(ours) == plain(ordinary)


def test_keras_and_distribution_strategies_take_it(both):
    class Total(tf.keras.Model):
        def call(self, tensors):
            return tf.reduce_sum(tensors["x"], axis=[1, 2])

    ours, ordinary = (Total().predict(dataset, verbose=0).tolist() for dataset in both)
    assert ours == ordinary
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    assert plain(strategy.distribute_datasets_from_function(lambda _: both[0])) == plain(both[1])


@pytest.mark.parametrize("padded", [False, True])
def test_it_is_sharded_by_a_strategy_and_made_inside_a_graph(tmp_path, padded):
    records = [wire.elwc([{"x": [n + 0.5], "tags": [b"t"]}], {"qid": [b"q"]}) for n in range(4)]
    rankview.write_records(tmp_path / "lists", records)

    def read():
        return rankview.read_dataset(tmp_path, CONFIG, batch_size=2, padded=padded)

    expected = plain(read())
    assert len(expected) == 2
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    assert plain(strategy.experimental_distribute_dataset(read())) == expected
    assert plain(tf.function(read, autograph=False)()) == expected


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"shard": (0.5, 2)}, "shard must be"),
        ({"shuffle_seed": "a"}, "shuffle_seed must be"),
        ({"paths": tf.constant("lists")}, "as strings"),
        ({"config": {"x": tf.io.VarLenFeature(tf.float32)}}, "FeatureConfig"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(tmp_path, wrong, words):
    rankview.write_records(tmp_path / "lists", [b""])
    with pytest.raises((rankview.UsageError, rankview.ConfigError), match=words):
        rankview.read_dataset(**{"paths": tmp_path, "config": CONFIG, "batch_size": 1} | wrong)


def test_ignoring_errors_loses_only_bad_batches_and_the_rest_of_a_damaged_file(tmp_path):
    def numbered(*values):
        return [wire.elwc([{"n": [value]}], {"q": [1]}) for value in values]

    rankview.write_records(tmp_path / "a", numbered(0, 1, 2.5, 3, 4, 5))
    rankview.write_records(tmp_path / "b", numbered(6, 7, 8))
    rankview.write_records(tmp_path / "c", numbered(9, 10, 11))
    (tmp_path / "b").write_bytes((tmp_path / "b").read_bytes()[:-1])
    config = FeatureConfig(examples=[Feature("n", "int64")])
    dataset = rankview.read_dataset(tmp_path, config, batch_size=2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="a, record 3"):
        list(dataset)
    kept = plain(dataset.map(lambda tensors: tensors["n"].flat_values).ignore_errors())
    assert kept == [[0, 1], [4, 5], [6, 7], [10, 11]]


def test_python_exits_while_batches_are_being_prefetched(tmp_path):
    rankview.write_records(tmp_path / "a", [wire.elwc([{"n": [1]}], {"q": [1]})] * 100_000)
    script = """
import rankview
dataset = rankview.read_dataset("a", rankview.FeatureConfig(), batch_size=1, threads=1)
iterator = iter(dataset.prefetch(100_000))
print(next(iterator)["example_list_size"].to_list())
"""
    assert python("-c", script, cwd=tmp_path, timeout=120).stdout == "[[1]]\n"


def test_passes_side_by_side_and_abandoned_ones_keep_their_own_batches(both):
    ours, ordinary = both
    next(iter(ours.prefetch(2)))
    pairs = list(zip(iter(ours), iter(ours.skip(1))))
    assert plain(pairs) == plain(tf.data.Dataset.zip(ordinary, ordinary.skip(1)))


def test_untested_tensorflow_gets_an_ordinary_data_set(tmp_path, monkeypatch):
    record = wire.elwc([{"x": [2.0], "y": [1]}, {"tags": [b"t"]}], {"qid": [b"q"]})
    rankview.write_records(tmp_path / "lists", [record])
    monkeypatch.setattr(tf, "__version__", "2.99.0")
    dataset = rankview.read_dataset(tmp_path / "lists", CONFIG, batch_size=4)
    assert not type(dataset).__module__.startswith("rankview")
    (batch,) = dataset
    assert {name: t.to_list() for name, t in batch.items()} == wire.expected([record], CONFIG)


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("has_op", [True, False])
def test_strings_of_every_length_arrive_whole(tmp_path, monkeypatch, has_op, padded):
    assert _transfer._HAS_OP
    monkeypatch.setattr(_transfer, "_HAS_OP", has_op)
    tags = [(b"\0\xffa" * size)[:size] for size in (*range(50), 70_000, *range(25, -1, -1))]
    records = [wire.elwc([{"tags": tags}], {"qid": [b""]}), wire.elwc([{}], {"qid": [b"q"]})]
    rankview.write_records(tmp_path / "lists", records)
    full, empty = plain(rankview.read_dataset(tmp_path, CONFIG, batch_size=1, padded=padded))
    assert (full["tags"], full["qid"]) == ([[tags]], [[b""]])
    assert (empty["tags"], empty["qid"]) == ([[[]]], [[b"q"]])


@pytest.mark.parametrize("ends", [[], [0, 4], [0, 2, 1], [-1, 2]])
def test_string_ends_that_do_not_fit_are_refused(ends):
    parts = tf.zeros([3], tf.uint8), tf.constant(ends, tf.int64), tf.constant([-1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not fit"):
        _transfer.take_column_tensor(iter(parts), "string", [None])


def test_strings_are_read_in_debug_mode_and_after_a_reload(tmp_path):
    rankview.write_records(tmp_path / "a", [wire.elwc([{"n": [1]}], {"q": [b"tent"]})])
    script = """
import importlib, rankview, tensorflow as tf
importlib.reload(importlib.import_module("rankview.decoders.dataset._transfer"))
tf.data.experimental.enable_debug_mode()
config = rankview.FeatureConfig([rankview.Feature("q", "string")])
for padded in (False, True):
    (batch,) = rankview.read_dataset("a", config, batch_size=1, padded=padded)
    print(batch["q"][0, 0].numpy())
"""
    assert python("-c", script, cwd=tmp_path, timeout=120).stdout == "b'tent'\n" * 2
