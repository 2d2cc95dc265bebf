"""Holds the version that is served, and follows the newest one."""

import contextlib
import os
import threading
import urllib.parse
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rankview import storage
from rankview.console import log
from rankview.evaluation import ScoringModel
from rankview.features import LEAST_SECONDS
from rankview.serving._model import ready_for_requests
from rankview.serving._request import RequestReader
from rankview.serving._versions import (
    Version,
    counts_of,
    find_served,
    open_ranker,
)
from rankview.serving.service._gaps import GapCounter
from rankview.serving.service._metrics import Metrics

_LOCAL_POLL_SECONDS = 0.5
_REMOTE_POLL_SECONDS = 5  # A store charges for each look.
_SETTLING_SECONDS = 0.25

_Files = dict[str, object]  # By path, a value that changes with the file.


class Served(NamedTuple):
    """A loaded version.

    Attributes:
      path: Its folder.
      version: The name of its folder, in characters that fit a header and a label.
      width: How many values the model reads of each document, whether or not they are given.
      counted_until: The time of the latest list in its history, in seconds since 1970.
    """

    ranker: ScoringModel
    reader: RequestReader
    gap_counter: GapCounter
    path: str
    version: str
    width: int
    counted_until: float | None


def _load(folder: str) -> Served:
    ranker = open_ranker(folder)
    counts = counts_of(folder, ranker.config)
    expected = Version(folder, ranker).expected
    reader = ready_for_requests(ranker, expected, counts.for_lookup() if counts else None)
    name = os.path.basename(storage.absolute(folder).rstrip("/"))
    width = sum(feature.length or 1 for feature, _ in ranker.config.inputs().placed())
    version = urllib.parse.quote(os.fsencode(name))
    # A log that numbers its days tells no age.
    until = counts.latest_seconds if counts and counts.latest_seconds >= LEAST_SECONDS else None
    return Served(ranker, reader, GapCounter(ranker), folder, version, width, until)


class Watcher:
    """Loads versions on a thread of its own.

    A swap is one assignment to `served`. A request reads that once, and so keeps its model.
    """

    def __init__(
        self, path: str, version: str, metrics: Metrics, on_swap: Callable[[str], None]
    ) -> None:
        self._path = path
        self._metrics = metrics
        self._on_swap = on_swap
        self._stopped = threading.Event()
        self._refused: _Files | None = None  # Of the version that did not load.
        self._last_problem: object = None
        self.served = _load(version)
        metrics.set_version(self.served.version, self.served.counted_until)
        metrics.declare(self.served.gap_counter.none)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        is_one_version = self.served.path == self._path
        if not is_one_version:
            # A daemon, so that a store that hangs does not keep the process from ending.
            threading.Thread(target=self._watch, name="watcher", daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()

    def _watch(self) -> None:
        seconds = _REMOTE_POLL_SECONDS if storage.is_remote(self._path) else _LOCAL_POLL_SECONDS
        while not self._stopped.wait(seconds):
            try:
                self._follow_newest()
            except Exception as error:  # Whatever it is, the watch must go on.
                self._report(error)

    def _follow_newest(self) -> None:
        newest = find_served(self._path)
        if newest == self.served.path:
            self._refused = None
            self._last_problem = None
            return
        files = _files_in(newest)
        if files == self._refused:
            return
        if self._stopped.wait(_SETTLING_SECONDS) or files != _files_in(newest):
            return  # Someone is still copying it.
        try:
            loaded = _load(newest)
        except Exception as error:
            if not _is_failure_to_read(error):
                self._refused = files
                self._last_problem = None  # Other files make it news, even in the same words.
            raise
        self._swap(loaded)

    def _swap(self, loaded: Served) -> None:
        previous = self.served
        self._metrics.declare(loaded.gap_counter.none)
        self.served = loaded
        self._metrics.set_version(loaded.version, loaded.counted_until, instead_of=previous.version)
        log.info("Now serving %s.", loaded.path)
        self._on_swap(loaded.path)

    def _report(self, error: Exception) -> None:
        """Logs and counts a problem, unless it is the one that the last look had."""
        # A store's message may differ each time, by a request's id.
        problem = error.filename if isinstance(error, OSError) and error.filename else str(error)
        if problem != self._last_problem:
            self._last_problem = problem
            cause = " ".join(str(error).split())
            log.warning("Still serving %s. %s", self.served.path, cause)
            self._metrics.load_failures.inc()


def _files_in(folder: str) -> _Files:
    paths = [os.path.join(folder, name) for name in storage.files_under(folder)]
    return {path: storage.version(path) for path in paths}


def _is_failure_to_read(error: Exception) -> bool:
    """Tells whether a store or a disk failed, so that the same files may load the next time."""
    return any(isinstance(cause, OSError) and cause.filename for cause in (error, error.__cause__))
