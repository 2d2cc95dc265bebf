"""Measures runs and score files against judgments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview import storage
from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, UsageError, plural
from rankview.evaluation.metrics import _metrics
from rankview.evaluation.metrics._intervals import paired_interval
from rankview.evaluation.metrics._ranking import Rules
from rankview.evaluation.metrics._trec import in_trec_order, with_unretrieved
from rankview.storage import find_files
from rankview.tables import Pairs, read_judgments, read_scores

USUAL_METRICS = ("ndcg@10", "mrr", "map", "precision@10", "recall@100")


def evaluate_runs(
    runs: storage.Paths,
    judgments: storage.Path,
    *,
    metrics: str | Sequence[str] = USUAL_METRICS,
    convention: str = "rankview",
    gain: str | None = None,
    relevant: float | None = None,
    no_relevant: str = "zero",
    per_query: bool = False,
    **columns: Any,
) -> dict[str, Any]:
    """Returns `{"convention", "runs"}`. Each run after the first has its `leads` over that one.

    Args:
      runs: TREC runs, or tables with a query id, a document id and `score`.
      convention: `rankview` measures the order of the candidates, as `run` does. `trec` gives
        trec_eval's numbers. In both, a query without judgments is left out.
      gain: `exponential` or `linear`. The default follows the convention.
      relevant: The least label that is relevant, for all metrics but NDCG.
      per_query: Adds each query's values.
      columns: `query`, `doc_id`, `label`, `grades`, `encoding` and `unjudged`.
    """
    if convention not in ("rankview", "trec"):
        raise UsageError(f"convention must be rankview or trec, got {convention!r}.")
    is_trec, names = convention == "trec", _metrics.metric_names(metrics)
    _metrics.check_no_relevant(no_relevant)
    gain = gain or ("linear" if is_trec else "exponential")
    rules = _metrics.checked_rules(gain, 1 if is_trec and relevant is None else relevant, is_trec)
    options = ColumnOptions(judgments=judgments, **columns)  # type: ignore[arg-type]
    judged = read_judgments(str(options.judgments), options)
    queries = pc.unique(judged.queries)
    described, first = [], None
    for path in find_files(runs):
        values, is_run = _measured(
            path,
            read_scores(path, options),
            judged,
            queries,
            names,
            rules,
            no_relevant,
            options.unjudged,
        )
        entry = {"file": path, "queries": int(is_run.sum()), "metrics": _metrics.means(values)}
        if first:
            entry["leads"] = {name: _lead(values[name] - first[name]) for name in names}
        if per_query:
            entry["per_query"] = {
                queries[at].as_py().decode(errors="replace"): {
                    name: None if np.isnan(own[at]) else float(own[at])
                    for name, own in values.items()
                }
                for at in np.flatnonzero(is_run)
            }
        described.append(entry)
        first = first or values
    return {"convention": convention, "gain": gain, "relevant": rules.relevant, "runs": described}


def _measured(
    path: str,
    run: Pairs,
    judged: Pairs,
    queries: pa.Array,
    names: list[str],
    rules: Rules,
    no_relevant: str,
    unjudged: str | None,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each metric for each judged query, with NaN for one that the run lacks; and which it has."""

    def places(values: pa.Array, among: pa.Array) -> np.ndarray:
        return pc.index_in(values, among).fill_null(-1).to_numpy()

    owners, rows = places(run.queries, queries), places(run.keys(), judged.keys())
    if (rows < 0).all():
        raise DataError(
            f"{path}: none of its documents is judged. Check that both files spell the ids alike."
        )
    is_asked, is_run = owners >= 0, np.isin(np.arange(len(queries)), owners)
    if extra := len(pc.unique(run.queries.filter(pa.array(~is_asked)))):
        log.warning("%s: left out %s without judgments.", path, plural(extra, "query"))
    if lacking := int((~is_run).sum()):
        log.warning(
            "%s: it lacks %s, which the means leave out.", path, plural(lacking, "judged query")
        )
    labels = np.append(judged.values, -1 if unjudged == "skip" else 0)[rows]
    scores = run.values
    if rules.is_trec:
        scores = in_trec_order(scores, np.argsort(pc.sort_indices(run.documents).to_numpy()))
    is_missed = (judged.values > 0) & ~np.isin(np.arange(len(judged.values)), rows)
    values: dict[str, np.ndarray] = {}
    for counts_missed in (False, True):
        # Recall over the candidates alone would say nothing.
        own = [
            name for name in names if (rules.is_trec or name.startswith("recall")) == counts_missed
        ]
        kept = is_missed & counts_missed
        missed = judged.values[kept], places(judged.queries.filter(pa.array(kept)), queries)
        if own:
            ranked = with_unretrieved(
                labels[is_asked], scores[is_asked], owners[is_asked], *missed, len(queries)
            )
            values |= _metrics.per_list(*ranked, no_relevant, own, rules)
    return {name: np.where(is_run, values[name], np.nan) for name in names}, is_run


def _lead(differences: np.ndarray) -> dict[str, Any]:
    parts = np.stack([np.nan_to_num(differences), ~np.isnan(differences)])
    return {
        "lead": _metrics.ratio(parts),
        "interval": paired_interval(parts),
        "queries": int(parts[1].sum()),
    }
