"""A Dask cluster. Dask places the tasks, moves their data, and repeats those of a lost worker."""

import collections
import concurrent.futures
import contextlib
import operator
import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any, NamedTuple, TypeVar

from rankview import console, storage
from rankview.cluster._tasks import SAME_PATHS, Done, Terms, run_task
from rankview.console import Note
from rankview.errors import DataError, RankviewError
from rankview.options import source_digest

Result = TypeVar("Result")

_AHEAD = 4  # Tasks for each thread, beyond the one whose result is due.
_SECONDS_WITHOUT_WORKERS = 600
_MARKER = ".shared"


class Task(NamedTuple):
    """A result that stays on the workers. As an argument of more work, it stands for its value."""

    future: Any


class Cluster:
    """The workers of one scheduler.

    Attributes:
      is_own: Whether they were started for this job, on this machine and in this folder.
      usual_workers: How many a team waits for, since a lost one is usually replaced.
    """

    def __init__(self, client: Any, is_own: bool) -> None:
        self.client = client
        self.is_own = is_own
        self.usual_workers = len(client.nthreads())
        self._markers: dict[str, str] = {}
        self._seen_folders: set[str] = set()

    @property
    def threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def start(self, work: Callable[..., Any], *columns: Iterable[Any]) -> list[Task]:
        """Starts the work on each row of arguments. It must make no notes."""
        return list(self._submitted(work, zip(*columns)))

    def map(
        self, work: Callable[..., Result], *columns: Iterable[Any], title: str
    ) -> Iterator[Result]:
        """Yields the work's results in order, or raises the error of the first that failed."""
        total = len(columns[0]) if isinstance(columns[0], Sized) else None
        return self._results(self._submitted(work, zip(*columns)), title, total)

    def call(self, work: Callable[..., Result], *arguments: Any) -> Result:
        (result,) = self._results(self._submitted(work, [arguments]), "Working", 1)
        return result

    def exchange(self, senders: Sequence[Task], count: int) -> list[Task]:
        """Shuffles pieces. Each sender's value is a dict of them, by the number of their receiver.

        Returns a task for each receiver, whose value is its pieces in the order of the senders.
        """
        import dask
        import dask.bag

        addressed = [
            dask.delayed(_addressed)(task.future, sender) for sender, task in enumerate(senders)
        ]
        # A bag is shuffled into as many partitions as it has.
        padding = [dask.delayed(_no_pieces)() for _ in range(count - len(senders))]
        bag = dask.bag.from_delayed(addressed + padding)
        grouped = bag.groupby(operator.itemgetter(0), shuffle="tasks").map_partitions(_delivered)
        partitions = [Task(future) for future in self.client.compute(grouped.to_delayed())]

        holders: dict[int, Task] = {}
        found: Iterator[list[int]] = self.map(list, partitions, title="Shuffling")
        for task, receivers in zip(partitions, found):
            holders |= dict.fromkeys(receivers, task)
        return self.start(_pieces_for, [holders.get(n, {}) for n in range(count)], range(count))

    def shared_paths(self, paths: Sequence[str]) -> list[str]:
        """Returns the names by which workers find these files, and checks that they see them."""
        if self.is_own:
            return [storage.on_disk(path) for path in paths]
        shared = [storage.absolute(path) for path in paths]
        if shared:
            self._require_visible(shared[0])
        return shared

    @contextlib.contextmanager
    def writing_into(self, temporary: str, output: str) -> Iterator[None]:
        """Makes each task check that it sees this folder, and not one of its own by that name."""
        marker = os.path.join(temporary, _MARKER)
        storage.write_bytes(marker, b"")
        self._markers[output] = marker
        try:
            yield
        finally:
            del self._markers[output]
            storage.remove(marker)

    def result_of(self, future: Any) -> Any:
        """Waits for a future, for as long as there are workers."""
        import distributed

        last_seen = time.monotonic()
        while not self.are_done([future]):
            if self.client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _SECONDS_WITHOUT_WORKERS:
                raise RankviewError(
                    f"The cluster has had no worker for {_SECONDS_WITHOUT_WORKERS // 60} minutes. "
                    "Start some, and run this again."
                )
        try:
            return future.result()
        except distributed.KilledWorker:
            raise RankviewError(
                "Several workers died while they worked on the same shard, most likely for lack of "
                "memory. Give each more memory or fewer threads, or save the data as more files."
            ) from None

    def are_done(self, futures: Sequence[Any], return_when: str = "ALL_COMPLETED") -> bool:
        """Waits for a second at most."""
        import distributed

        try:
            with self.client.as_current():
                distributed.wait(futures, timeout=1, return_when=return_when)
        except distributed.TimeoutError:
            return False
        except concurrent.futures.CancelledError:
            raise RankviewError("The scheduler has cancelled the work. Run this again.") from None
        return True

    def _submitted(self, work: Callable[..., Any], rows: Iterable[Sequence[Any]]) -> Iterator[Task]:
        terms = pickle.dumps(Terms(source_digest(), console.names_flags(), self._markers))
        # As a task, the work travels to each worker once, and outlives any of them.
        shared = self.client.submit(pickle.loads, pickle.dumps(work), pure=False)
        for row in rows:
            arguments = map(as_argument, row)
            yield Task(self.client.submit(run_task, terms, shared, *arguments, pure=False))

    def _results(self, tasks: Iterator[Task], title: str, total: int | None) -> Iterator[Any]:
        room = _AHEAD * self.threads
        running: collections.deque[Task] = collections.deque()
        given: set[Note] = set()
        with console.bar(title, total, " shards") as bar:
            try:
                while True:
                    while len(running) <= room and (task := next(tasks, None)):
                        running.append(task)
                    if not running:
                        return
                    done: Done = self.result_of(running.popleft().future)
                    console.give_notes(done.notes, given)
                    bar.update()
                    yield done.value
            except Exception:
                self._let_finish(running)
                raise

    def _let_finish(self, tasks: Iterable[Task]) -> None:
        """Dask cannot stop a task, and one that went on would write into a removed folder."""
        futures = [task.future for task in tasks]
        is_writing = bool(self._markers and futures)
        while is_writing and self.client.nthreads():
            is_writing = not self.are_done(futures)

    def _require_visible(self, path: str) -> None:
        folder = os.path.dirname(path)
        if folder in self._seen_folders:
            return
        for worker, is_seen in self.client.run(storage.exists, path, on_error="ignore").items():
            if not is_seen:
                raise DataError(f"{path}: the worker {worker} does not see it. {SAME_PATHS}")
        self._seen_folders.add(folder)


def as_argument(value: Any) -> Any:
    return value.future if isinstance(value, Task) else pickle.dumps(value)


def _addressed(done: Done, sender: int) -> list[tuple[int, int, Any]]:
    return [(receiver, sender, piece) for receiver, piece in done.value.items()]


def _no_pieces() -> list[tuple[int, int, Any]]:
    return []


def _delivered(groups: Iterable[tuple[int, list[tuple[int, int, Any]]]]) -> Done:
    by_receiver = {
        receiver: [piece for _, _, piece in sorted(pieces, key=operator.itemgetter(1))]
        for receiver, pieces in groups
    }
    return Done(by_receiver, [])


def _pieces_for(by_receiver: dict[int, list[Any]], receiver: int) -> list[Any]:
    return by_receiver.get(receiver, [])
