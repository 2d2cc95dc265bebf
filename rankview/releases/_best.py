"""The best recent model, which each version carries along so that small losses cannot add up.

It is a copy, since `--keep` may remove its own version.
"""

import json
import os

from rankview import storage
from rankview.evaluation import Best
from rankview.exports import BEST_PATH, CONFIG_PATH, LISTS_PATH, MODEL_PATH
from rankview.serving import measured_model, read_description

_FILES = (CONFIG_PATH, MODEL_PATH, LISTS_PATH)
_LEAD_FILE = "lead.json"


def can_be_carried(model: str) -> bool:
    """Tells whether a model is plain data, and of a release that keeps people's ids out of it."""
    return all(storage.exists(os.path.join(model, name)) for name in _FILES)


def carry_best(best: Best, served: str, version: str) -> None:
    """Copies the best model from the served version into a new version's folder."""
    source = measured_model(served) if best.is_served else os.path.join(served, BEST_PATH)
    if not can_be_carried(source):  # Another version has been pushed since the gate looked.
        return
    files = {name: storage.read_bytes(os.path.join(source, name)) for name in _FILES}
    files[_LEAD_FILE] = json.dumps(best.lead).encode()
    storage.write_files(files, os.path.join(version, BEST_PATH))


def best_before(served: str, tolerance: float) -> str | None:
    """Returns the folder of the best model that a version carries, if the gate should heed it.

    If that was ahead by more than the tolerance, the user has accepted the loss with a wider one.
    """
    folder = os.path.join(served, BEST_PATH)
    lead = read_description(folder, _LEAD_FILE, float)
    return folder if lead is not None and lead <= tolerance else None
