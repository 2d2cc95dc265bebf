"""Which of the user's files a converted list came from, so that a message can name it."""

import json
import os
from collections.abc import Mapping
from typing import Any

from rankview import storage
from rankview.storage import ORIGINS_FILE


def write_origins(
    folder: str, files: Mapping[str, list[tuple[str, int]]], shards: Mapping[str, int]
) -> None:
    """Takes the number of the first list of each input file, by group, and of each shard."""
    for group, starts in files.items():
        own = {os.path.basename(s): at for s, at in shards.items() if os.path.dirname(s) == group}
        text = json.dumps({"files": starts, "shards": own})
        storage.write_text(os.path.join(folder, group, ORIGINS_FILE), text)


def at_origin(finding: dict[str, Any]) -> dict[str, Any]:
    """The finding with the user's file, and its list's number there, in place of a shard's."""
    folder, shard = os.path.split(finding["file"])
    if not storage.exists(os.path.join(folder, ORIGINS_FILE)):
        return finding
    origins = json.loads(storage.read_bytes(os.path.join(folder, ORIGINS_FILE)))
    number = origins["shards"][shard] + (finding["record"] or 1) - 1
    file, first = next(entry for entry in reversed(origins["files"]) if entry[1] <= number)
    return finding | {
        "file": file,
        "record": finding["record"] and number - first + 1,
        "offset": None,
    }
