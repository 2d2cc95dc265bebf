"""The TFX engine: the components in order, on this machine, with their metadata in SQLite."""

import datetime
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ml_metadata.proto import metadata_store_pb2
from tfx.dsl.compiler import compiler, constants
from tfx.orchestration import metadata
from tfx.orchestration.local import runner_utils
from tfx.orchestration.portable import launcher, runtime_parameter_utils
from tfx.orchestration.portable.mlmd import execution_lib
from tfx.utils import path_utils

from rankview import storage
from rankview.components import Artifacts, plain_errors
from rankview.errors import UsageError
from rankview.pipeline.local._engines import Job, Outcome, is_beyond_tfx
from rankview.pipeline.local._step_cache import step_line, with_span
from rankview.pipeline.local._window import joined
from rankview.pipeline.tfx._definition import LAST_BLESSED, LATEST_SPANS, create_pipeline
from rankview.steps import digest
from rankview.tables import are_elwc

_IMPORT_STEPS = ("ExampleGen", "RankingDataView")


def run_on_tfx(job: Job, beam_args: Sequence[str]) -> Outcome:
    """Imports each span, and runs the rest of the pipeline with the last."""
    work, spans = job.folder.work, job.staged.spans
    for path in filter(is_beyond_tfx, itertools.chain(*joined(spans.values()).values())):
        raise UsageError(f"{path}: TFX cannot read records there. Pass --engine direct.")
    store = os.path.join(work, "metadata.sqlite")
    _follow_move(store, work)
    numbers = [span for span in spans if span is not None]
    views_file = os.path.join(work, "views.json")
    views = json.loads(storage.read_bytes(views_file)) if os.path.exists(views_file) else {}
    outputs: dict[str, Artifacts] = {}
    for span, groups in spans.items():
        is_elwc = are_elwc(list(itertools.chain(*groups.values())))
        options = {"span": span, "revision": job.staged.keys[span], "elwc_only": is_elwc}
        patterns: dict[str, Any] = {
            group: _patterns(files, work) for group, files in groups.items()
        }
        pipeline = create_pipeline(
            **patterns,
            features=job.config,
            pipeline_root=work,
            serving_dir=job.folder.serving,
            metadata_path=store,
            training=job.training,
            evaluation=job.evaluation,
            spans=numbers if len(numbers) > 1 else 1,
            beam_args=beam_args,
            import_options=options | {"transposed": job.transposed},
            _served=[_as_model_artifact(job.served, work)] if job.served else [],
        )
        # The serving folder may have changed behind the cache's back. And a span's newest view
        # wins, so going back to an earlier config or earlier data must make a new one.
        view = digest(job.config, options)
        uncached = ["Pusher"] + ["RankingDataView"] * (views.get(str(span or 0)) != view)
        for name, made in _run_steps(pipeline, uncached, span):
            outputs[name] = made
            if name == "RankingDataView":
                views[str(span or 0)] = view
                storage.write_text(views_file, json.dumps(views))
                if span != list(spans)[-1]:
                    break
    version = outputs["Pusher"]["pushed_model"][0].get_string_custom_property("pushed_version")
    return Outcome(
        outputs["Reporter"]["report"][0].uri,
        outputs["Trainer"]["model_run"][0].uri,
        os.path.join(job.folder.serving, version) if version else None,
    )


def _patterns(files: list[str], work: str) -> list[str]:
    """Patterns that match these files alone, and are not taken for folders."""
    escaped = [re.sub(r"([*?\[\\])", r"\\\1", storage.absolute(path)) for path in files]
    if files[0].startswith(work + os.sep):  # Converted shards, which can be thousands.
        return [os.path.join(os.path.dirname(escaped[0]), "lists-*")]
    return [p if "." in os.path.basename(p) else f"{p[:-1]}[{p[-1]}]" for p in escaped]


def _as_model_artifact(version: str, work: str) -> str:
    """A served version in the layout of TFX, whichever engine pushed it."""
    folder = os.path.join(work, "served", os.path.basename(version))
    if not os.path.lexists(link := path_utils.serving_model_dir(folder)):
        os.makedirs(folder, exist_ok=True)
        os.symlink(os.path.relpath(version, folder), link)
    return folder


def _run_steps(
    pipeline: Any, uncached: list[str], span: int | None
) -> Iterator[tuple[str, Artifacts]]:
    """What LocalDagRunner does, but it tells nothing of progress or outputs."""
    plan = compiler.Compiler().compile(pipeline)
    run_id = {constants.PIPELINE_RUN_ID_PARAMETER_NAME: datetime.datetime.now().isoformat()}
    runtime_parameter_utils.substitute_runtime_parameter(plan, run_id)
    deployment = runner_utils.extract_local_deployment_config(plan)
    store = pipeline.metadata_connection_config
    for node in (entry.pipeline_node for entry in plan.nodes):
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
        if name in (LAST_BLESSED, LATEST_SPANS):
            step.launch()
            continue
        with step_line(with_span(name, span) if name in _IMPORT_STEPS else name) as line:
            with plain_errors():
                execution_id = step.launch().execution_id
            with metadata.Metadata(store) as connection:
                (execution,) = connection.store.get_executions_by_id([execution_id])
                outputs = execution_lib.get_output_artifacts(connection, execution_id)
            line.is_reused = execution.last_known_state == metadata_store_pb2.Execution.CACHED
        yield name, outputs


def _follow_move(store: str, work: str) -> None:
    """The metadata holds absolute paths. Corrects them after a folder was moved or copied."""
    marker = os.path.join(work, "location")
    before = storage.read_bytes(marker).decode() if os.path.exists(marker) else work
    if before != work:
        with metadata.Metadata(metadata.sqlite_metadata_connection_config(store)) as connection:
            artifacts = [
                a for a in connection.store.get_artifacts() if a.uri.startswith(f"{before}/")
            ]
            for artifact in artifacts:
                artifact.uri = work + artifact.uri.removeprefix(before)
                if view := artifact.custom_properties.get("data_view_uri"):
                    view.string_value = work + view.string_value.removeprefix(before)
            connection.store.put_artifacts(artifacts)
    storage.write_text(marker, work)
