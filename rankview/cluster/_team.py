"""Workers that must all take each step together, and so start again if one of them is lost."""

import contextlib
import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from rankview import console
from rankview.cluster._dask import Cluster, Task, as_argument
from rankview.cluster._resident import Resident, TeamBroken, stop_residents
from rankview.console import log
from rankview.errors import RankviewError

Result = TypeVar("Result")

_ATTEMPTS = 4
_SECONDS_FOR_REPLACEMENT = 30


class Member(NamedTuple):
    address: str
    host: str
    threads: int
    memory: int | None  # The worker's limit, in bytes.


class Team:
    """A process on each worker, each of which keeps one object. See `Resident.call`."""

    def __init__(self, cluster: Cluster, members: Sequence[Member]) -> None:
        self.members = list(members)
        self._cluster = cluster
        self._name = uuid.uuid4().hex
        self._residents = [
            self._submit(
                member, Resident, f"{self._name}{n}", member.threads, console.names_flags()
            )
            for n, member in enumerate(members)
        ]

    def start(self, work: Callable[..., Any], *columns: Iterable[Any]) -> list[Task]:
        """Runs the work in all processes, each with its own arguments, and leaves the results."""
        pickled = pickle.dumps(work)
        tasks = []
        for member, resident, *row in zip(self.members, self._residents, *columns):
            arguments = map(as_argument, row)
            tasks.append(Task(self._submit(member, Resident.call, resident, pickled, *arguments)))
        self._watch([task.future for task in tasks])
        return tasks

    def map(self, work: Callable[..., Result], *columns: Iterable[Any]) -> list[Result]:
        import distributed

        futures = [task.future for task in self.start(work, *columns)]
        while True:
            try:
                # Each may be lost with its worker, and would then never come.
                results = [future.result(timeout=1) for future in futures]
                break
            except distributed.TimeoutError:
                self._require_all_members()
        console.give_notes((note for done in results for note in done.notes), set())
        return [done.value for done in results]

    def keep_only(self, are_kept: Sequence[bool]) -> None:
        self.members = [member for member, is_kept in zip(self.members, are_kept) if is_kept]
        self._residents = [each for each, is_kept in zip(self._residents, are_kept) if is_kept]

    def close(self) -> None:
        with contextlib.suppress(OSError):  # Without a scheduler, the workers end them.
            self._cluster.client.run(stop_residents, self._name, on_error="ignore")
        self._residents = []

    def _submit(self, member: Member, work: Callable[..., Any], *arguments: Any) -> Any:
        return self._cluster.client.submit(work, *arguments, workers=[member.address], pure=False)

    def _watch(self, futures: list[Any]) -> None:
        """Raises at the first failure, since the others may be waiting for that one."""
        import distributed

        while running := [future for future in futures if future.status != "finished"]:
            for future in running:
                if future.status == "error":
                    error = future.exception()
                    raise (
                        TeamBroken("it died")
                        if isinstance(error, distributed.KilledWorker)
                        else error
                    )
            if not self._cluster.are_done(running, "FIRST_COMPLETED"):
                self._require_all_members()

    def _require_all_members(self) -> None:
        present = self._cluster.client.nthreads()
        if any(member.address not in present for member in self.members):
            raise TeamBroken("it has left the cluster")


def with_team(cluster: Cluster, work: Callable[[Team], Result], what: str) -> Result:
    """Does some work with all present workers. `what` names it in messages."""
    attempt = 1
    while True:
        team = Team(cluster, _members_of(cluster))
        try:
            return work(team)
        except TeamBroken as error:
            if attempt == _ATTEMPTS:
                raise RankviewError(
                    f"{what} lost a worker {attempt} times ({error}). Check the workers' memory, "
                    "and that they can reach one another's ports."
                ) from None
            log.warning("%s lost a worker (%s), and starts again.", what, error)
        finally:
            team.close()
        attempt += 1
        time.sleep(1)  # The scheduler may not know of the loss yet.


def _members_of(cluster: Cluster) -> list[Member]:
    deadline = time.monotonic() + _SECONDS_FOR_REPLACEMENT
    while True:
        cluster.call(int)  # It waits for as long as any task would for a worker.
        found = cluster.client.run(_describe_worker, on_error="ignore")
        is_late = time.monotonic() > deadline
        if len(found) >= cluster.usual_workers or (found and is_late):
            cluster.usual_workers = len(found)
            return [found[address] for address in sorted(found)]
        time.sleep(1)


def _describe_worker(dask_worker: Any) -> Member:
    address = dask_worker.address
    host = urlsplit(address).hostname if not address.startswith("inproc") else "127.0.0.1"
    memory = dask_worker.memory_manager.memory_limit
    return Member(address, str(host), dask_worker.state.nthreads, memory)
