"""The checks of `rankview verify` as a component, on raw records, before defaults hide gaps."""

import json
import os
from typing import Any, ClassVar

import apache_beam as beam
from tfx import types
from tfx.dsl.components.base import base_beam_component, base_beam_executor, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ComponentSpec, ExecutionParameter

from rankview import _files
from rankview.components._artifacts import Artifacts, Findings, split_files
from rankview.components._beam import plain_errors, untyped
from rankview.components._settings import SETTINGS, decode_settings, encode_settings
from rankview.features import FeatureConfig, as_config
from rankview.records import FileScan, ScanOptions, findings_of, raise_errors, scan_file, summarize

FINDINGS_FILE = "findings.json"


class _Spec(ComponentSpec):
    PARAMETERS: ClassVar = {SETTINGS: ExecutionParameter(type=str)}
    INPUTS: ClassVar = {"examples": ChannelParameter(type=standard_artifacts.Examples)}
    OUTPUTS: ClassVar = {"findings": ChannelParameter(type=Findings)}


class Executor(base_beam_executor.BaseBeamExecutor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        settings = decode_settings(properties[SETTINGS])
        splits = split_files(inputs["examples"])
        options = ScanOptions(settings["config"], transposed=settings["transposed"]).completed([])
        target = os.path.join(outputs["findings"][0].uri, FINDINGS_FILE)
        with plain_errors(), self._make_beam_pipeline() as pipeline:
            _ = (
                pipeline
                | "Shards" >> beam.Create([path for files in splits.values() for path in files])
                | "Scan" >> beam.Map(_scan, options)
                | "Gather" >> beam.combiners.ToList()
                | "Merge" >> beam.Map(_merge, splits, options, target)
            )
        raise_errors(read_findings(outputs["findings"][0]))


@untyped
def _scan(path: str, options: ScanOptions) -> FileScan:
    return scan_file(path, options)


@untyped
def _merge(
    scans: list[FileScan], splits: dict[str, list[str]], options: ScanOptions, target: str
) -> None:
    by_path = {scan.path: scan for scan in scans}
    by_split = {split: [by_path[path] for path in files] for split, files in splits.items()}
    _files.write_text(target, json.dumps(summarize(scans, findings_of(by_split, options))))


def read_findings(artifact: types.Artifact) -> list[dict[str, Any]]:
    """Errors keep their shard's full path; for a warning, its name says enough."""
    findings = json.loads(_files.read_bytes(os.path.join(artifact.uri, FINDINGS_FILE)))["findings"]
    return [
        finding | {"file": os.path.basename(finding["file"])}
        if finding["severity"] == "warning"
        else finding
        for finding in findings
    ]


class RankingVerifier(base_beam_component.BaseBeamComponent):
    """Checks every record, and fails on any error. `outputs["findings"]` holds `findings.json`.

    To keep a step from running on bad data: `step.add_upstream_node(verifier)`.
    """

    SPEC_CLASS = _Spec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)

    def __init__(
        self,
        examples: types.BaseChannel,
        features: FeatureConfig | _files.Path,
        *,
        transposed: bool = False,
    ) -> None:
        findings = types.Channel(type=Findings)
        settings = encode_settings(config=as_config(features), transposed=transposed)
        super().__init__(spec=_Spec(examples=examples, findings=findings, settings=settings))
