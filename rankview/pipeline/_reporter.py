"""The last step: writes metrics.json and report.html, so that a run on a cluster has them too."""

import json
import os
from typing import Any, ClassVar

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ComponentSpec, ExecutionParameter
from tfx.utils import path_utils

from rankview import _files
from rankview.components import (
    SETTINGS,
    Artifacts,
    Findings,
    Report,
    decode_settings,
    read_findings,
    split_files,
)
from rankview.evaluation import Evaluation, assess
from rankview.pipeline._folder import METRICS_FILE, REPORT_FILE
from rankview.report import render
from rankview.serving import SavedRanker
from rankview.steps import HISTORY_FILE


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
        evaluation = decode_settings(properties[SETTINGS])["evaluation"]
        models = [*inputs["model"], *inputs.get("baseline_model", ())]
        ranker, *previous = (SavedRanker(path_utils.serving_model_path(m.uri)) for m in models)
        result = assess(
            ranker, split_files(inputs["examples"]), evaluation, next(iter(previous), None)
        )
        blessed = _files.exists(os.path.join(inputs["blessing"][0].uri, "BLESSED"))
        result |= {
            "blessed": blessed,
            "verdict": _verdict(blessed, bool(previous), result, evaluation),
            "history": json.loads(
                _files.read_bytes(os.path.join(inputs["model_run"][0].uri, HISTORY_FILE))
            ),
            "findings": read_findings(inputs["findings"][0]),
            "anomalies": read_anomalies(inputs["anomalies"][0]),
        }
        folder = outputs["report"][0].uri
        _files.write_text(os.path.join(folder, METRICS_FILE), json.dumps(result, indent=2) + "\n")
        _files.write_text(os.path.join(folder, REPORT_FILE), render(result))


def _verdict(
    blessed: bool, had_baseline: bool, result: dict[str, Any], evaluation: Evaluation
) -> str:
    """Explains the Evaluator's decision."""
    value = result["eval"][evaluation.metric]
    measured = f"eval {evaluation.metric} is {value:.4f}"
    if previous := result["baselines"]["eval"].get("previous_model"):
        measured += f", against {previous[evaluation.metric]:.4f} for the last blessed model"
    elif had_baseline:
        measured += ", and the last blessed model cannot read this data to be compared"
    if blessed:
        return f"Blessed: {measured}."
    if value < evaluation.floor:
        return f"Not blessed: {measured}, which is under the floor of {evaluation.floor:g}."
    if not previous:
        return f"Not blessed: {measured}. To replace it all the same, pass --tolerance 1."
    return (
        f"Not blessed: {measured}, which is worse by more than the tolerance of "
        f"{evaluation.tolerance:g}."
    )


def read_anomalies(artifact: types.Artifact) -> list[dict[str, str]]:
    found = []
    for split in artifact_utils.decode_split_names(artifact.split_names):
        path = os.path.join(artifact_utils.get_split_uri([artifact], split), "SchemaDiff.pb")
        anomalies = anomalies_pb2.Anomalies.FromString(_files.read_bytes(path))
        for name, info in sorted(anomalies.anomaly_info.items()):
            found.append(
                {"split": split, "feature": name.strip("'"), "message": info.description.strip()}
            )
    return found


class Reporter(base_component.BaseComponent):
    SPEC_CLASS = _Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: str, **inputs: types.BaseChannel) -> None:
        report = types.Channel(type=Report)
        super().__init__(spec=_Spec(settings=settings, report=report, **inputs))
