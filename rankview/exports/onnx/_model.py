"""Puts the inputs, the signals and the parts together."""

from typing import Any

import numpy as np
import onnx

from rankview.errors import UsageError
from rankview.exports._check_list import Row, made_up_rows, scores_of
from rankview.exports._formats import features_beyond, refusal
from rankview.exports._sources import numbers_of
from rankview.exports._written import Target, Written
from rankview.exports.onnx._graph import FLOAT, Graph
from rankview.exports.onnx._parts import network_scores, tree_scores
from rankview.exports.onnx._signals import (
    is_one_input_a_number,
    numbers_input,
    numeric_signals,
    tokens_input,
)
from rankview.features import Feature
from rankview.model import FittedModel, NetworkWeights, Trees


def onnx_export(model: FittedModel, target: Target) -> Written:
    if beyond := features_beyond("onnx", model.config):
        raise refusal("onnx", features=beyond)
    signals = model.signals
    features = [feature for feature, _ in model.config.inputs().placed()]
    graph = Graph([name for feature in features for name in feature.columns or [feature.name]])
    numbers = {}
    tokens = {}
    for feature in features:
        if feature.role == "numeric":
            numbers[feature.name] = numbers_input(graph, feature)
        else:
            tokens[feature] = tokens_input(graph, signals, feature)
    in_slots = [tokens[feature] for feature in signals.plan.token_slots]
    if numbers:
        matrix = numeric_signals(graph, signals, numbers)
    else:  # The one signal is 0.
        any_column = graph.apply("Cast", graph.columns(in_slots[0], [0]), to=FLOAT)
        matrix = graph.apply("Mul", any_column, np.float32(0))

    terms = []
    for name, part in model.parts.items():
        if isinstance(part, NetworkWeights):
            scores = network_scores(graph, part, matrix, in_slots)
        elif isinstance(part, Trees) and len(part.forest.leaf_values):
            first_slots = np.cumsum([0, *signals.slots]).tolist()
            scores = tree_scores(graph, part, matrix, dict(zip(first_slots, in_slots)))
        else:
            continue
        terms.append(graph.apply("Mul", scores, np.float32(model.factors.get(name, 1))))
    if not terms:
        raise UsageError("The model gives every document the same score. Check its data.")

    files = {"model.onnx": graph.finish(graph.apply("Sum", *terms), target.name)}
    rows = made_up_rows(model)
    documents = [_as_inputs(row, features) for row in rows]
    return Written(
        files, list(map(_description, graph.inputs)), documents, scores_of(model, rows), []
    )


def _description(declared: onnx.ValueInfoProto) -> dict[str, Any]:
    tensor = declared.type.tensor_type
    return {
        "name": declared.name,
        "type": onnx.TensorProto.DataType.Name(tensor.elem_type).lower(),
        "shape": [dimension.dim_param or dimension.dim_value for dimension in tensor.shape.dim],
    }


def _as_inputs(row: Row, features: list[Feature]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for feature in features:
        if feature.role != "numeric":
            category = row[feature.name] or ""
            repeated = [category for _ in range(feature.length or 1)]
            values[feature.name] = category if feature.length == 1 else repeated
        elif is_one_input_a_number(feature):
            values |= {number.name: row[number.name] for number in numbers_of(feature)}
        else:
            values[feature.name] = [row[number.name] for number in numbers_of(feature)]
    return values
