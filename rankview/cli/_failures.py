"""Keeps a framework's noise and tracebacks off the terminal."""

import contextlib
import os
import sys
import tempfile
import traceback
from collections.abc import Iterator

from rankview import _progress, storage
from rankview.errors import RankviewError


@contextlib.contextmanager
def failures_to(log: str) -> Iterator[None]:
    """The details of an error from deep inside a framework belong in the log."""
    try:
        yield
    except (RankviewError, OSError):
        raise
    except Exception as error:
        with storage.appending(log) as local, open(local, "a", encoding="utf-8") as file:
            traceback.print_exc(file=file)
        cause = (str(error).strip().splitlines() or [""])[-1][:300]
        message = f"A step failed with {type(error).__name__}: {cause}\nSee {log}."
        raise _Unexpected(message) from None


class _Unexpected(RankviewError):
    """A failure whose log is worth keeping."""


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For commands that have no folder: the log is a temporary file, kept only if it is needed."""
    descriptor, log = tempfile.mkstemp(".log", "rankview-")
    os.close(descriptor)
    try:
        with failures_to(log), _progress.noise_to(log):
            yield
    finally:
        if not isinstance(sys.exc_info()[1], _Unexpected):
            os.remove(log)
