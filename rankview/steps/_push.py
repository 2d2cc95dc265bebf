"""Push: a model becomes the newest version in a TF Serving folder, whole or not at all."""

import os
import time

from rankview import storage
from rankview.serving import newest_version

_GRAPH = "saved_model.pb"
_WEIGHTS_INDEX = "variables/variables.index"  # It holds a checksum of every weight.


def push(model: str, serving: str) -> str:
    """Copies a model into the serving folder, and returns the folder of its version.

    The model that is served already is not pushed again.
    """
    served = newest_version(serving)
    if served and _identity(served) == _identity(model):
        return served
    newest = int(os.path.basename(served)) if served else 0
    version = max(int(time.time()), newest + 1)
    target = os.path.join(serving, str(version))
    storage.remove_leftovers(serving)
    with storage.staged(target) as temporary:
        storage.copy_folder(model, temporary)
    return target


def _identity(model: str) -> list[bytes]:
    """Returns the content of the files that tell one model from another."""
    paths = [os.path.join(model, name) for name in (_GRAPH, _WEIGHTS_INDEX)]
    return [storage.read_bytes(path) for path in paths if storage.exists(path)]
