"""The numeric signals and the tokens, as `signals` defines them, in ONNX's operators."""

import re
from collections.abc import Iterator

import numpy as np

from rankview.exports._sources import categories_of, default_category, numbers_of
from rankview.exports.onnx._graph import DOUBLE, FLOAT, ML, STRING, Graph
from rankview.features import Feature
from rankview.signals import (
    LIST_VARIANCE_FLOOR,
    MAX_Z_SCORE,
    RANK_SCALE,
    RANK_STEPS,
    Signals,
    scales_of,
    token_ids,
)

_ROWS = [0]
_COLUMNS = [1]


def numbers_input(graph: Graph, feature: Feature) -> str:
    """Declares a numeric feature, and returns it as `[documents, length]` float64.

    Whole numbers come as float64, which holds a date exactly and has NaN for a missing one.
    """
    element_type = DOUBLE if feature.dtype == "int64" else FLOAT
    numbers = numbers_of(feature)
    if is_one_input_a_number(feature):
        inputs = [graph.input(number.name, element_type) for number in numbers]
        values = graph.side_by_side([graph.apply("Unsqueeze", name, _COLUMNS) for name in inputs])
    else:
        values = graph.input(feature.name, element_type, len(numbers))
    values = graph.apply("Cast", values, to=DOUBLE)
    if numbers[0].default is None:
        return values
    return graph.apply("Where", graph.apply("IsNaN", values), float(numbers[0].default), values)


def is_one_input_a_number(feature: Feature) -> bool:
    return feature.length == 1 or bool(feature.columns)


def numeric_signals(graph: Graph, signals: Signals, by_feature: dict[str, str]) -> str:
    """Returns `[documents, signals]` float32, given each numeric feature's values."""
    plan = signals.plan.numeric
    moments = signals.statistics.moments
    values = _numbers(graph, signals, by_feature)
    sizes = graph.apply("Abs", values)
    is_present = graph.apply("Less", sizes, np.inf)
    logarithms = graph.apply("Mul", graph.apply("Sign", values), _log1p(graph, sizes))
    centred = graph.apply("Sub", logarithms, moments[0].astype(float))
    z_scores = graph.apply(
        "Where", is_present, graph.apply("Mul", centred, scales_of(moments)), 0.0
    )
    z_scores = graph.apply("Clip", z_scores, -MAX_Z_SCORE, MAX_Z_SCORE)

    blocks = [z_scores]
    if signals.list_signals and plan.compared:
        compared = graph.columns(z_scores, range(plan.compared))
        blocks += [_list_z_scores(graph, compared), _list_ranks(graph, compared)]
    marks = (moments[2, plan.marked] > 0).astype(float)
    blocks.append(graph.apply("Where", graph.columns(is_present, plan.marked), 0.0, marks))
    return graph.apply("Cast", graph.side_by_side(blocks), to=FLOAT)


def _numbers(graph: Graph, signals: Signals, by_feature: dict[str, str]) -> str:
    plan = signals.plan
    blocks = []
    for feature in plan.numeric.measured:
        names = plan.stacks[feature.name].members if feature.name in plan.stacks else [feature.name]
        blocks += [by_feature[name] for name in names]
    for query, document in plan.numeric.pairs:
        wanted = by_feature[query.name]
        offered = by_feature[document.name]
        dot = _dot(graph, wanted, offered)
        cosine = dot
        for vector in (wanted, offered):
            cosine = graph.apply("Div", cosine, graph.apply("Sqrt", _dot(graph, vector, vector)))
        blocks += [dot, cosine]
    others = plan.numeric.embeddings + plan.numeric.of_query
    return graph.side_by_side(blocks + [by_feature[feature.name] for feature in others])


def _dot(graph: Graph, first: str, second: str) -> str:
    return graph.apply("ReduceSum", graph.apply("Mul", first, second), _COLUMNS)


def _log1p(graph: Graph, sizes: str) -> str:
    """ONNX has only Log. This undoes the rounding of 1 + x, which would swallow tiny numbers."""
    rounded = graph.apply("Add", sizes, 1.0)
    correction = graph.apply("Div", sizes, graph.apply("Sub", rounded, 1.0))
    corrected = graph.apply("Mul", graph.apply("Log", rounded), correction)
    return graph.apply("Where", graph.apply("Greater", rounded, 1.0), corrected, sizes)


def _list_z_scores(graph: Graph, values: str) -> str:
    deviations = graph.apply("Sub", values, graph.apply("ReduceMean", values, axes=_ROWS))
    variances = graph.apply("ReduceMean", graph.apply("Mul", deviations, deviations), axes=_ROWS)
    spreads = graph.apply("Sqrt", graph.apply("Add", variances, LIST_VARIANCE_FLOOR))
    return graph.apply("Div", deviations, spreads)


def _list_ranks(graph: Graph, values: str) -> str:
    """Sorting puts ties in their given order either way, so they cancel between the two places."""
    keys = graph.apply("Round", graph.apply("Mul", values, float(RANK_STEPS)))
    count = graph.apply("Shape", keys, end=1)
    places = []
    for largest_first in (0, 1):
        _, order = graph.apply_for(2, "TopK", keys, count, axis=0, largest=largest_first)
        _, place = graph.apply_for(2, "TopK", order, count, axis=0, largest=0)
        places.append(place)
    leads = graph.apply("Cast", graph.apply("Sub", *places), to=DOUBLE)
    return graph.apply(
        "Mul", leads, graph.apply("Div", RANK_SCALE / 2, graph.apply("Cast", count, to=DOUBLE))
    )


def tokens_input(graph: Graph, signals: Signals, feature: Feature) -> str:
    """Declares a categorical feature, and returns its `[documents, values]` token ids."""
    if feature.length == 1:
        values = graph.apply("Unsqueeze", graph.input(feature.name, STRING), _COLUMNS)
    else:
        values = graph.input(feature.name, STRING, feature.length or f"values of {feature.name}")
        values = graph.apply("Slice", values, [0], [signals.plan.token_slots[feature]], _COLUMNS)
    ids = _ids_by_spelling(signals, feature)
    keys = {"keys_strings": list(ids), "values_int64s": list(ids.values())}
    return graph.apply("LabelEncoder", values, domain=ML, default_int64=0, **keys)


def _ids_by_spelling(signals: Signals, feature: Feature) -> dict[str, int]:
    categories = categories_of(signals, feature)
    ids = {
        token.partition(b":")[2].decode(): token_id
        for token, token_id in token_ids(
            signals.statistics.vocabulary, signals.plan.token_slots
        ).items()
        if token_id in categories
    }
    for category, token_id in list(ids.items()):
        for spelling in _other_spellings(category):
            ids.setdefault(spelling, token_id)
    return ids | {"": ids.get(default_category(feature) or "", 0)}


def _other_spellings(category: str) -> Iterator[str]:
    """Yields the usual ones among those that Rankview reads as this category."""
    if re.fullmatch(r"-?[0-9]+", category):
        yield f"{category}.0"
    if category in ("true", "false"):
        yield from (category.title(), category.upper())
