"""Finished steps in a run's folder, and a line on the terminal for each."""

import contextlib
import dataclasses
import os
import threading
import time
from collections.abc import Callable, Iterator

from rankview import cluster, console, storage
from rankview.console import log
from rankview.steps import digest

# The kinds that hold copies of the data, and so are written by a cluster's workers.
KINDS_OF_DATA = ("inferred", "converted", "imported", "ingested")


class StepCache:
    """Keeps each step's output as a folder `KIND/HASH`, which appears only when it is whole.

    The hash is that of a key, which must hold all that the output depends on.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._used: set[str] = set()

    def path(self, kind: str, key: object) -> str:
        """Returns the folder of an output, and counts it as used."""
        path = self._place_for(os.path.join(self.folder, kind), digest(key))
        self._used.add(path)
        return path

    def _place_for(self, folder: str, name: str) -> str:
        return os.path.join(folder, name)

    def run(self, title: str, kind: str, key: object, work: Callable[[str], object]) -> str:
        """Returns an output's folder. Unless it is there, `work` gets a new folder to fill."""
        path = self.path(kind, key)
        with step_line(title) as line:
            line.is_reused = storage.is_whole(path)
            if not line.is_reused:
                self.remove_leftovers(kind)
                staged = cluster.staged if kind in KINDS_OF_DATA else storage.staged
                with staged(path) as temporary:
                    storage.make_folder(temporary)
                    work(temporary)
        return path

    def remove_leftovers(self, kind: str) -> None:
        """Removes what a killed run had begun."""
        storage.remove_leftovers(os.path.join(self.folder, kind))

    @property
    def used(self) -> set[str]:
        """The folders of the outputs that this run has used."""
        return set(self._used)

    def has_used(self, kind: str) -> bool:
        """Returns whether this run has used an output of the kind."""
        folder = os.path.join(self.folder, kind)
        return any(os.path.dirname(path) == folder for path in self._used)

    def keep_only_used(self, kind: str) -> None:
        """Removes the outputs of a kind that this run has not used.

        It is for copies of the data, which are large and quick to make again.
        """
        folder = os.path.join(self.folder, kind)
        if not storage.exists(folder):
            return
        for name in storage.names_in(folder):
            path = os.path.join(folder, name)
            if path not in self._used:
                storage.remove(path)


def title_with_span(title: str, span: int | None) -> str:
    return title if span is None else f"{title} (span {span})"


@dataclasses.dataclass
class StepLine:
    """What a step's line says when the step has ended."""

    is_reused: bool = False


@contextlib.contextmanager
def step_line(title: str) -> Iterator[StepLine]:
    """Shows a step while it runs, and then how long it took or that it was reused."""
    line = StepLine()
    start = time.monotonic()
    with _running_clock(title):
        yield line
    outcome = "reused" if line.is_reused else f"{time.monotonic() - start:4.0f} s"
    log.info("  %-28s%s", title, outcome)


@contextlib.contextmanager
def _running_clock(title: str) -> Iterator[None]:
    """Shows the title and the time so far, which a thread updates every second."""
    if console.is_notebook():  # A cell has one line for bars, which the step's own need.
        yield
        return
    done = threading.Event()
    with console.bar(f"  {title}") as bar:
        bar.bar_format = "{desc:30}{elapsed}"

        def tick() -> None:
            while not done.wait(1):
                bar.update(1)

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield
        finally:
            done.set()
            clock.join()
