"""Builds the SavedModel and its two signatures."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from rankview.decoders import decode_elwc
from rankview.exports.saved_model._computed import ComputedInGraph
from rankview.exports.saved_model._parts import PartsGraph
from rankview.exports.saved_model._raw_inputs import decode_raw, raw_specs
from rankview.exports.saved_model._warm_up import write_warm_up
from rankview.model import FittedModel
from rankview.signals import SignalsGraph

_PADDING = tf.float32.min  # Sorts last and, unlike -inf, is valid JSON.

Outputs = dict[str, tf.Tensor]


def write_saved_model(model: FittedModel, folder: str) -> None:
    computed = ComputedInGraph(model.config)
    config = computed.of_records
    signals = SignalsGraph(model.signals)
    parts = PartsGraph(model)
    score_signals = _traced(parts, *parts.input_specs)

    def parse_and_score(examples: tf.Tensor) -> Outputs:
        features = computed(decode_elwc(config, examples))
        list_sizes = features[str(config.list_size)].flat_values
        return score_signals(*signals(features)) | {"list_size": list_sizes}

    records = tf.TensorSpec([None], tf.string, "examples")
    score_records = _traced(parse_and_score, records)

    def serve(examples: tf.Tensor) -> Outputs:
        outputs = score_records(examples)
        sizes = outputs["list_size"]
        rows = tf.RaggedTensor.from_row_lengths(outputs["model"], sizes, validate=False)
        return {"scores": rows.to_tensor(_PADDING), "list_size": sizes}

    def serve_list(tensors: dict[str, tf.Tensor]) -> Outputs:
        features = computed(decode_raw(computed.of_tensors, tensors))
        scores = score_signals(*signals(features))["model"]
        # TF Serving's batcher would join two requests into one list. It refuses a scalar output.
        return {"scores": scores, "list_size": tf.size(scores, tf.int64)}

    module = tf.Module()
    module.signals = signals
    module.weights = parts.variables
    # For the report. It is no signature, so a server does not offer it.
    module.by_part = score_records
    signatures = {
        "serving_default": _traced(serve, records),
        "score_list": _traced(serve_list, raw_specs(computed.of_tensors)),
    }
    tf.saved_model.save(module, folder, signatures)
    write_warm_up(config, folder)


def _traced(function: Callable[..., Outputs], *specs: Any) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*specs)
