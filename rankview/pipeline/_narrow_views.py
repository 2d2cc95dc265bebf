"""The stock Transform and Evaluator, each on a DataView that has only what it needs.

Loading a decoder, tracing on it and passing its batches through Beam cost time for every tensor.
"""

import copy
import json
import os
from typing import Any

from tfx import components as stock
from tfx.components.evaluator import executor as evaluator
from tfx.components.transform import executor as transform
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec

from rankview.components import SETTINGS, Artifacts, decode_settings
from rankview.decoders import make_decoder
from rankview.features import FeatureConfig
from rankview.signals import StackedDecoder


def _rebound(inputs: Artifacts, decoder: Any, output: Any) -> Artifacts:
    """The decoder is saved with the step's output, where Beam's workers can read it."""
    view = os.path.join(output.uri, "data_view")
    decoder.save(view)
    spans = copy.deepcopy(inputs["examples"])
    for examples in spans:
        examples.set_string_custom_property("data_view_uri", view)
    return {**inputs, "examples": spans}


class TransformExecutor(transform.Executor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        config = decode_settings(json.loads(properties["custom_config"])[SETTINGS])["config"]
        decoder = StackedDecoder(config.inputs())
        super().Do(_rebound(inputs, decoder, outputs["transform_graph"][0]), outputs, properties)


class EvaluatorExecutor(evaluator.Executor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        decoder = make_decoder(FeatureConfig())  # Our extractor works from the serialized records.
        super().Do(_rebound(inputs, decoder, outputs["evaluation"][0]), outputs, properties)


class Transform(stock.Transform):
    EXECUTOR_SPEC = BeamExecutorSpec(TransformExecutor)


class Evaluator(stock.Evaluator):
    EXECUTOR_SPEC = BeamExecutorSpec(EvaluatorExecutor)
