"""What a text model gave for each input, kept on disk between runs."""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rankview import _progress
from rankview._threads import batched
from rankview.errors import DataError

_BATCH = 512  # Each is saved when it is done, so a kill loses little.


def cached(
    model: str, inputs: Sequence[Any], compute: Callable[[list[Any]], np.ndarray], title: str
) -> np.ndarray:
    """`[inputs, n]` float32. `inputs` are distinct, and `model` tells one model from another."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("RANKVIEW_CACHE") or os.path.join(home, "rankview")
    os.makedirs(folder, exist_ok=True)
    keys = [hashlib.blake2b(repr((model, one)).encode(), digest_size=16).digest() for one in inputs]
    path = os.path.join(folder, "text-models.sqlite")
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)"
            )
            found: dict[bytes, bytes] = {}
            for some in batched(keys, _BATCH):
                found |= database.execute(
                    f"SELECT * FROM results WHERE key IN ({','.join('?' * len(some))})", some
                )
            # Texts of like length need less padding.
            new = sorted(
                (at for at, key in enumerate(keys) if key not in found),
                key=lambda at: len(repr(inputs[at])),
            )
            with _progress.bar(title, len(new), " texts") as bar:
                for places in batched(new, _BATCH):
                    values = compute([inputs[at] for at in places]).astype(np.float32)
                    rows = {keys[at]: value.tobytes() for at, value in zip(places, values)}
                    with database:
                        database.executemany(
                            "INSERT OR REPLACE INTO results VALUES (?, ?)", rows.items()
                        )
                    found |= rows
                    bar.update(len(places))
    except sqlite3.Error as error:
        raise DataError(
            f"{path}: the cache cannot be used ({error}). Delete it, or set RANKVIEW_CACHE."
        ) from None
    return np.frombuffer(b"".join(map(found.__getitem__, keys)), np.float32).reshape(len(keys), -1)
