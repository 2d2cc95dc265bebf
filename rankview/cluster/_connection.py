"""From the option `dask` to a cluster whose workers have this very Rankview."""

import contextlib
import importlib.metadata
import importlib.util
import logging
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rankview._version import __version__
from rankview.cluster._option import Dask
from rankview.cluster._shards import as_current
from rankview.console import log, named
from rankview.errors import RankviewError, UsageError, plural
from rankview.options import source_digest
from rankview.threads import usable_cores

if TYPE_CHECKING:
    from rankview.cluster._dask import Cluster

_ADDRESS = re.compile(r"((tcp|tls)://)?[^\s/@]+:\d+")
_MAX_LOCAL_WORKERS = 256
_SECONDS_TO_CONNECT = 30
_SECONDS_FOR_WORKERS = 600
_LOOPBACK = "127.0.0.1"
_LIBRARIES = ("distributed", "lightgbm", "numpy", "pyarrow")  # Whose results or pickles travel.
_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "10GB"}  # A model may be large.


@contextlib.contextmanager
def using(dask: Dask) -> Iterator[None]:
    """Spreads the block's work over a cluster. With None, nothing changes."""
    if dask is None:
        yield
        return
    if importlib.util.find_spec("distributed") is None:
        raise UsageError(f'{named("dask")} needs Dask. Install Rankview with its extra "dask".')
    with contextlib.ExitStack() as stack:
        cluster = _open(dask, stack)
        _require_same_install(cluster.client)
        threads = cluster.client.nthreads()
        log.info(
            "Working on %s, with %s in all.",
            plural(len(threads), "Dask worker"),
            plural(sum(threads.values()), "thread"),
        )
        try:
            with as_current(cluster):
                yield
        except Exception:
            if cluster.client.status == "running":
                raise
            raise RankviewError(
                "The connection to the Dask scheduler was lost. Check it, and run this again."
            ) from None


def check_option(dask: Dask) -> None:
    """Raises unless it is an address or a number of workers."""
    is_count = str(dask).isdecimal() and 1 <= int(dask) <= _MAX_LOCAL_WORKERS
    if not is_count and not (isinstance(dask, str) and _ADDRESS.fullmatch(dask)):
        raise UsageError(
            f"{named('dask')} takes a scheduler's address, such as tcp://scheduler:8786, or a "
            f"number of local workers from 1 to {_MAX_LOCAL_WORKERS}."
        )


def _open(dask: Dask, stack: contextlib.ExitStack) -> "Cluster":
    import distributed
    from dask import config

    from rankview.cluster._dask import Cluster

    stack.enter_context(config.set(_SETTINGS))
    if isinstance(dask, distributed.Client):
        _wait_for_a_worker(dask)
        return Cluster(dask, is_own=False)
    stack.enter_context(_quiet_dask())
    check_option(dask)
    if str(dask).isdecimal():
        return Cluster(_start_local(int(dask), stack), is_own=True)
    client = stack.enter_context(_connect(dask))
    _wait_for_a_worker(client)
    return Cluster(client, is_own=False)


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs each task that fails with its traceback, and we say what went wrong ourselves."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)


def _connect(address: str) -> Any:
    import distributed

    try:
        return distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        raise UsageError(
            f"No Dask scheduler answers at {address} ({error}). Start it, or correct "
            f"{named('dask')}."
        ) from None


def _start_local(count: int, stack: contextlib.ExitStack) -> Any:
    """Starts a scheduler and its workers, which only this machine can reach.

    Dask's own way would import the user's script again in each worker, and so run it again.
    """
    import distributed

    any_port = f"{_LOOPBACK}:0"
    scheduler = distributed.LocalCluster(
        n_workers=0,
        host=_LOOPBACK,
        dashboard_address=any_port,
        scheduler_kwargs={"dashboard": False},
        silence_logs=False,
    )
    stack.enter_context(scheduler)
    command = python_command(
        "from distributed.cli.dask_worker import main; main()",
        scheduler.scheduler_address,
        f"--nworkers={count}",
        f"--nthreads={max(usable_cores() // count, 1)}",
        f"--memory-limit={1 / count:f}",
        f"--host={_LOOPBACK}",
        f"--dashboard-address={any_port}",
        "--no-dashboard",
        f"--death-timeout={_SECONDS_TO_CONNECT}",
        f"--local-directory={stack.enter_context(tempfile.TemporaryDirectory())}",
    )
    workers = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    stack.callback(workers.wait)
    stack.callback(workers.terminate)
    client = stack.enter_context(_connect(scheduler.scheduler_address))
    while not _has_workers(client, count, seconds=1):
        if workers.poll() is not None:
            raise RankviewError("The local Dask workers did not start. `dask worker` may say why.")
    return client


def python_command(code: str, *arguments: str) -> list[str]:
    """Returns a command that runs code with this process's modules, whatever its folder holds."""
    path = [os.path.abspath(folder) for folder in sys.path]
    return [sys.executable, "-c", f"import sys; sys.path[:] = {path!r}; {code}", *arguments]


def _has_workers(client: Any, count: int, seconds: float) -> bool:
    import distributed

    try:
        client.wait_for_workers(count, timeout=seconds)
    except distributed.TimeoutError:
        return False
    return True


def _wait_for_a_worker(client: Any) -> None:
    if not client.nthreads():
        log.info("Waiting for the scheduler to have a worker.")
    if not _has_workers(client, 1, _SECONDS_FOR_WORKERS):
        raise UsageError("The Dask scheduler has no worker. Start some, and run this again.")


def installed() -> dict[str, str]:
    """Returns the versions that must be the same throughout a cluster."""
    versions = {"Rankview": f"{__version__} (source {source_digest()})"}
    for name in filter(importlib.util.find_spec, _LIBRARIES):
        versions[name] = importlib.metadata.version(name)
    return versions


def _require_same_install(client: Any) -> None:
    from rankview.cluster._tasks import SAME_INSTALL

    own = installed()
    # By name first, since a worker that lacks our function could not even say so.
    versions = client.get_versions(packages=["rankview"])
    for name, found in {"scheduler": versions["scheduler"], **versions["workers"]}.items():
        version = found["packages"].get("rankview")
        if version != __version__:
            has = f"Rankview {version}" if version else "no Rankview"
            machine = "The scheduler" if name == "scheduler" else f"The worker {name}"
            raise UsageError(f"{machine} has {has}, and this is {__version__}. {SAME_INSTALL}")
    for worker, theirs in client.run(installed).items():
        for name in own.keys() & theirs.keys():
            if theirs[name] != own[name]:
                raise UsageError(
                    f"The worker {worker} has {name} {theirs[name]}, and this process has "
                    f"{own[name]}. {SAME_INSTALL}"
                )
