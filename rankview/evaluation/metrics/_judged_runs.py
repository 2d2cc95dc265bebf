"""Matches one run with the judgments, and measures it on each query."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import log, named
from rankview.errors import DataError, UsageError, plural
from rankview.evaluation.metrics import _metrics
from rankview.evaluation.metrics._intervals import paired_lead
from rankview.evaluation.metrics._ranking import Rules
from rankview.evaluation.metrics._run_results import RunLead
from rankview.evaluation.metrics._trec import TREC_RULES, Labelled, RunLists
from rankview.evaluation.metrics._weighted import equally_weighted
from rankview.options import ColumnOptions
from rankview.storage import Input
from rankview.tables import Pairs, as_trec_ids, read_judgments_alone, read_scores

_NO_LABEL = -1
_NOTHING = Labelled(np.zeros(0), np.zeros(0, int))


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """How runs are measured."""

    convention: str
    metrics: list[str]
    rules: Rules
    no_relevant: str
    all_queries: bool
    drop_self_hits: bool

    @classmethod
    def from_options(
        cls,
        *,
        metrics: str | Sequence[str],
        convention: str,
        gain: str | None,
        relevant: float | None,
        no_relevant: str,
        all_queries: bool,
        drop_self_hits: bool,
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
        return cls(convention, names, rules, no_relevant, all_queries, drop_self_hits)


class MeasuredRun(NamedTuple):
    """A run's metrics. Each array has a value for each judged query."""

    by_metric: dict[str, np.ndarray]  # NaN for a query that is not counted, or that is skipped.
    is_counted: np.ndarray

    def leads_over(self, reference: "MeasuredRun") -> dict[str, RunLead]:
        leads = {}
        for name, values in self.by_metric.items():
            differences = values - reference.by_metric[name]
            queries = int((~np.isnan(differences)).sum())
            leads[name] = RunLead(paired_lead(equally_weighted(differences)), queries)
        return leads

    def by_query(self, queries: pa.Array) -> dict[str, dict[str, float | None]]:
        """Returns the metrics of each query that is counted, by its id."""
        by_query = {}
        for index in np.flatnonzero(self.is_counted):
            query = queries[index].as_py().decode(errors="replace")
            by_query[query] = {
                name: None if np.isnan(values[index]) else float(values[index])
                for name, values in self.by_metric.items()
            }
        return by_query


class Judgments:
    """A file of judgments, against which runs are measured.

    Ids are matched as a TREC file has them, which is without white space.
    """

    def __init__(self, options: ColumnOptions, settings: RunSettings) -> None:
        self._options = options
        self._settings = settings
        pairs = read_judgments_alone(options.side_tables["judgments"], options)
        self.queries = pc.unique(pairs.queries)
        self._judged = Labelled(pairs.values, _indices_in(pairs.queries, self.queries))
        self._pairs = _as_in_trec(pairs)

    def measure(self, path: Input) -> MeasuredRun:
        """Reads a run and measures it on the judged queries."""
        run = read_scores(path, self._options)
        # For each document of the run, its query, or -1 if that is not judged.
        spelled = _as_in_trec(run)
        owners = spelled.queries_among(as_trec_ids(self.queries))
        judgment_rows = spelled.rows_in(self._pairs)
        if (judgment_rows < 0).all():
            raise DataError(
                f"{path}: none of its documents is judged. "
                "Check that both files spell the ids alike."
            )
        is_in_run = _are_among(len(self.queries), owners)
        self._note_unmatched_queries(path, run.queries.filter(pa.array(owners < 0)), is_in_run)

        is_kept = (owners >= 0) & ~self._dropped_self_hits(path, run)
        if not is_kept.all():
            run = run.filter(is_kept)
            owners = owners[is_kept]
            judgment_rows = judgment_rows[is_kept]
        by_metric = self._per_query(run, owners, judgment_rows)
        if self._settings.all_queries:
            of_lacking = self._with_nothing_retrieved()
            is_counted = np.ones_like(is_in_run)
        else:
            of_lacking = dict.fromkeys(by_metric, np.full(len(is_in_run), np.nan))
            is_counted = is_in_run
        return MeasuredRun(
            {
                name: np.where(is_in_run, by_metric[name], of_lacking[name])
                for name in self._settings.metrics
            },
            is_counted,
        )

    def _dropped_self_hits(self, path: Input, run: Pairs) -> np.ndarray:
        """Tells for each document whether it is left out for having its query's id."""
        is_self_hit = pc.equal(run.queries, run.documents).to_numpy(zero_copy_only=False)
        count = plural(int(is_self_hit.sum()), "document")
        if self._settings.drop_self_hits:
            log.info("%s: left out %s with the id of the query.", path, count)
            return is_self_hit
        if is_self_hit.any():
            log.warning(
                "%s: it has %s with the id of the query. BEIR's figures leave those out, as "
                f"{named('drop_self_hits', True)} does.",
                path,
                count,
            )
        return np.zeros_like(is_self_hit)

    def _per_query(self, run: Pairs, owners: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Returns each metric for each judged query. `rows` are the judgments, or -1 for none."""
        is_missed = ~_are_among(len(self._judged.labels), rows)
        names_by_view: dict[_View, list[str]] = {}
        for name in self._settings.metrics:
            names_by_view.setdefault(self._view_for(name), []).append(name)

        by_metric: dict[str, np.ndarray] = {}
        for view, names in names_by_view.items():
            labels = self._judged.labels.clip(view.least_label)
            retrieved = Labelled(np.append(labels, view.unjudged_label)[rows], owners)
            missed = self._judged._replace(labels=labels).select(is_missed & view.counts_missed)
            lists = RunLists(retrieved, run.values, run.documents, missed, len(self.queries))
            by_metric |= lists.measure(names, self._settings.rules, self._settings.no_relevant)
        return by_metric

    def _view_for(self, name: str) -> "_View":
        """Returns how a metric sees the judgments.

        Under trec_eval's rules all metrics count the missed documents. Under ours only recall
        does, since over the candidates alone it would say nothing.
        """
        kind, _ = _metrics.kind_and_cutoff(name)
        skips_unjudged = self._options.unjudged == "skip" or kind in ("bpref", _metrics.JUDGED)
        return _View(
            unjudged_label=_NO_LABEL if skips_unjudged else 0,
            least_label=_NO_LABEL if kind == "bpref" else 0,
            counts_missed=self._settings.rules.is_trec or kind == "recall",
        )

    def _with_nothing_retrieved(self) -> dict[str, np.ndarray]:
        """Returns 0 for each query, unless it has nothing relevant and counts as something else."""
        settings = self._settings
        lists = RunLists(_NOTHING, np.zeros(0), self.queries[:0], self._judged, len(self.queries))
        return lists.measure(settings.metrics, settings.rules, settings.no_relevant)

    def _note_unmatched_queries(
        self, path: Input, unjudged: pa.Array, is_in_run: np.ndarray
    ) -> None:
        if extra := len(pc.unique(unjudged)):
            log.warning("%s: left out %s without judgments.", path, plural(extra, "query"))
        if is_in_run.all():
            return
        lacking = plural(int((~is_in_run).sum()), "judged query")
        if self._settings.all_queries:
            log.info("%s: it lacks %s, counted as 0.", path, lacking)
        else:
            log.warning(
                f"%s: it lacks %s, which the means leave out. {named('all_queries', True)} counts "
                "each as 0.",
                path,
                lacking,
            )


class _View(NamedTuple):
    """How a metric sees the judgments. A document with `_NO_LABEL` is as if it were not there."""

    unjudged_label: int
    least_label: int  # trec_eval's bpref takes a negative grade for none.
    counts_missed: bool


def _as_in_trec(pairs: Pairs) -> Pairs:
    """Returns the very same pairs if no id changes, since they have their hashes already."""
    queries = as_trec_ids(pairs.queries)
    documents = as_trec_ids(pairs.documents)
    is_same = queries is pairs.queries and documents is pairs.documents
    return pairs if is_same else Pairs(queries, documents, pairs.values)


def _are_among(count: int, numbers: np.ndarray) -> np.ndarray:
    """Tells for each number below `count` whether it is among some, which may hold -1."""
    is_among = np.zeros(count + 1, bool)
    is_among[numbers] = True
    return is_among[:-1]


def _indices_in(values: pa.Array, among: pa.Array) -> np.ndarray:
    """Returns where each value is among the others, or -1 if it is not."""
    return pc.index_in(values, among).fill_null(-1).to_numpy().astype(np.int64)
