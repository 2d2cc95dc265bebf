"""Timing and memory, the same way for every contender."""

import collections
import json
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

# ru_maxrss is inherited from the parent across exec; VmHWM is not.
_MEASURED = """
import json, re, time
{setup}
start = time.perf_counter()
{code}
seconds = time.perf_counter() - start
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps([seconds, peak / 1024]))
"""


def interleaved(contenders: dict[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Median seconds. Taking turns spreads a noisy neighbour over all of them."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def in_new_process(setup: str, code: str) -> tuple[float, float]:
    """The seconds that `code` takes, and the process's peak memory in MB."""
    script = _MEASURED.format(setup=setup, code=code)
    output = subprocess.run(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, check=True
    ).stdout
    return json.loads(output.splitlines()[-1])


def whole_process(code: str, folder: Path) -> tuple[float, float]:
    """The seconds of a new interpreter that runs `code` in a folder, and its peak memory in MB."""
    start = time.perf_counter()
    _, megabytes = in_new_process(f"import os; os.chdir({str(folder)!r})", code)
    return time.perf_counter() - start, megabytes


def show_machine() -> None:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{len(names)} cores of {names[0]}, Python {platform.python_version()}\n")


def show(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def against(ratio: float, target: float) -> str:
    return f"{ratio:.1f}x (target {target:g}x, {'met' if ratio >= target else 'MISSED'})"


def at_most(value, limit, digits=1):
    return f"{value:.{digits}f} (at most {limit:g}, {'met' if value <= limit else 'MISSED'})"


def in_python(batches):
    return lambda: collections.deque(batches(), maxlen=0)
