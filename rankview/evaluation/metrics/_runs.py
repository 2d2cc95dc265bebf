"""Measures runs and score files against judgments."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview import storage
from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, UsageError, plural
from rankview.evaluation.metrics import _metrics
from rankview.evaluation.metrics._intervals import paired_lead
from rankview.evaluation.metrics._ranking import Rules
from rankview.evaluation.metrics._run_results import RunFigures, RunLead, RunsResult
from rankview.evaluation.metrics._trec import TREC_RULES, Labelled, gather_lists, in_trec_order
from rankview.evaluation.metrics._weighted import equally_weighted
from rankview.storage import find_files
from rankview.tables import read_judgments, read_scores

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
    settings = RunSettings.from_options(
        metrics=metrics,
        convention=convention,
        gain=gain,
        relevant=relevant,
        no_relevant=no_relevant,
    )
    options = ColumnOptions(judgments=judgments, **columns)  # type: ignore[arg-type]
    return measure_runs(runs, options, settings, per_query=per_query).to_json()


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """How runs are measured."""

    convention: str
    metrics: list[str]
    rules: Rules
    no_relevant: str

    @classmethod
    def from_options(
        cls,
        *,
        metrics: str | Sequence[str],
        convention: str,
        gain: str | None,
        relevant: float | None,
        no_relevant: str,
    ) -> "RunSettings":
        """Checks the options of `evaluate_runs`, and fills in the convention's defaults."""
        if convention not in ("rankview", "trec"):
            raise UsageError(f"convention must be rankview or trec, got {convention!r}.")
        names = _metrics.metric_names(metrics)
        _metrics.check_no_relevant(no_relevant)
        defaults = TREC_RULES if convention == "trec" else Rules()
        if relevant is None:
            relevant = defaults.relevant
        rules = _metrics.checked_rules(gain or defaults.gain, relevant, defaults.is_trec)
        return cls(convention, names, rules, no_relevant)


def measure_runs(
    runs: storage.Paths, options: ColumnOptions, settings: RunSettings, *, per_query: bool
) -> RunsResult:
    """Measures each run against `options.judgments`, and pairs it with the first run."""
    judgments = _Judgments(options)
    figures = []
    reference = None
    for path in find_files(runs):
        measured = judgments.measure(path, settings)
        figures.append(
            RunFigures(
                file=path,
                queries=int(measured.is_in_run.sum()),
                means=_metrics.means(measured.by_metric),
                leads=measured.leads_over(reference) if reference else {},
                per_query=measured.by_query(judgments.queries) if per_query else None,
            )
        )
        if reference is None:
            reference = measured
    return RunsResult(
        convention=settings.convention,
        gain=settings.rules.gain,
        relevant=settings.rules.relevant,
        runs=figures,
    )


class _MeasuredRun(NamedTuple):
    """A run's metrics. Each array has a value for each judged query."""

    by_metric: dict[str, np.ndarray]  # NaN for a query that the run lacks, or that is skipped.
    is_in_run: np.ndarray

    def leads_over(self, reference: "_MeasuredRun") -> dict[str, RunLead]:
        leads = {}
        for name, values in self.by_metric.items():
            differences = values - reference.by_metric[name]
            queries = int((~np.isnan(differences)).sum())
            leads[name] = RunLead(paired_lead(equally_weighted(differences)), queries)
        return leads

    def by_query(self, queries: pa.Array) -> dict[str, dict[str, float | None]]:
        """Returns the metrics of each query that the run has, by its id."""
        by_query = {}
        for index in np.flatnonzero(self.is_in_run):
            query = queries[index].as_py().decode(errors="replace")
            by_query[query] = {
                name: None if np.isnan(values[index]) else float(values[index])
                for name, values in self.by_metric.items()
            }
        return by_query


class _Judgments:
    """A file of judgments, against which runs are measured."""

    def __init__(self, options: ColumnOptions) -> None:
        self._options = options
        self._pairs = read_judgments(str(options.judgments), options)
        self.queries = pc.unique(self._pairs.queries)

    def measure(self, path: str, settings: RunSettings) -> _MeasuredRun:
        """Reads a run and measures it on the judged queries."""
        run = read_scores(path, self._options)
        # For each document of the run: its query and its judgment, or -1 where there is none.
        owners = _indices_in(run.queries, self.queries)
        judgment_rows = _indices_in(run.keys(), self._pairs.keys())
        if (judgment_rows < 0).all():
            raise DataError(
                f"{path}: none of its documents is judged. "
                "Check that both files spell the ids alike."
            )
        has_judged_query = owners >= 0
        is_in_run = np.isin(np.arange(len(self.queries)), owners)
        _warn_of_unmatched_queries(path, run.queries.filter(pa.array(~has_judged_query)), is_in_run)

        scores = run.values
        if settings.rules.is_trec:
            id_ranks = np.argsort(pc.sort_indices(run.documents).to_numpy())
            scores = in_trec_order(scores, id_ranks)
        labels = self._labels_at(judgment_rows)
        by_metric = self._per_query(
            Labelled(labels[has_judged_query], owners[has_judged_query]),
            scores[has_judged_query],
            self._relevant_outside(judgment_rows),
            settings,
        )
        return _MeasuredRun(
            {name: np.where(is_in_run, by_metric[name], np.nan) for name in settings.metrics},
            is_in_run,
        )

    def _labels_at(self, rows: np.ndarray) -> np.ndarray:
        """Returns the labels in these rows. The row -1 stands for an unjudged document."""
        unjudged_label = -1 if self._options.unjudged == "skip" else 0
        return np.append(self._pairs.values, unjudged_label)[rows]

    def _relevant_outside(self, rows: np.ndarray) -> Labelled:
        """Returns the relevant documents that are in none of these rows."""
        labels = self._pairs.values
        is_missed = (labels > 0) & ~np.isin(np.arange(len(labels)), rows)
        queries = self._pairs.queries.filter(pa.array(is_missed))
        return Labelled(labels[is_missed], _indices_in(queries, self.queries))

    def _per_query(
        self, retrieved: Labelled, scores: np.ndarray, missed: Labelled, settings: RunSettings
    ) -> dict[str, np.ndarray]:
        """Returns each metric for each judged query.

        Under trec_eval's rules all metrics count the missed documents. Under ours only recall
        does, since over the candidates alone it would say nothing.
        """
        if settings.rules.is_trec:
            with_missed = settings.metrics
        else:
            with_missed = [name for name in settings.metrics if name.startswith("recall")]
        without_missed = [name for name in settings.metrics if name not in with_missed]

        by_metric: dict[str, np.ndarray] = {}
        for names, counted in ((without_missed, None), (with_missed, missed)):
            if names:
                lists = gather_lists(retrieved, scores, counted, len(self.queries))
                by_metric |= _metrics.per_list(*lists, settings.no_relevant, names, settings.rules)
        return by_metric


def _indices_in(values: pa.Array, among: pa.Array) -> np.ndarray:
    """Returns where each value is among the others, or -1 if it is not."""
    return pc.index_in(values, among).fill_null(-1).to_numpy()


def _warn_of_unmatched_queries(path: str, unjudged: pa.Array, is_in_run: np.ndarray) -> None:
    if extra := len(pc.unique(unjudged)):
        log.warning("%s: left out %s without judgments.", path, plural(extra, "query"))
    if lacking := int((~is_in_run).sum()):
        log.warning(
            "%s: it lacks %s, which the means leave out.", path, plural(lacking, "judged query")
        )
