"""Streams one after the other, while threads read the coming ones."""

import collections
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")

_END: Any = object()  # Follows a stream's last item.
_FIRST_ROOM = 4  # The stream that is being consumed may always be this far ahead.


class _Stream(Generic[Item]):
    """An iterator, and what has been read from it ahead of the consumer."""

    def __init__(self, items: Iterator[Item]) -> None:
        self.items = items
        self.ready: collections.deque[Item | BaseException] = collections.deque()
        self.can_advance = True  # It has not ended, and no thread is at it.


class ReadAhead(Generic[Item]):
    """Chains streams, like `itertools.chain`, while threads read ahead in them.

    The threads take the earliest streams, and share `room` for that many items.
    A thread returns when there is no room. If it waited, an abandoned reader would hang the exit.
    """

    def __init__(self, streams: Iterable[Iterator[Item]], threads: int, room: int) -> None:
        self._streams = collections.deque(map(_Stream, streams))
        self._threads = threads
        self._idle_threads = threads
        self._room = room
        self._changed = threading.Condition()

    def __iter__(self) -> Iterator[Item]:
        with ThreadPoolExecutor(self._threads) as pool:
            try:
                while self._streams:
                    item = self._take(pool)
                    if isinstance(item, BaseException):
                        raise item
                    if item is not _END:
                        yield item
            finally:
                with self._changed:
                    self._streams.clear()

    def _take(self, pool: ThreadPoolExecutor) -> Item | BaseException:
        """Sets idle threads to work, then waits for the next item, error or end of a stream."""
        with self._changed:
            while self._idle_threads and self._next_to_advance():
                self._idle_threads -= 1
                pool.submit(self._advance)
            self._changed.wait_for(lambda: self._streams[0].ready)
            item = self._streams[0].ready.popleft()
            self._room += 1
            if item is _END:
                self._streams.popleft()
            return item

    def _next_to_advance(self) -> _Stream[Item] | None:
        """Returns the earliest stream that a thread can read from, if there is room for that."""
        stream = next((stream for stream in self._streams if stream.can_advance), None)
        if stream is None:
            return None
        is_needed = stream is self._streams[0] and len(stream.ready) < _FIRST_ROOM
        return stream if is_needed or self._room > 0 else None

    def _advance(self) -> None:
        """Reads items, on a thread, until there is no room or no stream to read from."""
        while True:
            with self._changed:
                stream = self._next_to_advance()
                if stream is None:
                    self._idle_threads += 1
                    return
                stream.can_advance = False
                self._room -= 1
            item: Item | BaseException
            try:
                item = next(stream.items, _END)
            except BaseException as error:
                item = error
            with self._changed:
                stream.ready.append(item)
                stream.can_advance = item is not _END and not isinstance(item, BaseException)
                self._changed.notify()
