"""A process beside a worker, which keeps one object between calls.

LightGBM spins for ever when a peer dies. A thread could not be stopped then, and a process can.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any, cast

from rankview import console
from rankview.cluster._connection import python_command
from rankview.cluster._tasks import Done, value_of
from rankview.errors import RankviewError
from rankview.threads import limited_to

_residents: "weakref.WeakValueDictionary[str, Resident]" = weakref.WeakValueDictionary()


class TeamBroken(RankviewError):
    """A member of a team has died, or has lost the others."""


class Resident:
    """The worker's end. The process ends when Dask forgets this, or when the worker does."""

    def __init__(self, name: str, threads: int, names_flags: bool) -> None:
        environment = dict(os.environ)
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask sets it, and it slows NumPy down.
        code = f"from rankview.cluster._resident import serve; serve({threads}, {names_flags})"
        self._process = subprocess.Popen(
            python_command(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        self.stop = weakref.finalize(self, _stop, self._process)
        _residents[name] = self

    def call(self, work: bytes, *arguments: bytes | Done) -> Done:
        """Returns `work(kept, *arguments)`. The first call has no `kept`, and makes it."""
        requests = cast(IO[bytes], self._process.stdin)
        answers = cast(IO[bytes], self._process.stdout)
        try:
            pickle.dump((work, [value_of(argument) for argument in arguments]), requests)
            requests.flush()
            answer = pickle.load(answers)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise TeamBroken("its process has ended") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def stop_residents(prefix: str) -> None:
    for name, resident in list(_residents.items()):
        if name.startswith(prefix):
            resident.stop()


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()


def serve(threads: int, names_flags: bool) -> None:
    """Answers calls. All run on one thread, since LightGBM keeps its connections by thread."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print.
    requests: queue.SimpleQueue[tuple[bytes, list[Any]]] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(sys.stdin.buffer, requests), daemon=True).start()
    kept: list[Any] = []

    def answer(work: Callable[..., Any], arguments: list[Any]) -> Any:
        if kept:
            return work(kept[0], *arguments)
        kept.append(work(*arguments))
        return None

    with limited_to(threads), console.naming_flags(names_flags):
        while True:
            work, arguments = requests.get()
            try:
                with console.notes_recorded() as notes:
                    result: Done | Exception = Done(answer(pickle.loads(work), arguments), notes)
            except Exception as error:
                result = error
            pickle.dump(result, answers)
            answers.flush()


def _receive(stream: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)  # The worker has gone, and the other thread may never return.
