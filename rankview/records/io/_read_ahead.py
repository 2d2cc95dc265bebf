"""Streams one after the other, while threads read the coming ones."""

import collections
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")

_END: Any = object()
_FIRST_ROOM = 4  # The stream that is being consumed may always be this far ahead.


class _Stream(Generic[Item]):
    def __init__(self, items: Iterator[Item]) -> None:
        self.items = items
        self.ready: collections.deque[Item | BaseException] = collections.deque()
        self.can_advance = True  # It has not ended, and no thread is at it.


class ReadAhead(Generic[Item]):
    """Like `itertools.chain`. Threads take the earliest streams, and share `room` for items.

    A thread returns when there is no room. If it waited, an abandoned reader would hang the exit.
    """

    def __init__(self, streams: Iterable[Iterator[Item]], threads: int, room: int) -> None:
        self._streams = collections.deque(map(_Stream, streams))
        self._threads = self._idle = threads
        self._room = room
        self._changed = threading.Condition()

    def __iter__(self) -> Iterator[Item]:
        with ThreadPoolExecutor(self._threads) as pool:
            try:
                while self._streams:
                    if isinstance(item := self._take(pool), BaseException):
                        raise item
                    if item is not _END:
                        yield item
            finally:
                with self._changed:
                    self._streams.clear()

    def _take(self, pool: ThreadPoolExecutor) -> Item | BaseException:
        with self._changed:
            while self._idle and self._next_to_advance():
                self._idle -= 1
                pool.submit(self._advance)
            self._changed.wait_for(lambda: self._streams[0].ready)
            item = self._streams[0].ready.popleft()
            self._room += 1
            if item is _END:
                self._streams.popleft()
            return item

    def _next_to_advance(self) -> _Stream[Item] | None:
        stream = next((one for one in self._streams if one.can_advance), None)
        is_needed = stream and stream is self._streams[0] and len(stream.ready) < _FIRST_ROOM
        return stream if is_needed or self._room > 0 else None

    def _advance(self) -> None:
        while True:
            with self._changed:
                if not (stream := self._next_to_advance()):
                    self._idle += 1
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
