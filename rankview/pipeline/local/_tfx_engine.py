"""The TFX engine: the components in order, on this machine, with their metadata in SQLite."""

import dataclasses
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.utils import path_utils

from rankview import storage
from rankview.components import Artifacts
from rankview.console import named
from rankview.errors import UsageError
from rankview.pipeline.local._engines import Outcome, is_beyond_tfx
from rankview.pipeline.local._folder import after_the_push
from rankview.pipeline.local._opened import Opened
from rankview.pipeline.local._tfx_runner import DATA_VIEW, PUSHER, run_steps
from rankview.pipeline.local._window import Span, merge_spans
from rankview.pipeline.tfx._definition import Places, build_pipeline
from rankview.releases import Pushing, last_pushed_model
from rankview.steps import all_files, digest, read_result
from rankview.tables import are_elwc

_METADATA_FILE = "metadata.sqlite"


def run_on_tfx(opened: Opened, pushing: Pushing) -> Outcome:
    """Imports each span, and runs the rest of the pipeline with the last."""
    for path in all_files(merge_spans(opened.staged.spans.values())):
        if is_beyond_tfx(path):
            raise UsageError(
                f"{path}: TFX cannot read records there. Pass {named('engine', 'direct')}."
            )
    _follow_move(opened.folder.work)

    views = _NewestViews(opened.folder.work)
    *earlier_spans, last_span = opened.staged.spans
    by_span = [
        dict(_run_span(opened, span, pushing, views, import_only=True)) for span in earlier_spans
    ]
    outputs: dict[str, Artifacts] = {}
    try:
        for step, artifacts in _run_span(opened, last_span, pushing, views, import_only=False):
            outputs[step] = artifacts
        version = outputs[PUSHER]["pushed_model"][0].get_string_custom_property("pushed_version")
        pushed = os.path.join(opened.folder.serving, version) if version else None
    except Exception:
        # The Pusher runs last, and after its push it still writes a copy and its metadata.
        pushed = last_pushed_model(opened.folder.serving)
        if pushed == opened.served:
            raise
        with after_the_push():
            raise
    evaluated = outputs["Reporter"]["report"][0].uri
    return Outcome(
        evaluated=evaluated,
        result=read_result(evaluated),
        logs=outputs["Trainer"]["model_run"][0].uri,
        model=path_utils.serving_model_dir(outputs["Trainer"]["model"][0].uri),
        pushed=pushed,
        used=[uri for span_outputs in (*by_span, outputs) for uri in _uris_of(span_outputs)],
    )


def _uris_of(outputs: dict[str, Artifacts]) -> Iterator[str]:
    for by_name in outputs.values():
        for artifacts in by_name.values():
            yield from (artifact.uri for artifact in artifacts)


class _NewestViews:
    """Remembers between runs the key of what each span's newest DataView was made from."""

    def __init__(self, work: str) -> None:
        self._path = os.path.join(work, "views.json")
        self._keys: dict[str, str] = {}
        if os.path.exists(self._path):
            self._keys = json.loads(storage.read_bytes(self._path))

    def key_of(self, span: Span) -> str | None:
        return self._keys.get(str(span or 0))

    def record(self, span: Span, key: str) -> None:
        self._keys[str(span or 0)] = key
        storage.write_text(self._path, json.dumps(self._keys))


def _run_span(
    opened: Opened, span: Span, pushing: Pushing, views: _NewestViews, *, import_only: bool
) -> Iterator[tuple[str, Artifacts]]:
    """Runs the pipeline that imports one span, and yields each step with its outputs."""
    import_options = {
        "span": span,
        "revision": opened.staged.keys[span],
        "elwc_only": are_elwc(all_files(opened.staged.spans[span]), opened.config),
    }
    pipeline = _pipeline_for(opened, span, import_options, pushing)

    uncached = [PUSHER]  # The serving folder may have changed behind the cache's back.
    view_key = digest(opened.config, import_options)
    if views.key_of(span) != view_key:
        # A span's newest view wins, so going back to an earlier config or data must make a new one.
        uncached.append(DATA_VIEW)

    for step, artifacts in run_steps(pipeline, uncached, span):
        yield step, artifacts
        if step == DATA_VIEW:
            views.record(span, view_key)
            if import_only:
                return


def _pipeline_for(
    opened: Opened, span: Span, import_options: dict[str, Any], pushing: Pushing
) -> Pipeline:
    """Returns the pipeline that imports one span, and trains on all spans of the job."""
    work = opened.folder.work
    patterns = {group: _patterns(files, work) for group, files in opened.staged.spans[span].items()}
    span_numbers = [number for number in opened.staged.spans if number is not None]
    span_job = dataclasses.replace(
        opened.job,
        train=patterns["train"],
        eval=patterns.get("eval", ()),
        test=patterns.get("test", ()),
        spans=span_numbers if len(span_numbers) > 1 else 1,
    )
    return build_pipeline(
        span_job,
        opened.config,
        Places("rankview", work, opened.folder.serving, os.path.join(work, _METADATA_FILE)),
        import_options | opened.job.columns.given("layout", "split"),
        pushing,
        served=[_link_as_model_artifact(opened.served, work)] if opened.served else [],
    )


def _patterns(files: list[str], work: str) -> list[str]:
    """Returns patterns that match these files alone, and are not taken for folders."""
    escaped = [re.sub(r"([*?\[\\])", r"\\\1", storage.absolute(path)) for path in files]
    if files[0].startswith(work + os.sep):  # Converted shards, which can be thousands.
        return [os.path.join(os.path.dirname(escaped[0]), "lists-*")]
    return [_as_file_pattern(path) for path in escaped]


def _as_file_pattern(path: str) -> str:
    """Writes `data` as `dat[a]`, since a name with no suffix and no wildcard means a folder."""
    if "." in os.path.basename(path):
        return path
    return f"{path[:-1]}[{path[-1]}]"


def _link_as_model_artifact(version: str, work: str) -> str:
    """Returns a folder that holds a served version in TFX's layout, whichever engine pushed it."""
    folder = os.path.join(work, "served", os.path.basename(version))
    link = path_utils.serving_model_dir(folder)
    if not os.path.lexists(link):
        os.makedirs(folder, exist_ok=True)
        os.symlink(os.path.relpath(version, folder), link)
    return folder


def _follow_move(work: str) -> None:
    """Corrects the absolute paths in the metadata, if the folder was moved or copied."""
    marker = os.path.join(work, "location")
    before = storage.read_bytes(marker).decode() if os.path.exists(marker) else work
    if before != work:
        _move_artifacts(before, work)
    storage.write_text(marker, work)


def _move_artifacts(before: str, work: str) -> None:
    store = metadata.sqlite_metadata_connection_config(os.path.join(work, _METADATA_FILE))
    with metadata.Metadata(store) as connection:
        artifacts = connection.store.get_artifacts()
        moved = [artifact for artifact in artifacts if artifact.uri.startswith(f"{before}/")]
        for artifact in moved:
            artifact.uri = work + artifact.uri.removeprefix(before)
            if view := artifact.custom_properties.get("data_view_uri"):
                view.string_value = work + view.string_value.removeprefix(before)
        connection.store.put_artifacts(moved)
