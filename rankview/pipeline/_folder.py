"""A run's folder: claiming it, and keeping the user's edits to its config."""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator

from rankview import _files
from rankview._progress import log
from rankview.errors import DataError, UsageError
from rankview.features import FeatureConfig
from rankview.tables import CONFIG_FILE

METRICS_FILE, REPORT_FILE, LOG_FILE = "metrics.json", "report.html", "rankview.log"


class RunFolder:
    def __init__(self, path: _files.Path) -> None:
        if _files.is_remote(path):
            raise UsageError(
                "A local run keeps SQLite in its folder, so --out must be a local path."
            )
        self.path = os.fspath(path)
        self.work = os.path.abspath(os.path.join(path, "pipeline"))
        self._as_written = os.path.join(self.work, CONFIG_FILE)

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        lock_path = os.path.join(self.work, "lock")
        if not os.path.exists(lock_path):  # Results of an earlier run may be replaced, others not.
            for name in (METRICS_FILE, REPORT_FILE, "serving", "pipeline", "tensorboard"):
                if os.path.lexists(self.file(name)):
                    raise DataError(
                        f"{self.file(name)} is not from a Rankview run. Choose another --out."
                    )
        os.makedirs(self.work, exist_ok=True)
        with open(lock_path, "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DataError(
                    f"Another run is using {self.path}. Wait, or choose another --out."
                ) from None
            yield

    def edited_config(self) -> str | None:
        """The folder's config, if it is not as a run wrote it."""
        path = self.file(CONFIG_FILE)
        if not os.path.exists(path):
            return None
        is_ours = os.path.exists(self._as_written) and _files.read_bytes(
            self._as_written
        ) == _files.read_bytes(path)
        return None if is_ours else path

    def save_config(self, config: FeatureConfig, source: str | None) -> None:
        path = self.file(CONFIG_FILE)
        if source and os.path.exists(path) and os.path.realpath(source) == os.path.realpath(path):
            return
        if self.edited_config():
            names = (self.file(f"features-edited-{number}.yaml") for number in itertools.count(1))
            kept = next(name for name in names if not os.path.exists(name))
            os.rename(path, kept)
            log.info("Your edited %s is now %s.", CONFIG_FILE, kept)
        for target in (self._as_written, path):
            config.save(target, overwrite=True)
