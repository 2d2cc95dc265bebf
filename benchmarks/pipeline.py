"""Time and peak memory of each step of `rankview run`, by data size and number of Beam workers.

python -m benchmarks.pipeline [WIDTH DOCUMENTS:WORKERS...]
"""

import contextlib
import re
import subprocess
import sys
import tempfile
import threading
import time

import psutil

import rankview
from benchmarks import workloads
from benchmarks.measuring import show, show_machine

EPOCHS = 5  # Fixed, or early stopping would decide the time.
SHARD = 25_000


def measure(documents, workers, width):
    """Seconds and the peak memory of all processes, by step."""
    with tempfile.TemporaryDirectory() as folder:
        for part in range(documents // SHARD):
            rankview.convert(workloads.wide(SHARD, part, width), f"{folder}/data/{part}")
        command = [
            sys.executable,
            "-m",
            "rankview",
            "run",
            "--train",
            f"{folder}/data/*",
            "--out",
            f"{folder}/run",
        ]
        command += ["--epochs", str(EPOCHS)]
        if workers > 1:
            command += [
                "--beam-arg=--direct_running_mode=multi_processing",
                f"--beam-arg=--direct_num_workers={workers}",
            ]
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
    width, *sizes = sys.argv[1:] or ["20", "100000:1", "1000000:1", "1000000:2"]
    cases = [tuple(map(int, size.split(":"))) for size in sizes]
    show_machine()
    results = [measure(*case, int(width)) for case in cases]
    show("Step", *(f"{documents:,} documents, {workers} worker(s)" for documents, workers in cases))
    for step in results[0]:
        show(step, *(f"{result[step][0]} s, {result[step][1] / 1e9:.1f} GB" for result in results))


if __name__ == "__main__":
    main()
