"""Threads: keeping the cores busy, and sharing what belongs to the whole process."""

import collections
import contextlib
import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")

_MAX_THREADS = 8  # One reading thread cannot feed more.

_limit = contextvars.ContextVar("thread_limit", default=_MAX_THREADS)


def usable_cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return usable or 1


def core_count() -> int:
    """Returns how many threads to work on: one for each usable core, up to a limit."""
    return min(usable_cores(), _limit.get())


@contextlib.contextmanager
def limited_to(threads: int) -> Iterator[None]:
    """Lowers `core_count` for a block, where something else shares out the cores."""
    token = _limit.set(min(threads, _MAX_THREADS))
    try:
        yield
    finally:
        _limit.reset(token)


def ordered_map(
    work: Callable[[In], Out], items: Iterable[In], threads: int | None = None
) -> Iterator[Out]:
    """Works like `map`, but on threads, and at most a few items ahead of the consumer."""
    threads = threads or core_count()
    if threads == 1:
        yield from map(work, items)
        return
    running: collections.deque[Future[Out]] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(contextvars.copy_context().run, work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def batched(items: Iterable[In], size: int) -> Iterator[list[In]]:
    """Yields lists of `size` items. The last may be shorter."""
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def prefetched(items: Iterator[In]) -> Iterator[In]:
    """Makes the next item on a thread while the consumer works on this one."""

    def take_next() -> list[In]:
        """Returns the next item in a list, which is empty at the end."""
        return list(itertools.islice(items, 1))

    context = contextvars.copy_context()
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(context.run, take_next)
        while ready := coming.result():
            coming = pool.submit(context.run, take_next)
            yield ready[0]


class SharedContext:
    """Decorates a context that changes the whole process, so that threads can overlap in it.

    The first to come enters it, and the last to leave ends it.
    """

    def __init__(self, context: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._users = 0
        self._entered = contextlib.ExitStack()

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._entered.enter_context(self._context())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._entered.close()
