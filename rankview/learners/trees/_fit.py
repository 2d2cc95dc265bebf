"""The tree learner: a greedy forest that grows with the data, beside a bag of randomized ones.

On a few hundred queries, random thresholds and slow learning beat LambdaMART, and three objectives
err in different ways. On much data, or sharp rules, greedy splits win. The eval split weighs them.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from rankview import _progress
from rankview._threads import core_count, ordered_map
from rankview.learners._lists import Documents, ListStore, Measure, sample
from rankview.learners._settings import Training
from rankview.learners._shares import choose_share
from rankview.learners.trees._boosting import Sample, booster
from rankview.learners.trees._forest import Forest, Tree
from rankview.learners.trees._inputs import TreeInputs

MAX_NUMBERS = 2**28  # In the training matrix: 1 GiB.
_RANDOMIZED_ROUNDS, _MAX_ROUNDS, _CHECK_EVERY, _PATIENCE = 350, 1500, 10, 100
_MEDIUM, _LARGE = 30_000, 150_000  # Documents.
_COMMON = {
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
}
_RANDOMIZED = {
    "extra_trees": True,
    "feature_fraction": 0.3,
    "learning_rate": 0.03,
    "max_bin": 63,
    "max_depth": 10,
}
_GREEDY = {"feature_fraction": 0.6, "learning_rate": 0.08, "max_depth": 12}
# Large data gets this in place of the randomized forests. It reads no in-list signals, which only
# distract where a label follows from a document's own values.
_PLAIN = {"learning_rate": 0.08, "max_depth": 12, "num_leaves": 31}


@dataclasses.dataclass
class Trees:
    inputs: TreeInputs
    forest: Forest
    notes: list[str]

    def score(self, numbers: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.forest(self.inputs(numbers, tokens)), tf.float32)

    def freeze(self) -> list[tf.Variable]:
        return []


class _Grown(NamedTuple):
    trees: list[Tree]
    factor: float  # It gives the scores unit spread within lists.
    held_out: np.ndarray  # Scores, times that factor.


def fit_trees(lists: ListStore, held_out: ListStore, training: Training, measure: Measure) -> Trees:
    generator = np.random.default_rng(training.seed)
    documents, sizes, is_whole = _in_memory(lists, generator, training.max_list_size, MAX_NUMBERS)
    notes = [
        f"The trees were trained on {len(sizes):,} of the {lists.count:,} lists, to keep their "
        "matrix within 1 GiB."
    ] * (not is_whole)
    inputs = TreeInputs(lists.signals, documents.numbers, documents.tokens, training.directions)
    if not inputs.signs or not len(sizes):
        return Trees(inputs, Forest([], []), notes)
    train = _as_sample(inputs, documents, sizes)
    documents, sizes, _ = _in_memory(held_out, generator, 2**31, MAX_NUMBERS // 4)
    validation = _as_sample(inputs, documents, sizes) if len(sizes) else train
    del documents

    def quality(scores: np.ndarray) -> np.ndarray:
        boosts = validation.boosts if held_out.examination else None
        return measure(validation.labels, scores, validation.sizes, boosts)

    # Impressions of one search repeat its documents, and so do not make the data larger.
    repeats = lists.count / lists.searches
    size = len(train.labels) / repeats
    objectives = ["softmax", "l2", *["lambdarank"] * train.suits_lambdarank()]
    settings = _COMMON | {
        "num_leaves": int(np.clip(size**0.5 / 10, 15, 127)),
        "min_data_in_leaf": round(np.clip(size / 50, 2, 20) * repeats),
        "num_threads": max(core_count() // 2, 1) if size >= _LARGE else 1,
    }
    plans = [(best := "lambdarank" if "lambdarank" in objectives else "softmax", _GREEDY)]
    plans += (
        [(objective, _RANDOMIZED) for objective in objectives]
        if size < _LARGE
        else [(best, _PLAIN)]
    )
    with _progress.bar("Trees", unit=" trees") as bar:

        def grow(number: int) -> _Grown:
            objective, kind = plans[number]
            own: dict[str, Any] = settings | kind | {"seed": (4 * training.seed + number) % 2**31}
            columns = list(range(len(inputs.signs)))
            data, checked = train, validation
            if kind is _PLAIN and inputs.own:
                columns = inputs.own
                data, checked = (
                    one._replace(matrix=one.matrix[:, columns]) for one in (train, validation)
                )
            if any(inputs.signs):
                own["monotone_constraints"] = [inputs.signs[column] for column in columns]
            categorical = [at for at, column in enumerate(columns) if column in inputs.categorical]
            model, add_tree = booster(data, objective, own, categorical)
            rounds = (
                _RANDOMIZED_ROUNDS
                if kind is _RANDOMIZED
                else _best_rounds(model, add_tree, checked, quality, bar)
            )
            while model.current_iteration() < rounds and not add_tree():
                bar.update()
            return _finished(model, rounds, checked, columns)

        greedy, *bag = ordered_map(grow, range(len(plans)))
    bagged = np.mean([one.held_out for one in bag], axis=0)
    share = choose_share(greedy.held_out, bagged, quality, 0.15 if size < _MEDIUM else 0.4)
    weighted = [(greedy, share), *((one, (1 - share) / len(bag)) for one in bag)]
    trees, factors = zip(
        *((tree, one.factor * part) for one, part in weighted for tree in one.trees)
    )
    return Trees(inputs, Forest(trees, factors), notes)


def _best_rounds(model: Any, add_tree: Any, validation: Sample, quality: Any, bar: Any) -> int:
    scores, best, best_rounds = np.zeros(len(validation.labels)), -np.inf, _CHECK_EVERY
    for start in range(0, _MAX_ROUNDS, _CHECK_EVERY):
        if any(add_tree() for _ in range(_CHECK_EVERY)) or start - best_rounds >= _PATIENCE:
            break
        bar.update(_CHECK_EVERY)
        scores += model.predict(
            validation.matrix, start, _CHECK_EVERY, num_threads=model.params["num_threads"]
        )
        if (total := quality(scores)[0].sum()) > best:
            best, best_rounds = total, start + _CHECK_EVERY
    return best_rounds


def _finished(model: Any, rounds: int, validation: Sample, columns: list[int]) -> _Grown:
    """`columns` says where the model's own stand among all inputs."""
    scores = model.predict(validation.matrix, 0, rounds, num_threads=model.params["num_threads"])
    factor = 1 / max(float(validation.centred(scores).std()), 1e-3)

    def renumbered(node: dict[str, Any]) -> dict[str, Any]:
        return (
            node | {"split_feature": columns[node["split_feature"]]}
            if "split_feature" in node
            else node
        )

    trees = [
        tree["tree_structure"]
        for tree in model.dump_model(rounds, object_hook=renumbered)["tree_info"]
    ]
    return _Grown(trees or [{"leaf_value": 0.0}], factor, scores * factor)


def _in_memory(
    store: ListStore, generator: np.random.Generator, list_size: int, room: int
) -> tuple[Documents, np.ndarray, bool]:
    """The labelled documents of as many lists as fit, their sizes, and whether that is all."""
    capacity = min(store.documents, max(room // store.signals.width, min(list_size, store.longest)))
    widths = {np.float32: store.signals.width, np.int32: sum(store.signals.slots) or 1}
    arrays = [
        *(np.empty((capacity, n), kind) for kind, n in widths.items()),
        *np.empty((3, capacity), np.float32),
    ]
    sizes, end = list[int](), 0
    for whole in store.lists(generator if capacity < store.documents else None):
        one = sample(
            Documents(*(array[whole.labels >= 0] for array in whole)), list_size, generator
        )
        if end + len(one.labels) > capacity:
            return Documents(*(array[:end] for array in arrays)), np.array(sizes), False
        for array, part in zip(arrays, one):
            array[end : end + len(part)] = part
        end += len(one.labels)
        sizes += [len(one.labels)] * bool(len(one.labels))
    return Documents(*(array[:end] for array in arrays)), np.array(sizes, int), True


def _as_sample(inputs: TreeInputs, documents: Documents, sizes: np.ndarray) -> Sample:
    matrix = np.empty((len(documents.labels), len(inputs.signs)), np.float32)
    for start in range(0, len(matrix), 2**14):  # In parts, since TensorFlow copies its input.
        rows = slice(start, start + 2**14)
        matrix[rows] = inputs(documents.numbers[rows], documents.tokens[rows])
    return Sample(matrix, *documents[2:], sizes)
