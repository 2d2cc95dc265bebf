"""A made-up request, with which TF Serving runs every op once before it takes traffic."""

import os

import tensorflow as tf
from google.protobuf import wrappers_pb2

from rankview.features import FeatureConfig
from rankview.records import made_up_list, write_records
from rankview.tables import encode_batch

_PATH = "assets.extra/tf_serving_warmup_requests"
_LENGTH_DELIMITED = 2  # Protobuf's wire type for messages and strings.


def write_warm_up(config: FeatureConfig, folder: str) -> None:
    """Writes a PredictionLog by hand, since TF Serving's protos are not on every platform."""
    records = encode_batch(config, made_up_list(config))
    examples = tf.make_tensor_proto(records, tf.string).SerializeToString()
    model_spec = _field(3, b"serving_default")  # Its signature_name.
    inputs_entry = _field(1, b"examples") + _field(2, examples)
    predict_request = _field(1, model_spec) + _field(2, inputs_entry)
    predict_log = _field(1, predict_request)
    prediction_log = _field(6, predict_log)
    write_records(os.path.join(folder, _PATH), [prediction_log], overwrite=True)


def _field(number: int, content: bytes) -> bytes:
    wrapped = wrappers_pb2.BytesValue(value=content).SerializeToString()
    # Protobuf has written the length. Only the tag, its first byte, is ours.
    return bytes([number << 3 | _LENGTH_DELIMITED]) + wrapped[1:]
