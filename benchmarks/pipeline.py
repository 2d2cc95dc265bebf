"""Time and peak memory of each step of `rankview run`, by data size and number of Beam workers.

python -m benchmarks.pipeline [DATA]
"""

import contextlib
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

import rankview
from benchmarks import public_data, workloads
from benchmarks.measuring import show, show_machine

EPOCHS = 5  # Fixed, or early stopping would decide the time.
SHARD = 25_000
CASES = [(200_000, 136, 1), (100_000, 20, 1), (1_000_000, 20, 1), (1_000_000, 20, 2)]


def synthetic(documents, width, workers=1):
    with tempfile.TemporaryDirectory() as folder:
        for part in range(documents // SHARD):
            rankview.convert(workloads.wide(SHARD, part, width), f"{folder}/{part}")
        beam = ["--direct_running_mode=multi_processing", f"--direct_num_workers={workers}"]
        options = [f"--beam-arg={option}" for option in beam if workers > 1]
        return measure("--train", f"{folder}/*", "--epochs", str(EPOCHS), *options)


def mq2008(data):
    fold = public_data.mq2008_fold(data, 0)
    return measure(*(part for split, paths in fold.items() for part in (f"--{split}", *paths)))


def measure(*options):
    """Seconds and the peak memory of all processes, by step."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rankview", "run", *options, "--out", folder]
        samples, steps, start = [0], {}, time.perf_counter()
        with psutil.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            threading.Thread(target=watch, args=(process, samples), daemon=True).start()
            for line in process.stderr:
                if step := re.match(r"  (\w+) +(\d+) s", line):
                    steps[step[1]] = (int(step[2]), max(samples))
                    del samples[:-1]
        if process.returncode:
            raise SystemExit(f"The run failed: {line}")
    return steps | {
        "Whole command": (
            round(time.perf_counter() - start),
            max(peak for _, peak in steps.values()),
        )
    }


def watch(process, samples):
    while process.returncode is None:
        with contextlib.suppress(psutil.Error):
            samples.append(
                sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
            )
        time.sleep(0.3)


def main():
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "none")
    show_machine()
    results = {"MQ2008": mq2008(data)} if (data / "mq2008").is_dir() else {}
    for case in CASES:
        results["{:,} documents, {} floats, {} worker(s)".format(*case)] = synthetic(*case)
    show("Step", *results)
    for step in next(iter(results.values())):
        show(step, *(f"{one[step][0]} s, {one[step][1] / 1e9:.1f} GB" for one in results.values()))


if __name__ == "__main__":
    main()
