"""The last step: writes metrics.json and report.html, so that a run on a cluster has them too."""

import os
from typing import Any, ClassVar

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ComponentSpec, ExecutionParameter
from tfx.utils import path_utils

from rankview import storage
from rankview.components import Artifacts, Findings, Report
from rankview.evaluation import Anomaly
from rankview.features import FeatureConfig
from rankview.options import SETTINGS, encode_settings
from rankview.serving import config_of
from rankview.steps import read_shard_findings, report

# Roles that have no fixed set of values.
UNBOUNDED_ROLES = ("id", "key", "recent", "group", "text")


class _Spec(ComponentSpec):
    PARAMETERS: ClassVar = {SETTINGS: ExecutionParameter(type=str)}
    INPUTS: ClassVar = {
        "model": ChannelParameter(type=standard_artifacts.Model),
        "model_run": ChannelParameter(type=standard_artifacts.ModelRun),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
        "findings": ChannelParameter(type=Findings),
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
    }
    OUTPUTS: ClassVar = {"report": ChannelParameter(type=Report)}


class Executor(base_executor.BaseExecutor):
    """Runs the report step."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        model = path_utils.serving_model_path(inputs["model"][0].uri)
        (blessing,) = inputs["blessing"]
        report(
            evaluated=blessing.uri,
            logs=inputs["model_run"][0].uri,
            out=outputs["report"][0].uri,
            findings=read_shard_findings(inputs["findings"][0].uri),
            anomalies=_read_anomalies(inputs["anomalies"][0], config_of(model)),
        )


def _read_anomalies(artifact: types.Artifact, config: FeatureConfig) -> list[Anomaly]:
    """Returns what ExampleValidator found, except in features that have no fixed set of values."""
    unbounded = {feature.name for feature, _ in config.placed() if feature.role in UNBOUNDED_ROLES}
    anomalies = []
    for split in artifact_utils.decode_split_names(artifact.split_names):
        path = os.path.join(artifact_utils.get_split_uri([artifact], split), "SchemaDiff.pb")
        stored = anomalies_pb2.Anomalies.FromString(storage.read_bytes(path))
        for quoted_name, info in sorted(stored.anomaly_info.items()):
            name = quoted_name.strip("'")
            if name not in unbounded:
                anomalies.append(Anomaly(split, name, info.description.strip()))
    return anomalies


class Reporter(base_component.BaseComponent):
    """Writes `metrics.json` and `report.html` into `outputs["report"]`."""

    SPEC_CLASS = _Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, **inputs: types.BaseChannel) -> None:
        # The settings hold only the code's hash, for the cache.
        spec = _Spec(settings=encode_settings(), report=types.Channel(type=Report), **inputs)
        super().__init__(spec=spec)
