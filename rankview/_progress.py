"""Notes and progress bars, on standard error even while framework noise goes to a log."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import TextIO

from tqdm import tqdm

from rankview.errors import printable

log = logging.getLogger("rankview")

_STDOUT = 1
_STDERR = 2

_terminal: TextIO | None = None  # Set while `noise_to` has taken standard error away.


def terminal() -> TextIO:
    """Returns the stream that the user sees."""
    return _terminal or sys.stderr


def say(text: str) -> None:
    """Shows a line to the user, without breaking a progress bar."""
    with surviving_closed_pipe(terminal()):
        tqdm.write(printable(text, keep_lines=True), file=terminal())


@contextlib.contextmanager
def surviving_closed_pipe(stream: TextIO) -> Iterator[None]:
    """Discards further output once the stream's reader has gone, as under `| head`.

    So the command still ends with its own status.
    """
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, stream.fileno())


def bar(description: str, total: int | None = None, unit: str = "B") -> tqdm:
    """Returns a bar that appears on a terminal once the work has taken half a second."""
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
    outer_terminal = _terminal
    outer_stdout = sys.stdout
    outer_stderr = sys.stderr
    outer_stdout.flush()
    outer_stderr.flush()
    originals = {descriptor: os.dup(descriptor) for descriptor in (_STDOUT, _STDERR)}
    with contextlib.ExitStack() as stack:
        log_file = stack.enter_context(open(path, "a", encoding="utf-8", buffering=1))
        if outer_terminal is None:
            if sys.stderr is sys.__stderr__:
                _terminal = stack.enter_context(
                    open(originals[_STDERR], "w", buffering=1, closefd=False)
                )
            else:
                _terminal = sys.stderr  # A notebook's stream, which is not descriptor 2.
        try:
            for descriptor in originals:
                os.dup2(log_file.fileno(), descriptor)
            # Loggers keep the stream they find, so it must outlive this block.
            sys.stdout = sys.__stdout__
            sys.stderr = sys.__stderr__
            yield
        finally:
            print(end="", flush=True)
            sys.stdout = outer_stdout
            sys.stderr = outer_stderr
            _terminal = outer_terminal
            stack.close()
            for descriptor, original in originals.items():
                os.dup2(original, descriptor)
                os.close(original)


class Notes(logging.Handler):
    """Shows the package's log messages to the user of a command."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())
