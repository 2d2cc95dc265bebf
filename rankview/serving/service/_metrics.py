"""The service's Prometheus metrics. No label holds anything that a client has sent."""

import os
import time
from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    generate_latest,
    multiprocess,
)
from prometheus_client.core import GaugeMetricFamily

from rankview.serving.service._gaps import Gaps

# If it is set when prometheus_client is imported, each process keeps its values in that folder.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_VERSION = "rankview_model_version"
_ERROR_CODES = (400, 404, 405, 408, 413, 499, 500, 503)
_LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """Counts for one worker, and reports for all."""

    def __init__(self) -> None:
        registry = CollectorRegistry()
        self._requests = Counter(
            "rankview_requests", "Requests for predictions.", registry=registry
        )
        self._errors = Counter(
            "rankview_errors", "Requests that failed, by HTTP status.", ["code"], registry=registry
        )
        self._latency = Histogram(
            "rankview_request_duration_seconds",
            "From a request's headers to its response.",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        self._version = Gauge(
            _VERSION,
            "Workers that serve this version.",
            ["version"],
            multiprocess_mode="livesum",
            registry=registry,
        )
        self.load_failures = Counter(
            "rankview_model_load_failures",
            "Times that a worker kept its version.",
            registry=registry,
        )
        self._lists = Counter("rankview_lists", "Lists that were scored.", registry=registry)
        self._documents = Counter(
            "rankview_documents", "Documents that were scored.", registry=registry
        )
        self._missing = Counter(
            "rankview_missing_values",
            "Documents, or lists for a feature of the query, that had no value.",
            ["feature"],
            registry=registry,
        )
        self._unseen = Counter(
            "rankview_unseen_values",
            "Categories that the model does not know.",
            ["feature"],
            registry=registry,
        )
        for code in _ERROR_CODES:  # Prometheus sees no increase in a series that begins at 1.
            self._errors.labels(code)

        self._counted_until: float | None = None
        is_shared = SHARED_FOLDER_VARIABLE in os.environ
        self._source = multiprocess.MultiProcessCollector(None) if is_shared else registry

    def count_request(self, status: int, seconds: float) -> None:
        self._requests.inc()
        self._latency.observe(seconds)
        if status != 200:
            self._errors.labels(status).inc()

    def declare(self, gaps: Gaps) -> None:
        """Begins the series of a model's features at 0."""
        for name in gaps.missing:
            self._missing.labels(name)
        for name in gaps.unseen:
            self._unseen.labels(name)

    def count_scored(self, lists: int, documents: int, gaps: Gaps) -> None:
        self._lists.inc(lists)
        self._documents.inc(documents)
        for counter, counts in ((self._missing, gaps.missing), (self._unseen, gaps.unseen)):
            for name, count in counts.items():
                if count:
                    counter.labels(name).inc(count)

    def set_version(
        self, version: str, counted_until: float | None, instead_of: str | None = None
    ) -> None:
        self._counted_until = counted_until
        self._version.labels(version).inc()
        if instead_of is not None:
            self._version.labels(instead_of).dec()

    def collect(self) -> Iterator[Metric]:
        """Yields the metrics without past versions, which cannot be removed from shared files."""
        for metric in self._source.collect():
            if metric.name == _VERSION:
                metric.samples = [sample for sample in metric.samples if sample.value]
            yield metric
        if self._counted_until is not None:
            yield GaugeMetricFamily(
                "rankview_counts_age_seconds",
                "Since the latest list that the served history has counted.",
                time.time() - self._counted_until,
            )

    def as_text(self) -> bytes:
        return generate_latest(self)


def forget_worker(pid: int | None) -> None:
    """Takes a dead worker out of the version's gauge. What it has counted stays."""
    multiprocess.mark_process_dead(pid)
