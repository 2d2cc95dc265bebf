"""A run's folder: claiming it, and keeping the user's config and each version's report."""

import contextlib
import fcntl
import glob
import itertools
import os
from collections.abc import Iterator

from rankview import storage
from rankview._progress import log
from rankview.errors import DataError
from rankview.features import FeatureConfig, natural_order
from rankview.serving import config_of
from rankview.steps import (
    LISTS_FILE,
    METRICS_FILE,
    REPORT_FILE,
    read_list_metrics,
    read_metrics,
    write_list_metrics,
)
from rankview.storage import CONFIG_FILE

LOG_FILE = "rankview.log"
_RESULTS = (METRICS_FILE, REPORT_FILE, LISTS_FILE, "serving", "reports", "pipeline", "tensorboard")


class RunFolder:
    def __init__(self, path: storage.Path) -> None:
        self.path = os.fspath(path)
        self.is_remote = storage.is_remote(path)
        self.work = storage.absolute(self.file("pipeline"))
        self.serving = self.file("serving")
        self._as_written = os.path.join(self.work, CONFIG_FILE)

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    @contextlib.contextmanager
    def claimed(self, *more_results: str) -> Iterator[None]:
        lock_path = os.path.join(self.work, "lock")
        if not storage.exists(lock_path):  # Results of an earlier run may be replaced, others not.
            for path in map(self.file, _RESULTS + more_results):
                if storage.exists(path) or os.path.islink(path):
                    raise DataError(f"{path} is not from a Rankview run. Choose another --out.")
        if self.is_remote:  # A store has no lock that a killed run would let go of.
            storage.write_text(lock_path, "")
            yield
            return
        with storage.open_write(lock_path) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DataError(
                    f"Another run is using {self.path}. Wait, or choose another --out."
                ) from None
            yield

    def link_logs(self, logs: str) -> None:
        link = self.file("tensorboard")
        if self.is_remote:
            with storage.filling(link) as copy:
                storage.copy_folder(logs, copy)
            return
        with contextlib.suppress(FileNotFoundError):
            os.remove(link)
        os.symlink(os.path.relpath(logs, self.path), link)

    def keep_report(self, version: str, source: str) -> None:
        """Copies the report, metrics and config of a pushed version to `reports/VERSION`, once."""
        target = self.file(os.path.join("reports", os.path.basename(version)))
        if not storage.is_whole(target):
            with storage.staged(target, overwrite=True) as temporary:
                for name in (METRICS_FILE, REPORT_FILE):
                    content = storage.read_bytes(os.path.join(source, name))
                    storage.write_bytes(os.path.join(temporary, name), content)
                write_list_metrics(read_list_metrics(source), temporary)
                config_of(version).save(os.path.join(temporary, CONFIG_FILE))

    def keep_earlier_report(self, served: str) -> None:
        """Version 0.1 kept the served model's report only among the outputs of TFX's steps."""
        if storage.exists(self.file(METRICS_FILE)) and "serving_version" not in read_metrics(
            self.path
        ):
            found = glob.glob(
                os.path.join(glob.escape(self.work), "Reporter/report/*", REPORT_FILE)
            )
            folders = sorted(map(os.path.dirname, found), key=natural_order)
            for source in [folder for folder in folders if read_metrics(folder)["blessed"]][-1:]:
                self.keep_report(served, source)

    def edited_config(self) -> str | None:
        """The folder's config, if it is not as a run wrote it."""
        path = self.file(CONFIG_FILE)
        if not storage.exists(path):
            return None
        is_ours = storage.exists(self._as_written) and storage.read_bytes(
            self._as_written
        ) == storage.read_bytes(path)
        return None if is_ours else path

    def save_config(self, config: FeatureConfig, source: str | None) -> None:
        path = self.file(CONFIG_FILE)
        if source and storage.exists(path) and os.path.realpath(source) == os.path.realpath(path):
            return
        if self.edited_config():
            names = (self.file(f"features-edited-{number}.yaml") for number in itertools.count(1))
            kept = next(name for name in names if not storage.exists(name))
            storage.write_bytes(kept, storage.read_bytes(path), overwrite=False)
            log.info("Your edited %s is now %s.", CONFIG_FILE, kept)
        for target in (self._as_written, path):
            config.save(target, overwrite=True)
