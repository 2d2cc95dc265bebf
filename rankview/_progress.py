"""Notes and progress bars, on standard error even while framework noise goes to a log."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import TextIO

from tqdm import tqdm

log = logging.getLogger("rankview")

_terminal: TextIO | None = None


def terminal() -> TextIO:
    return _terminal or sys.stderr


def say(text: str) -> None:
    with surviving_closed_pipe(terminal()):
        tqdm.write(text, file=terminal())


@contextlib.contextmanager
def surviving_closed_pipe(stream: TextIO) -> Iterator[None]:
    """Under `| head` the rest goes nowhere, and the command still ends with its own status."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def bar(description: str, total: int | None = None, unit: str = "B") -> tqdm:
    """A bar that appears on a terminal once the work has taken half a second."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=unit == "B",
        file=terminal(),
        disable=None,
        leave=False,
        delay=0.5,
    )


@contextlib.contextmanager
def noise_to(path: str) -> Iterator[None]:
    """Sends all output to a file. C++ libraries write to the descriptors, so those are moved."""
    global _terminal
    outer, streams = _terminal, (sys.stdout, sys.stderr)
    for stream in streams:
        stream.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(open(path, "a", encoding="utf-8", buffering=1))
        if outer is None:
            _terminal = sys.stderr  # A notebook's stream, which is not descriptor 2.
            if sys.stderr is sys.__stderr__:
                _terminal = stack.enter_context(open(saved[2], "w", buffering=1, closefd=False))
        try:
            for descriptor in saved:
                os.dup2(file.fileno(), descriptor)
            # Loggers keep the stream they find, so it must outlive this block.
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
            yield
        finally:
            print(end="", flush=True)
            sys.stdout, sys.stderr = streams
            _terminal = outer
            stack.close()
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)


class Notes(logging.Handler):
    """Shows the package's log messages to the user of a command."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())
