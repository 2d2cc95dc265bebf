"""Lets Python exit while tf.data is reading ahead from it.

A TensorFlow thread that is in Python when the interpreter shuts down never returns, and freeing
its iterator then waits for it forever.
"""

import atexit
import time
from collections.abc import Iterator
from typing import Any, ClassVar

_QUIET_SECONDS = 0.25  # Between two calls, and after the last, TensorFlow enters Python unseen.
_MAX_WAIT_SECONDS = 30


class UntilExit:
    """An iterator that runs dry at exit."""

    is_exiting: ClassVar = False
    busy: ClassVar[set["UntilExit"]] = set()
    last_call: ClassVar = -_QUIET_SECONDS

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items

    def __iter__(self) -> "UntilExit":
        return self

    def __next__(self) -> Any:
        UntilExit.busy.add(self)
        try:
            if UntilExit.is_exiting:
                raise StopIteration
            return next(self._items)
        finally:
            UntilExit.last_call = time.monotonic()
            UntilExit.busy.discard(self)


@atexit.register
def _wait_for_quiet() -> None:
    UntilExit.is_exiting = True
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while (now := time.monotonic()) < deadline and (
        UntilExit.busy or now < UntilExit.last_call + _QUIET_SECONDS
    ):
        time.sleep(0.01)
