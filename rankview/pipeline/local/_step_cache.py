"""Finished steps in a run's folder, and a line on the terminal for each."""

import contextlib
import os
import threading
import time
import types
from collections.abc import Callable, Iterator

from rankview import _progress, storage
from rankview._progress import log
from rankview.steps import digest


class StepCache:
    """A step's output is a folder that is named after all it depends on, and appears only whole."""

    def __init__(self, folder: str) -> None:
        self._folder, self._used = folder, set[str]()

    def path(self, kind: str, key: object) -> str:
        self._used.add(path := os.path.join(self._folder, kind, digest(key)))
        return path

    def run(self, title: str, kind: str, key: object, work: Callable[[str], object]) -> str:
        """Calls `work` with a new folder to fill, unless that was done before."""
        path = self.path(kind, key)
        with step_line(title) as line:
            line.is_reused = storage.is_whole(path)
            if not line.is_reused:
                storage.remove_leftovers(os.path.dirname(path))
                with storage.staged(path) as temporary:
                    os.makedirs(temporary)
                    work(temporary)
        return path

    def has_used(self, kind: str) -> bool:
        return os.path.join(self._folder, kind) in map(os.path.dirname, self._used)

    def keep_only_used(self, kind: str) -> None:
        """For copies of the data, which are large and quick to make again."""
        folder = os.path.join(self._folder, kind)
        for name in storage.names_in(folder) if storage.exists(folder) else ():
            if (path := os.path.join(folder, name)) not in self._used:
                storage.remove(path)


def with_span(title: str, span: int | None) -> str:
    return title if span is None else f"{title} (span {span})"


@contextlib.contextmanager
def step_line(title: str) -> Iterator[types.SimpleNamespace]:
    """Shows the running step and its time. Set `is_reused` on what this yields."""
    line, start, done = types.SimpleNamespace(is_reused=False), time.monotonic(), threading.Event()
    with _progress.bar(f"  {title}") as bar:
        bar.bar_format = "{desc:30}{elapsed}"

        def tick() -> None:
            while not done.wait(1):
                bar.update(1)

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield line
        finally:
            done.set()
            clock.join()
    log.info(
        "  %-28s%s", title, "reused" if line.is_reused else f"{time.monotonic() - start:4.0f} s"
    )
