"""Checks each span of a `kfp` package once, and keeps what was seen of its files."""

import functools
import io
import os
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

from rankview import cluster, storage
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.options import ColumnOptions
from rankview.pipeline.local._splits import splits_in
from rankview.pipeline.local._step_cache import StepCache
from rankview.records import joined
from rankview.records.checks import FileScan, Marks, read_marks, scan_files, with_key_names

_FILE = "scans.pickle"
# All that scans are made of. A file in a bucket must not be able to run code.
_CLASSES = {
    *("FileScan", "FeatureKey", "FeatureScan", "Sightings", "Spot", "Damage", "Marks", "Scanned"),
    *("Counter", "array", "_array_reconstructor", "dtype", "ndarray", "_reconstruct", "scalar"),
}
_PACKAGES = ("rankview", "collections", "array", "numpy")


class Scanned(NamedTuple):
    scan: FileScan
    marks: Marks | None  # Unless the file is damaged.


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _CLASSES or module.partition(".")[0] not in _PACKAGES:
            raise pickle.UnpicklingError(name)
        return super().find_class(module, name)


def scans_of(folders: Sequence[str], config: FeatureConfig, cache: StepCache) -> dict[str, Scanned]:
    """Returns, by its path, what is known of each file in the folders of some ingested spans."""
    scanned: dict[str, Scanned] = {}
    for folder in folders:
        work = functools.partial(_scan_into, folder, config)
        path = os.path.join(cache.run("Check", "scanned", (folder, config), work), _FILE)
        try:
            of_span = _Unpickler(io.BytesIO(storage.read_bytes(path))).load()
        except (pickle.UnpicklingError, EOFError):
            raise DataError(f"{path} is damaged. Remove its folder, and run again.") from None
        scanned |= {file.scan.path: file for file in of_span}
    return scanned


def _scan_into(folder: str, config: FeatureConfig, out: str) -> None:
    files = joined(splits_in({None: folder}).values()).files
    scans = scan_files(files, with_key_names(ColumnOptions(config=config), files))
    marks = cluster.map_shards(functools.partial(_marks_of, config), scans, "Hashing")
    content = pickle.dumps(list(map(Scanned, scans, marks)), protocol=4)
    storage.write_bytes(os.path.join(out, _FILE), content)


def _marks_of(config: FeatureConfig, scan: FileScan) -> Marks | None:
    try:
        return read_marks(config, False, [scan])
    except DataError:  # The scan has found that too, and no marks are asked for then.
        return None
