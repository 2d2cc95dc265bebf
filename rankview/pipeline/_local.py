"""Runs the pipeline's steps in this process, with a line on the terminal for each."""

import contextlib
import datetime
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from ml_metadata.proto import metadata_store_pb2
from tfx.dsl.compiler import compiler, constants
from tfx.orchestration import metadata
from tfx.orchestration.local import runner_utils
from tfx.orchestration.portable import launcher, runtime_parameter_utils
from tfx.orchestration.portable.mlmd import execution_lib

from rankview import _files, _progress
from rankview._progress import log
from rankview.components import Artifacts, plain_errors, read_findings
from rankview.features import to_yaml
from rankview.learners import load_scorer
from rankview.pipeline._definition import create_pipeline
from rankview.pipeline._folder import METRICS_FILE, REPORT_FILE, RunFolder
from rankview.pipeline._reporter import read_anomalies
from rankview.records import describe

_IMPORT_STEPS = ("ExampleGen", "RankingDataView")
_RESOLVERS = ("LatestSpans", "LastBlessedModel")


def run_locally(folder: RunFolder, imports: list[dict[str, Any]], **arguments: Any) -> str | None:
    """Imports each span, runs the rest on them, and returns the pushed model's folder if any."""
    if arguments["training"] and arguments["training"].scorer:
        load_scorer(arguments["training"].scorer)
    store = os.path.join(folder.work, "metadata.sqlite")
    _follow_move(store, folder.work)
    outputs: dict[str, Artifacts] = {}
    # The serving folder may have changed behind the cache's back. And among spans the newest view
    # wins, so going back to an earlier config must make a new one.
    config_marker, config = os.path.join(folder.work, "viewed-with"), to_yaml(arguments["features"])
    is_new = (
        not os.path.exists(config_marker) or _files.read_bytes(config_marker) != config.encode()
    )
    uncached = ("Pusher", "RankingDataView") if is_new else ("Pusher",)
    for options in imports:
        pipeline = create_pipeline(
            pipeline_root=folder.work,
            serving_dir=folder.file("serving"),
            metadata_path=store,
            import_options=options,
            **arguments,
        )
        suffix = f" (span {options['span']})" if options["span"] is not None else ""
        for name, made in _run_steps(pipeline, uncached, suffix):
            outputs[name] = made
            if name == "RankingDataView":
                if options is not imports[-1]:
                    break
                _files.write_text(config_marker, config)
    for name in (METRICS_FILE, REPORT_FILE):
        content = _files.read_bytes(os.path.join(outputs["Reporter"]["report"][0].uri, name))
        _files.write_text(folder.file(name), content.decode())
    with contextlib.suppress(FileNotFoundError):
        os.remove(folder.file("tensorboard"))
    logs = outputs["Trainer"]["model_run"][0].uri
    os.symlink(os.path.relpath(logs, folder.path), folder.file("tensorboard"))
    version = outputs["Pusher"]["pushed_model"][0].get_string_custom_property("pushed_version")
    return os.path.join(folder.file("serving"), version) if version else None


def _run_steps(
    pipeline: Any, uncached: tuple[str, ...], suffix: str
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
        if name in _RESOLVERS:
            step.launch()
            continue
        title, start = name + (suffix if name in _IMPORT_STEPS else ""), time.monotonic()
        with _ticking(title), plain_errors():
            execution_id = step.launch().execution_id
        with metadata.Metadata(store) as connection:
            (execution,) = connection.store.get_executions_by_id([execution_id])
            outputs = execution_lib.get_output_artifacts(connection, execution_id)
        is_reused = execution.last_known_state == metadata_store_pb2.Execution.CACHED
        log.info(
            "  %-28s%s", title, "reused" if is_reused else f"{time.monotonic() - start:4.0f} s"
        )
        _show_findings(outputs)
        yield name, outputs


def _show_findings(outputs: Artifacts) -> None:
    for artifact in outputs.get("findings", ()):
        for finding in read_findings(artifact):
            log.warning("%s", describe(finding))
    for artifact in outputs.get("anomalies", ()):
        for anomaly in read_anomalies(artifact):
            log.warning("in %(split)s, feature %(feature)r: %(message).300s", anomaly)


@contextlib.contextmanager
def _ticking(title: str) -> Iterator[None]:
    """Shows the running step and its time."""
    done = threading.Event()
    with _progress.bar(f"  {title}") as bar:
        bar.bar_format = "{desc:30}{elapsed}"

        def tick() -> None:
            while not done.wait(1):
                bar.update(1)

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield
        finally:
            done.set()
            clock.join()


def _follow_move(store: str, work: str) -> None:
    """The metadata holds absolute paths. Corrects them after a folder was moved or copied."""
    marker = os.path.join(work, "location")
    before = _files.read_bytes(marker).decode() if os.path.exists(marker) else work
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
    _files.write_text(marker, work)
