"""The SavedModel: stock ops only, with its feature config beside it."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from rankview import storage
from rankview.decoders import Rows, Tensors, assemble, checked, decode_elwc, even_splits
from rankview.exports._layout import CONFIG_PATH, EXAMINATION_PATH, LEARNER_PATH, SIGNALS_PATH
from rankview.exports._warm_up import WARM_UP_PATH, made_up_list, prediction_log
from rankview.features import Feature, FeatureConfig, to_yaml, unused_name
from rankview.learners import Blend, Examination, input_specs
from rankview.records import write_records
from rankview.signals import Signals

RAW_SIGNATURE = "score_list"
PADDING = tf.float32.min  # Sorts last and, unlike -inf, is valid JSON.


def export(
    blend: Blend,
    signals: Signals,
    config: FeatureConfig,
    folder: str,
    examination: Examination | None = None,
) -> None:
    seen = config.inputs()

    def traced(function: Callable[..., Any], *specs: Any) -> Any:
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    variables = [variable for part in blend.parts.values() for variable in part.freeze()]
    by_part = traced(blend.scores, *input_specs(signals.width, signals.slots))

    def parse_and_score(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        features = decode_elwc(seen, examples)
        return by_part(*signals(features)) | {
            "list_size": features[str(config.list_size)].flat_values
        }

    records = tf.TensorSpec([None], tf.string, "examples")
    flat = traced(parse_and_score, records)

    def serve(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = flat(examples)
        rows = tf.RaggedTensor.from_row_lengths(
            outputs["model"], outputs["list_size"], validate=False
        )
        return {"scores": rows.to_tensor(PADDING), "list_size": outputs["list_size"]}

    def serve_list(tensors: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        scores = by_part(*signals(_from_raw(seen, tensors)))["model"]
        # TF Serving's batcher would join two requests into one list. It refuses a scalar output.
        return {"scores": scores, "list_size": tf.size(scores, tf.int64)}

    module = tf.Module()
    module.signals, module.weights = signals, variables
    module.by_part = flat  # For the report. It is no signature, so a server does not offer it.
    signatures = {
        "serving_default": traced(serve, records),
        RAW_SIGNATURE: traced(serve_list, _raw_specs(seen)),
    }
    tf.saved_model.save(module, folder, signatures)
    request = tf.make_tensor_proto([made_up_list(config)], tf.string).SerializeToString()
    write_records(os.path.join(folder, WARM_UP_PATH), [prediction_log(request)], overwrite=True)
    if examination:
        storage.write_text(os.path.join(folder, EXAMINATION_PATH), examination.to_json())
    storage.write_text(os.path.join(folder, LEARNER_PATH), json.dumps(blend.about))
    columns = [signal._asdict() for signal in signals.columns()]
    storage.write_text(os.path.join(folder, SIGNALS_PATH), json.dumps(columns))
    storage.write_text(os.path.join(folder, CONFIG_PATH), to_yaml(config))


def raw_names(config: FeatureConfig) -> dict[str, str]:
    """Input names for the raw signature. TensorFlow allows only lower-case identifiers."""
    names = [feature.name for feature in (*config.context, *config.examples)]
    given = {name: name for name in names if re.fullmatch(r"[a-z][a-z0-9_]*", name)}
    for name in names:
        if name not in given:
            safe = re.sub(r"^(?![a-z])", "f_", re.sub(r"\W", "_", name.lower(), flags=re.ASCII))
            given[name] = unused_name(safe, given.values())
    for feature in filter(_needs_lengths, config.examples):
        given[_lengths_key(feature)] = unused_name(f"{given[feature.name]}_lengths", given.values())
    return given


def _needs_lengths(feature: Feature) -> bool:
    return feature.length is None and feature.dtype != "string"  # Strings are padded with "".


def _lengths_key(feature: Feature) -> str:
    return f"{feature.name}\0lengths"


def _raw_specs(config: FeatureConfig) -> dict[str, tf.TensorSpec]:
    shapes: dict[str, tuple[list[int | None], str]] = {
        f.name: ([f.length], f.dtype) for f in config.context
    }
    shapes |= {f.name: ([None, f.length], f.dtype) for f in config.examples}
    shapes |= {_lengths_key(f): ([None], "int64") for f in filter(_needs_lengths, config.examples)}
    return {name: tf.TensorSpec(*shapes[key], name) for key, name in raw_names(config).items()}


def _from_raw(config: FeatureConfig, tensors: dict[str, tf.Tensor]) -> Tensors:
    given = {key: tensors[name] for key, name in raw_names(config).items()}
    counts = tf.stack([tf.shape(given[f.name], tf.int64)[0] for f in config.per_document()])
    documents = checked(
        counts[0],
        tf.reduce_all(tf.equal(counts, counts[0])),
        "Every example feature needs one row for each document.",
    )
    rows = {
        f.name: Rows(given[f.name], tf.stack([0, tf.size(given[f.name], tf.int64)]))
        for f in config.context
    }
    even = {n: even_splits(documents, n) for n in {f.length for f in config.examples} if n}
    for feature in config.examples:
        dense = given[feature.name]
        if feature.length:
            rows[feature.name] = Rows(tf.reshape(dense, [-1]), even[feature.length])
        else:
            lengths = given.get(_lengths_key(feature))
            ragged = tf.RaggedTensor.from_tensor(dense, lengths, "" if lengths is None else None)
            rows[feature.name] = Rows(ragged.values, ragged.row_splits)
    return assemble(config, rows, tf.stack([0, documents]))
