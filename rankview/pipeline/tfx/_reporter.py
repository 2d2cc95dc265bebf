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
from rankview.components import Artifacts, Findings, Report, split_files
from rankview.pipeline.tfx._tfma import scores_folder
from rankview.serving import config_of
from rankview.steps import SETTINGS, decode_settings, evaluate_model, report, shard_findings

UNBOUNDED = ("id", "group", "text")  # Roles that have no fixed set of values.


class _Spec(ComponentSpec):
    PARAMETERS: ClassVar = {SETTINGS: ExecutionParameter(type=str)}
    INPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model),
        "model_run": ChannelParameter(type=standard_artifacts.ModelRun),
        "baseline_model": ChannelParameter(type=standard_artifacts.Model, optional=True),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
        "findings": ChannelParameter(type=Findings),
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
    }
    OUTPUTS: ClassVar = {"report": ChannelParameter(type=Report)}


class Executor(base_executor.BaseExecutor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        models = [*inputs["model"], *inputs.get("baseline_model", ())]
        model, *previous = (path_utils.serving_model_path(one.uri) for one in models)
        (blessing,), out = inputs["blessing"], outputs["report"][0].uri
        evaluate_model(
            split_files(inputs["examples"]),
            model,
            next(iter(previous), None),
            decode_settings(properties[SETTINGS])["evaluation"],
            out,
            saved_scores=scores_folder(blessing),
            blessed=storage.exists(os.path.join(blessing.uri, "BLESSED")),
        )
        findings = shard_findings(inputs["findings"][0].uri)
        free = {f.name for f, _ in config_of(model).placed() if f.role in UNBOUNDED}
        anomalies = [a for a in _read_anomalies(inputs["anomalies"][0]) if a["feature"] not in free]
        report(out, inputs["model_run"][0].uri, out, findings=findings, anomalies=anomalies)


def _read_anomalies(artifact: types.Artifact) -> list[dict[str, str]]:
    found = []
    for split in artifact_utils.decode_split_names(artifact.split_names):
        path = os.path.join(artifact_utils.get_split_uri([artifact], split), "SchemaDiff.pb")
        anomalies = anomalies_pb2.Anomalies.FromString(storage.read_bytes(path))
        for name, info in sorted(anomalies.anomaly_info.items()):
            found.append(
                {"split": split, "feature": name.strip("'"), "message": info.description.strip()}
            )
    return found


class Reporter(base_component.BaseComponent):
    SPEC_CLASS = _Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: str, **inputs: types.BaseChannel) -> None:
        super().__init__(spec=_Spec(settings=settings, report=types.Channel(type=Report), **inputs))
