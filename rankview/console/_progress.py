"""Notes and progress bars: on standard error, or in a notebook's cell."""

import contextlib
import contextvars
import logging
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, TextIO

from tqdm import tqdm

from rankview.console._caller import is_command
from rankview.errors import first_few, printable
from rankview.threads import SharedContext

log = logging.getLogger("rankview")

_STDOUT = 1
_STDERR = 2

_terminal: TextIO | None = None  # Set while `output_to` has taken standard error away.

NoteFilter = Callable[[logging.LogRecord], bool]
_note_filters = contextvars.ContextVar[tuple[NoteFilter, ...]]("note_filters", default=())


def _is_kept(record: logging.LogRecord) -> bool:
    return all(keeps(record) for keeps in reversed(_note_filters.get()))


log.addFilter(_is_kept)


@contextlib.contextmanager
def filtering_notes(keeps: NoteFilter) -> Iterator[None]:
    """Filters the log messages of this thread's work, and not those of another run beside it."""
    token = _note_filters.set((*_note_filters.get(), keeps))
    try:
        yield
    finally:
        _note_filters.reset(token)


class Note(NamedTuple):
    level: int
    text: str


def give_notes(notes: Iterable[Note], given: set[Note]) -> None:
    """Logs those recorded notes that have not been given yet."""
    for note in notes:
        if note not in given:
            given.add(note)
            log.log(note.level, "%s", note.text)


@contextlib.contextmanager
def notes_recorded() -> Iterator[list[Note]]:
    """Collects the notes of this thread's work, for another process to give."""
    notes: list[Note] = []

    def record(note: logging.LogRecord) -> bool:
        notes.append(Note(note.levelno, note.getMessage()))
        return False

    if not log.isEnabledFor(logging.INFO):
        log.setLevel(logging.INFO)
    with filtering_notes(record):
        yield notes


@contextlib.contextmanager
def notes_merged(files: Collection[str]) -> Iterator[None]:
    """Holds back the notes about each of these files, and then gives equal ones once."""
    names = set(files) if len(files) > 1 else set()
    held: dict[tuple[int, str], dict[str, None]] = {}

    def is_about_others(note: logging.LogRecord) -> bool:
        file, _, text = note.getMessage().partition(": ")
        if file in names:
            held.setdefault((note.levelno, text), {})[file] = None
        return file not in names

    try:
        with filtering_notes(is_about_others):
            yield
    finally:
        for (level, text), named in held.items():
            log.log(level, "%s: %s", first_few(named, 2), text)


def is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def terminal() -> TextIO:
    """Returns the stream that the user sees."""
    if is_notebook():
        return sys.stdout  # Jupyter paints standard error red.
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
    """Returns a bar that appears on a terminal or in a notebook, after half a second."""
    in_notebook = is_notebook()
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=unit == "B",
        file=terminal(),
        disable=False if in_notebook else None,
        position=0 if in_notebook else None,  # A cell cannot move its cursor up.
        leave=False,
        delay=0.5,
    )


@contextlib.contextmanager
def output_to(path: str) -> Iterator[None]:
    """Sends all of a command's output to a file. C++ writes to the descriptors, so they move."""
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
                _terminal = sys.stderr  # It has been replaced, and is not descriptor 2.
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
    """Shows the package's log messages to the user."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


@contextlib.contextmanager
def notes_shown() -> Iterator[None]:
    """Shows the package's log messages to the user, and to no other handler."""
    notes = Notes()
    level = log.level
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(notes)
        log.setLevel(level)
        log.propagate = True


@SharedContext
@contextlib.contextmanager
def notes_shown_if_watched() -> Iterator[None]:
    """Shows the steps of long work to a person at a notebook or a terminal.

    A program that has set up the logger `rankview` gets them there instead.
    """
    is_watched = is_notebook() or (sys.stderr is not None and sys.stderr.isatty())
    is_set_up = is_command() or log.handlers or log.level
    with notes_shown() if is_watched and not is_set_up else contextlib.nullcontext():
        yield
