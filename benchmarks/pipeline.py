"""Time and peak memory of `rankview run` on both engines, and the direct engine's quality.

python -m benchmarks.pipeline [DATA]
"""

import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import rankview
from benchmarks import public_data, workloads
from benchmarks.measuring import against, at_most, show, show_machine

EPOCHS = 5  # Fixed, or early stopping would decide the time.
SHARD = 25_000
# The trees take the same time on both engines, so the engines are compared without them.
ENGINES = {engine: [f"--engine={engine}", "--learner=network"] for engine in ("direct", "tfx")}
TWO_WORKERS = [
    *ENGINES["tfx"],
    "--beam-arg=--direct_running_mode=multi_processing",
    "--beam-arg=--direct_num_workers=2",
]


class Measured(NamedTuple):
    seconds: float
    gigabytes: float
    steps: dict[str, int]
    metrics: dict


def synthetic(documents, width, engines=ENGINES):
    with tempfile.TemporaryDirectory() as folder:
        for part in range(documents // SHARD):
            rankview.convert(workloads.wide(SHARD, part, width), f"{folder}/{part}")
        options = ["--train", f"{folder}/*", "--epochs", str(EPOCHS)]
        return compare(f"{documents:,} documents, {width} floats", options, engines)


def mq2008(data, fold, engines=ENGINES):
    paths = public_data.mq2008_fold(data, fold)
    options = [part for split in paths for part in (f"--{split}", *paths[split])]
    return compare(f"MQ2008 fold {fold + 1}", options, engines)


def compare(title, options, engines):
    results = {}
    for engine, more in engines.items():
        results[engine] = one = measure(*options, *more)
        steps = ", ".join(f"{step} {seconds}" for step, seconds in one.steps.items() if seconds)
        show(title, engine, f"{one.seconds:.0f} s", f"{one.gigabytes:.1f} GB", steps)
    return results


def measure(*options):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rankview", "run", *options, "--out", folder]
        samples = [0]
        start = time.perf_counter()
        with psutil.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            threading.Thread(target=watch, args=(process, samples), daemon=True).start()
            notes = process.stderr.read()
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"The run failed: {notes}")
        metrics = json.loads(Path(folder, "metrics.json").read_text())
    steps = {step: int(taken) for step, taken in re.findall(r"  (\w+) +(\d+) s", notes)}
    return Measured(seconds, max(samples) / 1e9, steps, metrics)


def watch(process, samples):
    """The memory of all the run's processes."""
    while process.returncode is None:
        with contextlib.suppress(psutil.Error):
            samples.append(
                sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
            )
        time.sleep(0.3)


def speedup(results, target):
    return against(results["tfx"].seconds / results["direct"].seconds, target)


def main():
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "none")
    summary = {}
    show_machine()
    show("Data", "Engine", "Whole command", "Peak memory", "Steps that took a second or more")
    if (data / "mq2008").is_dir():
        first = mq2008(data, 0, ENGINES | {"direct, blend": ["--engine=direct"]})
        others = [mq2008(data, fold, {"direct": ENGINES["direct"]}) for fold in range(1, 5)]
        ndcg = [fold["direct"].metrics["test"]["ndcg@10"] for fold in (first, *others)]
        gap = abs(ndcg[0] - first["tfx"].metrics["test"]["ndcg@10"])
        mean = statistics.mean(ndcg)
        summary["MQ2008 fold 1, direct against tfx"] = speedup(first, 3)
        summary["The engines' difference in test NDCG@10"] = at_most(gap, 0.005, 4)
        slowdown = first["direct, blend"].seconds / first["direct"].seconds
        summary["The blend's time over the network's"] = at_most(slowdown, 2)
        verdict = "met" if mean >= 0.505 else "MISSED"
        summary["Five-fold test NDCG@10, direct"] = f"{mean:.4f} (at least 0.505, {verdict})"
    wide = synthetic(200_000, 136)
    summary["200,000 wide documents, direct against tfx"] = speedup(wide, 2)
    summary["Their peak memory in GB, direct"] = at_most(wide["direct"].gigabytes, 2)
    small = synthetic(100_000, 20)
    large = synthetic(1_000_000, 20, ENGINES | {"tfx, 2 Beam workers": TWO_WORKERS})
    for engine in ENGINES:
        growth = large[engine].seconds / small[engine].seconds
        summary[f"Growth in time for ten times the data, {engine}"] = at_most(growth, 11)
    print()
    for row in summary.items():
        show(*row)


if __name__ == "__main__":
    main()
