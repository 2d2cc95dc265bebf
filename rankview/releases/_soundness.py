"""Tells whether a version's files are what was pushed, before it is served again."""

import hashlib
import importlib.util
import json
import os

from rankview import storage
from rankview.errors import DataError
from rankview.exports import MODEL_PATH
from rankview.releases._records import GRAPH
from rankview.serving import Version, read_description

_CHECKSUMS_PATH = "assets.extra/checksums.json"


def _checksum(path: str) -> str:
    return hashlib.sha256(storage.read_bytes(path)).hexdigest()


def write_checksums(version: str) -> None:
    """Covers TensorFlow's files. Ours are archives, which have checksums of their own."""
    names = [name for name in storage.files_under(version) if not name.startswith("assets.extra")]
    checksums = {name: _checksum(os.path.join(version, name)) for name in names}
    storage.write_text(os.path.join(version, _CHECKSUMS_PATH), json.dumps(checksums))


def damage_of(version: str) -> str | None:
    """Returns what keeps a server from loading a version, if anything does."""
    try:
        Version(version).read_whole()
        checksums = read_description(version, _CHECKSUMS_PATH, dict)
        for name, checksum in (checksums or {}).items():
            if _checksum(os.path.join(version, name)) != checksum:
                return f"{os.path.join(version, name)} has changed since it was pushed."
    except DataError as error:
        return str(error)
    except FileNotFoundError as error:
        return f"{error.filename} is gone."
    if checksums is None and storage.exists(os.path.join(version, MODEL_PATH)):
        return _damage_of_graph(version)  # Version 0.3 wrote no checksums.
    return None


def _damage_of_graph(version: str) -> str | None:
    if importlib.util.find_spec("tensorflow") is None:
        return None
    import tensorflow as tf

    with storage.local_copy(version) as folder:
        try:
            tf.saved_model.load(folder)
        except Exception:  # TensorFlow and protobuf have no common base for theirs.
            return f"TensorFlow cannot load {os.path.join(version, GRAPH)}."
    return None
