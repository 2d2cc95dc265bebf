"""The converted spans of a `kfp` package, which its runs share in a folder of the store."""

import json
import os
import time

from rankview import storage
from rankview.pipeline.local._step_cache import KINDS_OF_DATA, StepCache

_SECONDS_KEPT = 3 * 86_400  # After its last use. No run takes longer.
_USES = "uses"
_KINDS = (*KINDS_OF_DATA, "scanned", "surveyed")


class KeptLists(StepCache):
    """A cache that several runs may use at once, such as a night's and a backfill's.

    An unfinished output may be a killed pod's or a living one's. So each pod writes under a name
    of its own, `KIND/HASH-TIME`, and takes the oldest whole output if there is one.
    """

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._start = time.time_ns()
        self._places: dict[tuple[str, str], str] = {}

    def _place_for(self, folder: str, name: str) -> str:
        if (folder, name) not in self._places:
            present = storage.names_in(folder) if storage.exists(folder) else []
            copies = [os.path.join(folder, copy) for copy in present if copy.startswith(name)]
            own = os.path.join(folder, f"{name}-{self._start}")
            self._places[folder, name] = next(filter(storage.is_whole, copies), own)
        return self._places[folder, name]

    def keep_only_used(self, kind: str) -> None:
        """Another run may be reading the others. See `note_use`."""

    def remove_leftovers(self, kind: str) -> None:
        """Another run may be writing them."""

    def note_use(self) -> None:
        """Records what this run has used, and removes what no run has used for some days."""
        now = time.time_ns()
        uses = os.path.join(self.folder, _USES)
        used = [path.removeprefix(self.folder).lstrip("/") for path in self.used]
        record = {"present": self._entries(), "used": used}
        storage.write_text(os.path.join(uses, f"{now}.json"), json.dumps(record))

        old_records = []
        old: set[str] = set()
        in_use: set[str] = set()
        for path in storage.files_in(uses):
            record = json.loads(storage.read_bytes(path))
            then = int(os.path.basename(path).removesuffix(".json"))
            if now - then > _SECONDS_KEPT * 10**9:
                old_records.append(path)
                old.update(record["present"])
            else:
                in_use.update(record["used"])
        for entry in (old - in_use).intersection(self._entries()):
            storage.remove(os.path.join(self.folder, entry))
        for path in old_records:
            storage.remove(path)

    def _entries(self) -> list[str]:
        kinds = [kind for kind in _KINDS if storage.exists(os.path.join(self.folder, kind))]
        return [
            os.path.join(kind, name)
            for kind in kinds
            for name in storage.names_in(os.path.join(self.folder, kind))
        ]
