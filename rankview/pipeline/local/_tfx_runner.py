"""Runs a TFX pipeline as LocalDagRunner does, but tells of each step's progress and outputs."""

import datetime
from collections.abc import Iterator
from typing import Any

from ml_metadata.proto import metadata_store_pb2
from tfx.dsl.compiler import compiler, constants
from tfx.orchestration import metadata
from tfx.orchestration.local import runner_utils
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable import launcher, runtime_parameter_utils
from tfx.orchestration.portable.mlmd import execution_lib

from rankview.components import Artifacts, plain_errors
from rankview.pipeline.local._step_cache import step_line, title_with_span
from rankview.pipeline.tfx._definition import LAST_BLESSED, LATEST_SPANS

DATA_VIEW = "RankingDataView"
PUSHER = "Pusher"
_IMPORT_STEPS = ("ExampleGen", DATA_VIEW)  # They run once for each span.
_LOOKUP_STEPS = (LAST_BLESSED, LATEST_SPANS)  # They only find artifacts, and get no line.


def run_steps(
    pipeline: Pipeline, uncached: list[str], span: int | None
) -> Iterator[tuple[str, Artifacts]]:
    """Runs the steps one by one, and yields the name and the outputs of each.

    Args:
      uncached: The steps that must run even if TFX's cache has their outputs.
      span: The span that the pipeline imports.
    """
    plan = compiler.Compiler().compile(pipeline)
    run_id = {constants.PIPELINE_RUN_ID_PARAMETER_NAME: datetime.datetime.now().isoformat()}
    runtime_parameter_utils.substitute_runtime_parameter(plan, run_id)
    deployment = runner_utils.extract_local_deployment_config(plan)
    store = pipeline.metadata_connection_config
    nodes = [entry.pipeline_node for entry in plan.nodes]
    # No step needs the Pusher, and none that can fail should follow it.
    for node in sorted(nodes, key=lambda node: node.node_info.id == PUSHER):
        name = node.node_info.id
        if name in uncached:
            node.execution_options.caching_options.enable_cache = False
        step = launcher.Launcher(
            node,
            metadata.Metadata(store),
            plan.pipeline_info,
            plan.runtime_spec,
            runner_utils.extract_executor_spec(deployment, name),
            custom_driver_spec=runner_utils.extract_custom_driver_spec(deployment, name),
        )
        if name in _LOOKUP_STEPS:
            step.launch()
        else:
            title = title_with_span(name, span) if name in _IMPORT_STEPS else name
            yield name, _launch_with_line(step, title, store)


def _launch_with_line(step: launcher.Launcher, title: str, store: Any) -> Artifacts:
    """Runs a step under a line on the terminal, and reads its outputs from the metadata store."""
    with step_line(title) as line:
        with plain_errors():
            execution_id = step.launch().execution_id
        with metadata.Metadata(store) as connection:
            (execution,) = connection.store.get_executions_by_id([execution_id])
            outputs = execution_lib.get_output_artifacts(connection, execution_id)
        line.is_reused = execution.last_known_state == metadata_store_pb2.Execution.CACHED
    return outputs
