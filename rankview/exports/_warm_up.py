"""A made-up request, which runs every op once before the first real one. It holds no user data."""

import numpy as np
from google.protobuf import wrappers_pb2

from rankview.features import Feature, FeatureConfig
from rankview.records import Column, encode_columns
from rankview.tables import as_stored

WARM_UP_PATH = "assets.extra/tf_serving_warmup_requests"
_DOCUMENTS = 16


def made_up_list(config: FeatureConfig) -> bytes:
    def column(feature: Feature, rows: int) -> Column:
        width = feature.length or 1
        if feature.dtype == "string":
            return Column.of_strings([b"some words"] * rows * width)._replace(width=width)
        return as_stored(feature, Column(np.ones(rows * width, feature.dtype), width=width))

    inputs = config.inputs()
    context = {feature.name: column(feature, 1) for feature in inputs.context}
    documents = {feature.name: column(feature, _DOCUMENTS) for feature in inputs.examples}
    return bytes(next(encode_columns(context, documents, np.array([0, _DOCUMENTS], np.int64))))


def prediction_log(examples_tensor: bytes) -> bytes:
    """TF Serving's PredictionLog for `serving_default`. Its protos are not on every platform."""
    inputs = _field(1, b"examples") + _field(2, examples_tensor)
    request = _field(1, _field(3, b"serving_default")) + _field(2, inputs)
    return _field(6, _field(1, request))


def _field(number: int, content: bytes) -> bytes:
    wrapped = wrappers_pb2.BytesValue(value=content).SerializeToString()
    return bytes([number << 3 | 2]) + wrapped[1:]  # Protobuf writes the length; the tag is ours.
