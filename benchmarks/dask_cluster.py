"""A real Dask scheduler and its workers as separate processes, for tests and benchmarks.

LightGBM's workers listen on every address, so start these only inside `scripts/on-loopback.sh`.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import distributed
import psutil

ON_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


def require_own_network():
    up = {name for name, interface in psutil.net_if_stats().items() if interface.isup}
    if up != {"lo"}:
        raise RuntimeError("Run this through scripts/on-loopback.sh, as the Makefile does.")


class DaskCluster:
    """Each worker has one thread, and its own working folder and TMPDIR."""

    def __init__(self, folder, workers=2, cores=None, environment=None):
        """`cores` has the core of each worker."""
        self._folder = Path(folder)
        self._stack = contextlib.ExitStack()
        self._environment = environment or {}
        described = self._folder / "scheduler.json"
        self._start("scheduler", "dask_scheduler", "--port=0", f"--scheduler-file={described}")
        while not described.exists() or not described.read_text().endswith("}"):
            time.sleep(0.05)
        self.address = json.loads(described.read_text())["address"]
        self.nannies = [
            self.add_worker(f"worker-{number}", cores[number] if cores else None)
            for number in range(workers)
        ]
        self.client = self._stack.enter_context(
            distributed.Client(self.address, set_as_default=False)
        )
        if workers:
            self.client.wait_for_workers(workers, timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def add_worker(self, name, core=None, prefix=(), **environment):
        """Returns the nanny, which starts the worker again if that dies."""
        if core is not None:
            prefix = ["taskset", "-c", str(core), *prefix]
        options = [self.address, "--nthreads=1", "--memory-limit=8GiB"]
        return self._start(name, "dask_worker", *options, prefix=prefix, **environment)

    def kill_worker(self):
        """Kills one worker as the kernel would, and returns its address."""
        address, pid = max(self.client.run(os.getpid).items())
        psutil.Process(pid).kill()
        return address

    def _start(self, name, module, *options, prefix=(), **environment):
        home = self._folder / name
        (home / "tmp").mkdir(parents=True)
        command = [*prefix, sys.executable, "-m", f"distributed.cli.{module}", *options]
        with open(home / "log", "w") as log:
            process = subprocess.Popen(
                [*command, *ON_LOOPBACK],
                cwd=home,
                env={**os.environ, "TMPDIR": str(home / "tmp"), **self._environment, **environment},
                stdout=log,
                stderr=log,
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.terminate)
        return process


class PeakMemory:
    """Follows the resident memory of some processes, each with all its descendants."""

    def __init__(self, pids):
        self._processes = [psutil.Process(pid) for pid in pids]
        self.peaks = [0] * len(pids)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    def _watch(self):
        while not self._done.wait(0.2):
            for number, process in enumerate(self._processes):
                with contextlib.suppress(psutil.Error):  # One has just ended.
                    family = [process, *process.children(recursive=True)]
                    size = sum(member.memory_info().rss for member in family)
                    self.peaks[number] = max(self.peaks[number], size)
