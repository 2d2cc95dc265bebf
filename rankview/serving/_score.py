"""Scores a user's files or tables."""

import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from typing_extensions import Unpack

from rankview import cluster, console, storage, tables
from rankview.console import log, named
from rankview.errors import UsageError, plural
from rankview.evaluation import ScoredList, ScoringModel, name_scores
from rankview.features import FeatureConfig, as_config, unused_name
from rankview.options import ColumnKeywords, ColumnOptions, Table, checks_keywords
from rankview.records import ListBatch
from rankview.serving._contributions import explain, explained_names
from rankview.serving._drift import DriftWatch
from rankview.serving._frames import quick_score_table
from rankview.serving._inputs import lists_to_score
from rankview.serving._model import AnyModel, Model, version_of
from rankview.serving._own_model import OwnModel, is_saved_model, own_scored_lists
from rankview.serving._score_files import COLUMNS
from rankview.serving._shards import Shards
from rankview.serving._versions import Version, is_version, newest_version

if TYPE_CHECKING:
    import pandas


@checks_keywords(ColumnKeywords)
def score(
    data: storage.Paths | Table,
    model: AnyModel,
    *,
    explain: bool = False,
    features: FeatureConfig | storage.Path | None = None,
    signature: str | None = None,
    output_key: str | None = None,
    dask: cluster.Dask = None,
    **columns: Unpack[ColumnKeywords],
) -> "pandas.DataFrame":
    """Returns a DataFrame of `query_id`, `doc_id` and `score`, with a row for each document.

    For data in memory the rows, and a DataFrame's index, are those of the input. For files they
    come list by list, in input order.

    Args:
      data: Whatever `convert` takes, or record files. It needs no labels.
      model: A run's folder, the folder of one version, or what `run`, `load_model` or
        `Ranker.fit` returns.
      explain: Add the column `base` and one for each feature, which add up to the score.
      features: For a SavedModel of your own, the config of the records. They must be files.
      signature, output_key: Which of that model's gives the scores, if it has several.
      dask: A Dask scheduler's address, a client, or a number of local workers to start.
      **columns: `query`, `doc_id`, `transposed`, `columns`, `delimiter`, `encoding` and `sheet`.
    """
    import pandas as pd

    has_options = explain or columns or features or signature or output_key or dask is not None
    loaded = getattr(model, "model_", model)
    if isinstance(loaded, Model) and not has_options:
        frame = quick_score_table(data, loaded)
        if frame is not None:
            return frame
    list_of_row: list[np.ndarray] = []
    scored, reason_titles = any_scored_lists(
        data,
        model,
        explain=explain,
        features=features,
        signature=signature,
        output_key=output_key,
        on_rows=list_of_row.append,
        dask=dask,
        **columns,
    )
    lists = list(scored)
    rows = [
        (scored.query, document, value)
        for scored in lists
        for document, value in zip(scored.documents, scored.scores)
    ]
    frame = pd.DataFrame(rows, columns=COLUMNS)
    if explain and lists:
        reasons = np.concatenate([np.asarray(scored.reasons) for scored in lists])
        frame = frame.join(pd.DataFrame(reasons, columns=reason_titles))
    if tables.is_in_memory(data):
        frame.index = _input_rows(list_of_row)
        frame = frame.sort_index()
        if tables.row_count(data) == len(frame):  # Otherwise its rows were lists, or events.
            frame.index = getattr(data, "index", frame.index)
    return frame


def any_scored_lists(
    data: Any,
    model: AnyModel,
    *,
    explain: bool = False,
    features: FeatureConfig | storage.Path | None = None,
    signature: str | None = None,
    output_key: str | None = None,
    on_rows: Callable[[np.ndarray], object] | None = None,
    dask: cluster.Dask = None,
    **columns: Any,
) -> tuple[Iterator[ScoredList], list[str]]:
    """Returns the lists as our model or the user's scores them, and the titles of any reasons."""
    folder = _own_model_at(model)
    if folder is None:
        version = version_of(model)
        own = {"features": features, "signature": signature, "output_key": output_key}
        for name in filter(own.get, own):
            log.warning("%s has no effect, since this model is Rankview's.", named(name))
        lists = scored_lists(
            data, version, explained=explain, on_rows=on_rows, dask=dask, **columns
        )
        return lists, reason_columns(version) if explain else []
    if features is None:
        raise UsageError(
            f"{folder} is a SavedModel of your own, so it does not say what the records hold. "
            f"Name their config with {named('features')}."
        )
    if explain or tables.is_in_memory(data):
        raise UsageError("A SavedModel of your own scores files, and explains nothing.")
    if dask is not None:
        log.warning("%s has no effect on a SavedModel of your own.", named("dask"))
    config = as_config(features)
    options = ColumnOptions(config=config, **columns)
    files = storage.find_files(data)
    return own_scored_lists(files, OwnModel(folder, config, signature, output_key), options), []


def _own_model_at(model: AnyModel) -> str | None:
    """Returns the folder of a SavedModel that is not ours: the path, a Trainer's or a Pusher's."""
    if not isinstance(model, str | os.PathLike):
        return None
    path = os.fspath(model)
    for folder in (path, os.path.join(path, "Format-Serving"), newest_version(path)):
        if folder and is_saved_model(folder):
            return None if is_version(folder) else folder
    return None


def scores_of_rows(paths: list[storage.Input], version: Version, **columns: Any) -> np.ndarray:
    """Returns the scores alone: in the order of a table's rows, and for records list by list."""
    list_of_row: list[np.ndarray] = []
    lists = scored_lists(paths, version, on_rows=list_of_row.append, **columns)
    scores = np.concatenate([np.asarray(scored.scores, np.float32) for scored in lists])
    if list_of_row:
        scores[_input_rows(list_of_row)] = scores.copy()
    return scores


def _input_rows(list_of_row: list[np.ndarray]) -> np.ndarray:
    """Returns the input row of each score. Grouping has kept the order of each list's rows."""
    return np.argsort(np.concatenate(list_of_row), kind="stable")


def reason_columns(version: Version) -> list[str]:
    """Returns the titles of the columns that explaining adds, made distinct from the others."""
    names = explained_names(version.config)
    titles = [unused_name(name, [*COLUMNS, *names]) if name in COLUMNS else name for name in names]
    return [unused_name("base", titles), *titles]


def scored_lists(
    data: Any,
    version: Version,
    *,
    explained: bool = False,
    dask: cluster.Dask = None,
    **options: Any,
) -> Iterator[ScoredList]:
    """Yields each list with its scores."""
    watch = DriftWatch(version.profile)
    blank_ids = 0
    with cluster.using(dask), lists_to_score(data, version, **options) as lists:
        if cluster.current():
            all_scored = _scored_on_workers(lists.shards, version, explained, watch)
        else:
            # The model loads only with the first batch, so that bad input fails at once.
            all_scored = _scored(lambda: version.ranker, explained, watch, lists.batches, 0)
        for scored in all_scored:
            blank_ids += scored.documents.count("")
            yield scored
    watch.warn()
    if blank_ids:
        documents = plural(blank_ids, "document")
        log.warning("The id is blank for %s, and so it is in the scores.", documents)


def _scored(
    ranker: Callable[[], ScoringModel],
    explained: bool,
    watch: DriftWatch,
    batches: Iterator[ListBatch],
    lists_before: int,
) -> Iterator[ScoredList]:
    with console.bar("Scoring", unit=" lists") as bar:
        for batch in batches:
            yield from _score_batch(ranker(), batch, lists_before + 1, explained)
            watch.add(batch)
            lists_before += len(batch)
            bar.update(len(batch))


def _scored_on_workers(
    shards: Shards, version: Version, explained: bool, watch: DriftWatch
) -> Iterator[ScoredList]:
    work = functools.partial(_score_shard, version.ranker, explained)
    for lists, of_shard in shards.map(work, "Scoring"):
        watch.absorb(of_shard)
        yield from lists


def _score_shard(
    ranker: ScoringModel, explained: bool, batches: Iterator[ListBatch], lists_before: int
) -> tuple[list[ScoredList], DriftWatch]:
    watch = DriftWatch(None, seed=lists_before)
    return list(_scored(lambda: ranker, explained, watch, batches, lists_before)), watch


def _score_batch(
    ranker: ScoringModel, batch: ListBatch, first_number: int, explained: bool
) -> list[ScoredList]:
    lists = list(name_scores(batch, ranker.scores(batch), first_number))
    if not explained:
        return lists
    reasons_by_list = np.split(explain(ranker, batch), batch.document_splits[1:-1])
    return [scored._replace(reasons=reasons) for scored, reasons in zip(lists, reasons_by_list)]
