"""`run` on one and on two Dask workers, beside no Dask at all, on synthetic data.

scripts/on-loopback.sh python -m benchmarks.many_machines [table] [log]

Each worker has one thread and one core. A job of one worker, or without Dask, has one core in all.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet

from benchmarks.dask_cluster import DaskCluster, PeakMemory, require_own_network
from benchmarks.event_shop import PAGE, make_shop
from benchmarks.measuring import against, at_most, show, show_machine
from benchmarks.synthetic_ranking import stepped_table

DOCUMENTS = 3_000_000
FILE_DOCUMENTS = 150_000
TREES = "--max-trees=300"  # So that early stopping does not decide the time.
DAYS = 28
SHOP_OPTIONS = [
    *("--documents=catalogue.csv", "--join=users.csv:user_id", "--events=events"),
    *("--grades=click=1,purchase=2", "--time=timestamp", "--group=query"),
    *("--history=item_id", "--history=query,item_id", "--history=user_id,brand"),
]


class Measured(NamedTuple):
    seconds: float
    steps: dict[str, int]
    driver: float  # Peaks in GB.
    workers: list[float]
    stored: float  # GB in the run's folder.
    ndcg: float


def write_table(folder, documents):
    (folder / "data").mkdir(parents=True)
    for part in range(documents // FILE_DOCUMENTS):
        stepped_table(FILE_DOCUMENTS // 50, part + 1).to_parquet(folder / f"data/{part:02}.parquet")
    return ["--train=data"]


def write_log(folder, documents):
    shop = make_shop(documents // PAGE, DAYS, seed=1)
    for name in ("data", "events"):
        (folder / name).mkdir(parents=True)
    shop.catalogue.to_csv(folder / "catalogue.csv", index=False)
    shop.users.to_csv(folder / "users.csv", index=False)
    parts = documents // FILE_DOCUMENTS
    for part in range(parts):
        searches = shop.searches.slice(part * FILE_DOCUMENTS // PAGE, FILE_DOCUMENTS // PAGE)
        pyarrow.parquet.write_table(searches, folder / f"data/{part:02}.parquet")
        shop.events[part::parts].to_csv(folder / f"events/{part:02}.csv", index=False)
    return ["--train=data", *SHOP_OPTIONS]


def measure(folder, options, workers):
    cores = sorted(os.sched_getaffinity(0))[: max(workers, 1)]
    usable = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            if not workers:
                return run(folder, options, Path(scratch, "run"), [])
            with DaskCluster(scratch, workers, cores) as cluster:
                options = [*options, f"--dask={cluster.address}"]
                return run(folder, options, Path(scratch, "run"), cluster.nannies)
    finally:
        os.sched_setaffinity(0, usable)


def run(folder, options, out, nannies):
    command = [sys.executable, "-m", "rankview", "run", *options, TREES, f"--out={out}"]
    start = time.perf_counter()
    with (
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as job,
        PeakMemory([job.pid, *(nanny.pid for nanny in nannies)]) as memory,
    ):
        notes = job.communicate()[0].decode()
    seconds = time.perf_counter() - start
    if not (out / "metrics.json").exists():
        raise SystemExit(f"The run failed: {notes}")
    metrics = json.loads((out / "metrics.json").read_text())
    steps = {step: int(taken) for step, taken in re.findall(r"  (\w+) +(\d+) s", notes)}
    driver, *workers = (peak / 1e9 for peak in memory.peaks)
    stored = sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e9
    return Measured(seconds, steps, driver, workers, stored, metrics["eval"]["ndcg@10"])


def show_run(title, one):
    steps = ", ".join(f"{step} {seconds}" for step, seconds in one.steps.items() if seconds)
    workers = ", ".join(f"{peak:.2f}" for peak in one.workers) or "-"
    show(
        title,
        f"{one.seconds:.0f}",
        steps,
        f"{one.driver:.2f}",
        workers,
        f"{one.stored:.2f}",
        f"{one.ndcg:.4f}",
    )


def on_two_workers(folder, write):
    """Returns the options, and the run on all the data."""
    options = write(folder / "large", DOCUMENTS)
    write(folder / "small", DOCUMENTS // 10)
    show("", "Seconds", "Steps", "Driver GB", "Workers GB", "Stored GB", "Eval NDCG@10")
    two = measure(folder / "large", options, workers=2)
    show_run("Two workers", two)
    tenth = measure(folder / "small", options, workers=2)
    show_run("Two workers, a tenth of the data", tenth)
    show("The driver's peak for ten times the data", at_most(two.driver / tenth.driver, 1.2, 2))
    return options, two


def table(folder):
    options, two = on_two_workers(folder, write_table)
    one = measure(folder / "large", options, workers=1)
    show_run("One worker", one)
    none = measure(folder / "large", options, workers=0)
    show_run("No Dask", none)
    show("Two workers' speed over one's", against(one.seconds / two.seconds, 1.6))
    show("One worker's time over no Dask's", at_most(one.seconds / none.seconds, 1.2, 2))
    show("The peak of each of two over one's", at_most(max(two.workers) / one.workers[0], 0.65, 2))


def log(folder):
    on_two_workers(folder, write_log)


def main():
    require_own_network()
    show_machine()
    parts = {"table": table, "log": log}
    for name in sys.argv[1:] or parts:
        print(f"\n{DOCUMENTS:,} documents as a {name}")
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
