"""python -m benchmarks.interfaces DATA [PART ...]

Each figure is our CPU time over the peer's, on one core.
"""

import compileall
import logging
import os
import sys
import tempfile
from pathlib import Path

import rankview
from benchmarks.interfaces import metrics, models, records
from benchmarks.interfaces.timing import show_header
from benchmarks.measuring import show_machine

PARTS = {
    "fit": models.fitting,
    "predict": models.predicting,
    "request": models.requests,
    "commands": models.commands,
    "exports": models.exports,
    "metrics": metrics.of_arrays,
    "trec": metrics.of_runs,
    "records": records.reading_and_writing,
}

if __name__ == "__main__":
    compileall.compile_dir(Path(rankview.__file__).parent, quiet=1)  # As installing does.
    show_machine()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["OMP_NUM_THREADS"] = "1"
    logging.disable(logging.WARNING)
    data = Path(sys.argv[1]).resolve()
    show_header()
    for part in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            PARTS[part](data)
