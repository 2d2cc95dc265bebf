"""The whole job on this machine."""

import contextlib
import dataclasses
import gc
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

from rankview import _files, _progress
from rankview._progress import log
from rankview.errors import UsageError
from rankview.evaluation import Evaluation
from rankview.features import FeatureConfig, as_config
from rankview.learners import Training
from rankview.pipeline import _staging
from rankview.pipeline._folder import LOG_FILE, METRICS_FILE, RunFolder
from rankview.pipeline._stack import require_full_stack
from rankview.pipeline._trainable import trainable
from rankview.serving import config_of, versions
from rankview.tables import TableOptions, are_elwc, config_beside


@dataclasses.dataclass(frozen=True)
class Run:
    """The outcome of `run`. `model` is the pushed version's folder, or None if it was refused."""

    model: str | None
    metrics: dict[str, Any]
    config: FeatureConfig


def run(
    train: _files.Paths,
    out: _files.Path,
    *,
    eval: _files.Paths = (),
    test: _files.Paths = (),
    features: FeatureConfig | _files.Path | None = None,
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    spans: int = 1,
    beam_args: Sequence[str] = (),
    query: str | None = None,
    label: str | None = None,
    doc_id: str | None = None,
    context: Sequence[str] = (),
    text: Sequence[str] = (),
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    weight: str | None = None,
    pack: bool = False,
    transposed: bool = False,
) -> Run:
    """Runs the pipeline locally, into the folder `out`. Running again reuses finished steps.

    The arguments are those of `create_pipeline` and `convert`. Without `features`, the config is
    the one that was edited in `out`, or the one beside converted shards, or else it is inferred.
    """
    require_full_stack()
    paths = {
        "train": _files.as_list(train),
        "eval": _files.as_list(eval),
        "test": _files.as_list(test),
    }
    folder, evaluation = RunFolder(out), evaluation or Evaluation()
    window = _window(paths, spans)
    inputs = {group: [path for span in window.values() for path in span[group]] for group in paths}
    if not features and (features := folder.edited_config() or config_beside(inputs["train"])):
        has_roles = context or text or categorical or weight or pack
        log.info("Using %s%s.", features, ", in place of the column options" if has_roles else "")
        context, text, categorical, weight, pack = (), (), (), None, False
    given = as_config(features) if features else None
    options = TableOptions(
        given, query, label, doc_id, context, text, categorical, ignore, weight, pack
    )
    with folder.claimed():
        served = next(map(config_of, versions(folder.file("serving"))[-1:]), None)
        staged = _staging.stage(inputs, options, transposed, folder.work, served)
        folder.save_config(
            staged.config,
            None if isinstance(features, FeatureConfig | None) else os.fspath(features),
        )
        config = trainable(staged.config, evaluation)
        log.info("Features: %s.", _summary(config))
        numbers = [span for span in window if span is not None]
        # Spans are imported from where they lie, so that each is imported once.
        patterns = paths if numbers else staged.patterns
        columns = {"query": query, "label": label, "doc_id": doc_id} if numbers else {}
        imports = [
            _import_options(span, groups, transposed=transposed, **columns)
            for span, groups in window.items()
        ]
        with _progress.noise_to(folder.file(LOG_FILE)), _rare_collections():
            from rankview.pipeline._local import run_locally

            model = run_locally(
                folder,
                imports,
                **patterns,
                features=config,
                training=training,
                evaluation=evaluation,
                spans=numbers if len(numbers) > 1 else 1,
                beam_args=beam_args,
            )
    return Run(model, json.loads(_files.read_bytes(folder.file(METRICS_FILE))), config)


def _import_options(span: int | None, groups: _staging.Groups, **options: Any) -> dict[str, Any]:
    files = [path for found in groups.values() for path in found]
    revision, elwc_only = _staging.fingerprint(files), are_elwc(files)
    return {"span": span, "revision": revision, "elwc_only": elwc_only, **options}


@contextlib.contextmanager
def _rare_collections() -> Iterator[None]:
    """Importing TFX and tracing graphs make millions of objects, which Python keeps scanning."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _window(paths: _staging.Groups, spans: int) -> dict[int | None, _staging.Groups]:
    """The files of the latest spans, or all files under None if the paths have no spans."""
    if spans < 1 or (spans > 1 and not _staging.has_spans(paths)):
        raise UsageError(
            "--spans must be 1 or more, and needs {SPAN} in every path: data/day-{SPAN}."
        )
    if not _staging.has_spans(paths):
        return {
            None: {group: _files.expand(found) if found else [] for group, found in paths.items()}
        }
    found = {group: list(map(_staging.span_files, patterns)) for group, patterns in paths.items()}
    return {
        span: {
            group: [path for files in found[group] for path in files.get(span, ())]
            for group in paths
        }
        for span in list(found["train"][0])[-spans:]
    }


def _summary(config: FeatureConfig) -> str:
    roles = [feature.role for feature in (*config.context, *config.examples)]
    counts = ", ".join(f"{roles.count(role)} {role}" for role in dict.fromkeys(roles))
    return f"{counts}; label {config.label and config.label.name!r}"
