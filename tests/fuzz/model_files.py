"""Loads and scores damaged model files until the time is up. Anything but a DataError is a fault.

python -m tests.fuzz.model_files SECONDS
"""

import itertools
import random
import sys
import tempfile
import time
from pathlib import Path

from rankview import DataError
from rankview.model import read_model, write_model
from rankview.records import made_up_list
from tests.support.model_damage import damaged_copy, members_of
from tests.support.models import random_blend


def main(seconds):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.zip")
        originals = []
        for seed in range(1, 9):
            folder = Path(scratch, str(seed))
            write_model(random_blend(folder, seed), str(path))
            originals.append(members_of(path.read_bytes()))

        deadline = time.monotonic() + seconds
        refused = 0
        for case in itertools.count():
            if time.monotonic() > deadline:
                break
            rng = random.Random(case)
            path.write_bytes(damaged_copy(rng.choice(originals), rng))
            try:
                model = read_model(str(path))
            except DataError:
                refused += 1
                continue
            model.scores(made_up_list(model.config.inputs()))
    print(f"{case:,} damaged files: {refused:,} were refused, and the others scored.")


if __name__ == "__main__":
    main(float(sys.argv[1]))
