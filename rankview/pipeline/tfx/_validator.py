"""The stock ExampleValidator, with a schema that was not made from the very data that it checks."""

import base64
import lzma
import os
from typing import Any

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx import components as stock
from tfx.components.example_validator import executor as validator
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import standard_artifacts

from rankview import storage
from rankview.components import Artifacts
from rankview.exports import SCHEMA_PATH
from rankview.features import FeatureConfig, interchange
from rankview.options import SETTINGS, decode_settings, encode_settings
from rankview.pipeline.tfx._reporter import UNBOUNDED_ROLES
from rankview.releases import last_pushed_model
from rankview.serving import config_of


def validator_settings(curated: storage.Path | None, serving: str) -> str:
    """A curated schema travels in the settings, so that a package needs no other file."""
    if curated is None:
        return encode_settings(schema=None, serving=serving)
    packed = lzma.compress(interchange.read_schema(curated).SerializeToString(deterministic=True))
    return encode_settings(schema=base64.b64encode(packed).decode(), serving=None)


def schema_to_keep(inferred: str, config: FeatureConfig) -> str:
    """Returns the text of a Schema artifact for a model's folder, without any ids or words."""
    schema = interchange.read_schema(inferred)
    unbounded = {feature.name for feature, _ in config.placed() if feature.role in UNBOUNDED_ROLES}
    features = [feature for feature in schema.feature if feature.name not in unbounded]
    used = {feature.domain for feature in features}
    domains = [domain for domain in schema.string_domain if domain.name in used]
    return text_format.MessageToString(schema_pb2.Schema(feature=features, string_domain=domains))


def _reference(settings: dict[str, Any]) -> Any:
    """Returns the curated schema, else that of the served model, or None before the first push."""
    if settings["schema"]:
        return schema_pb2.Schema.FromString(lzma.decompress(base64.b64decode(settings["schema"])))
    served = last_pushed_model(settings["serving"])
    if served is None:
        return None
    path = os.path.join(served, SCHEMA_PATH)
    # Only the TFX engine infers one.
    return interchange.read_schema(path) if storage.exists(path) else config_of(served).to_schema()


class Executor(validator.Executor):
    """Runs the stock executor with the reference schema, which it leaves beside the anomalies."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        reference = _reference(decode_settings(properties[SETTINGS]))
        if reference is not None:
            schema = standard_artifacts.Schema()
            schema.uri = os.path.join(outputs["anomalies"][0].uri, "schema")
            text = text_format.MessageToString(reference)
            storage.write_text(os.path.join(schema.uri, "schema.pbtxt"), text, overwrite=True)
            inputs = {**inputs, "schema": [schema]}
        super().Do(inputs, outputs, properties)


class ExampleValidator(stock.ExampleValidator):
    """The stock component, with our executor."""

    EXECUTOR_SPEC = ExecutorClassSpec(Executor)
