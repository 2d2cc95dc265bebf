"""The network and the trees in ONNX's operators. Each gives `[documents]` float32 scores."""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from rankview.exports.onnx._graph import FLOAT, ML, Graph
from rankview.model import INPUT_STEPS, Forest, NetworkWeights, Trees

_FLAT = [-1]


def network_scores(graph: Graph, network: NetworkWeights, signals: str, tokens: list[str]) -> str:
    layers = network.layers
    table = network.embeddings.copy()
    table[0] = 0
    embeddings = graph.constant(table)
    inputs = graph.side_by_side(
        [signals, *(_mean_embedding(graph, embeddings, ids) for ids in tokens)]
    )
    hidden = inputs  # `[members, documents, width]` after the first layer.
    for kernel, bias in zip(layers.kernels, layers.biases):
        product = graph.apply("MatMul", hidden, kernel.transpose(0, 2, 1))
        hidden = graph.apply("Relu", graph.apply("Add", product, bias[:, None, :]))
    of_members = graph.apply("MatMul", hidden, layers.output[:, :, None])
    mean = graph.apply("ReduceMean", of_members, axes=[0], keepdims=0)
    linear = graph.apply("MatMul", inputs, layers.linear.mean(axis=1, keepdims=True))
    total = graph.apply("Add", graph.apply("Add", mean, linear), layers.offset.mean())
    return graph.apply("Reshape", total, _FLAT)


def _mean_embedding(graph: Graph, embeddings: str, ids: str) -> str:
    total = graph.apply("ReduceSum", graph.apply("Gather", embeddings, ids), [1], keepdims=0)
    known = graph.apply("Cast", graph.apply("Greater", ids, 0), to=FLOAT)
    count = graph.apply("Max", graph.apply("ReduceSum", known, [1]), np.float32(1))
    return graph.apply("Div", total, count)


def tree_scores(graph: Graph, trees: Trees, signals: str, tokens_by_slot: dict[int, str]) -> str:
    """A split on a set of categories reads a column of its own, which is 0 for the members."""
    inputs = trees.inputs
    forest = trees.forest
    steps = np.float32(INPUT_STEPS)
    rounded = graph.apply("Div", graph.apply("Round", graph.apply("Mul", signals, steps)), steps)
    width = int(inputs.signals.max(initial=0)) + 1
    blocks = [graph.columns(rounded, range(width))]

    columns = forest.columns.copy()
    thresholds = forest.thresholds.copy()
    is_of_signal = forest.columns < len(inputs.signals)
    columns[is_of_signal] = inputs.signals[forest.columns[is_of_signal]]
    for own_column, slot in enumerate(inputs.category_slots.tolist(), len(inputs.signals)):
        sets: dict[tuple[int, ...], int] = {}
        for split in np.flatnonzero(forest.columns == own_column).tolist():
            columns[split] = width + sets.setdefault(forest.categories_of(split), len(sets))
            thresholds[split] = 0.5
        if sets:
            blocks.append(
                _is_outside(graph, tokens_by_slot[slot], inputs.category_codes, list(sets))
            )
            width += len(sets)

    first_tag = len(inputs.signals) + len(inputs.category_slots)
    columns[forest.columns >= first_tag] += width - first_tag
    for bag in inputs.bags:
        if bag.tags:
            ids = graph.apply("Unsqueeze", tokens_by_slot[bag.start], [2])
            matches = graph.apply("Cast", graph.apply("Equal", ids, np.array(bag.tags)), to=FLOAT)
            blocks.append(graph.apply("ReduceMax", matches, axes=[1], keepdims=0))

    attributes = _ensemble(forest, columns.tolist(), thresholds.tolist())
    matrix = graph.side_by_side(blocks)
    scores = graph.apply("TreeEnsembleRegressor", matrix, domain=ML, n_targets=1, **attributes)
    return graph.apply("Reshape", scores, _FLAT)


def _is_outside(graph: Graph, ids: str, codes: np.ndarray, sets: list[tuple[int, ...]]) -> str:
    """Returns `[documents, sets]`, with 1 where the first category is not in the set."""
    table = np.ones((int(codes.max()) + 1, len(sets)), bool)
    for number, members in enumerate(sets):
        table[list(members), number] = False
    first_ids = graph.apply("Gather", ids, 0, axis=1)
    own_codes = graph.apply("Gather", codes.astype(np.int32), first_ids)
    return graph.apply("Cast", graph.apply("Gather", table, own_codes), to=FLOAT)


def _ensemble(forest: Forest, columns: list[int], thresholds: list[float]) -> dict[str, list[Any]]:
    """Returns the operator's attributes. A tree's splits come first, and then its leaves."""
    attributes: dict[str, list[Any]] = defaultdict(list)

    def add(prefix: str, **values: Any) -> None:
        for name, value in values.items():
            attributes[f"{prefix}_{name}"].append(value)

    starts = forest.tree_starts.tolist()
    for tree, (start, end) in enumerate(itertools.pairwise(starts)):
        splits = end - start
        for split in range(start, end):
            left, right = (
                child if child >= 0 else splits - 1 - child
                for child in (int(forest.left_children[split]), int(forest.right_children[split]))
            )
            add("nodes", treeids=tree, nodeids=split - start, modes="BRANCH_LEQ")
            add("nodes", featureids=columns[split], values=thresholds[split])
            add("nodes", truenodeids=left, falsenodeids=right)
        for leaf, value in enumerate(forest.leaf_values[start + tree : end + tree + 1], splits):
            add("nodes", treeids=tree, nodeids=leaf, modes="LEAF", featureids=0, values=0.0)
            add("nodes", truenodeids=0, falsenodeids=0)
            add("target", treeids=tree, nodeids=leaf, ids=0, weights=float(value))
    return attributes
