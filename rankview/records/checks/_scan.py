"""One pass over a record file that counts everything `inspect` and `verify` speak of."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator

from rankview import cluster, console, storage
from rankview.features import (
    DOCUMENT_NAMES,
    LABEL_NAMES,
    QUERY_NAMES,
    Feature,
    first_present,
    looks_like_text,
)
from rankview.options import ColumnOptions
from rankview.records.checks._batch_scan import BatchScan, scan_records
from rankview.records.checks._counts import FeatureKey, FileScan
from rankview.records.io import _kinds
from rankview.records.io._as_elwc import open_records
from rankview.records.io._compression import OnRead, file_compression
from rankview.records.io._frames import Damage, Record
from rankview.records.io._selection import sized_batches
from rankview.threads import ordered_map

_BATCH_BYTES = 2**23
_BYTES_WITH_ALL_IDS = 2**34  # In more, repeats are looked for among a sample of the ids.
_SAMPLE_FILES = 8  # In how many files to look for the names of the label and the ids.


def scan_files(files: list[str], options: ColumnOptions) -> list[FileScan]:
    """Scans each file, under one progress bar."""
    with storage.listings_kept(files):
        total_bytes = sum(storage.size(path) for path in files)
    every = total_bytes // _BYTES_WITH_ALL_IDS + 1
    with console.bar("Checking", total_bytes) as bar:
        on_read = None if cluster.current() else bar.update
        work = functools.partial(_scan_with_some_ids, options, on_read, every)
        scans = list(cluster.map_shards(work, cluster.shared_paths(files), "Checking"))
    for scan, path in zip(scans, files):
        scan.path = path
    return scans


def _scan_with_some_ids(
    options: ColumnOptions, on_read: OnRead | None, every: int, path: str
) -> FileScan:
    scan = scan_file(path, options, on_read)
    scan.keep_some_ids(every)
    return scan


def scan_file(path: str, options: ColumnOptions, on_read: OnRead | None = None) -> FileScan:
    """Counts what a file holds. A failure to read it is noted as damage."""
    scan = FileScan(path)
    try:
        for records, batch in scanned_batches(scan, options, on_read):
            scan.add_batch(records, batch)
    except OSError as error:
        cause = f"the file cannot be read ({error.strerror})"
        scan.add_damage(
            Damage("unreadable", cause, number=1, offset=0, remedy="Check its permissions.")
        )
    return scan


def scanned_batches(
    scan: FileScan, options: ColumnOptions, on_read: OnRead | None = None
) -> Iterator[tuple[list[Record], BatchScan]]:
    """Returns an iterator of a file's batches of records, each with what the scanner found in it.

    The file's compression, kinds and damage are noted in `scan`.
    """
    scan.compression = file_compression(scan.path)
    scan.kinds, items = open_records(scan.path, options.config, options.transposed, on_read)

    def sound_records() -> Iterator[Record]:
        for item in items:
            if isinstance(item, Damage):
                scan.add_damage(item)
            else:
                yield item

    def scan_batch(records: list[Record]) -> tuple[list[Record], BatchScan]:
        return records, scan_records(options, [record.data for record in records], scan.kind)

    return ordered_map(scan_batch, sized_batches(sound_records(), _BATCH_BYTES))


def with_key_names(options: ColumnOptions, files: Iterable[str]) -> ColumnOptions:
    """Returns the options with the names of the label, the ids and the query's texts filled in.

    A name that the user did not give comes from the config, or else from the first records.
    """
    config = options.config
    if config:
        label = _name_of(config.label)
        query = _name_of(config.query_id)
        doc_id = _name_of(config.document_id)
        texts = [feature.name for feature in config.context if feature.role == "text"]
    else:
        keys = _keys_of_first_records(options, files)
        context_names = [key.name for key in keys if key.in_context]
        document_names = [key.name for key in keys if not key.in_context]
        label = first_present(LABEL_NAMES, document_names)
        query = first_present(QUERY_NAMES, [key.name for key in keys])
        doc_id = first_present(DOCUMENT_NAMES, document_names)
        texts = [name for name in context_names if looks_like_text(name, share_with_spaces=0)]
    return dataclasses.replace(
        options,
        label=options.label or label,
        query=options.query or query,
        doc_id=options.doc_id or doc_id,
        query_texts=tuple(dict.fromkeys(texts)),
    )


def _name_of(feature: Feature | None) -> str | None:
    return feature.name if feature else None


def _keys_of_first_records(options: ColumnOptions, files: Iterable[str]) -> list[FeatureKey]:
    """Returns the features in the first records of the first few files."""
    keys = []
    for path in itertools.islice(files, _SAMPLE_FILES):
        try:
            records = _kinds.first_records(path)
        except OSError:
            continue  # The scan itself reports it.
        kind = _kinds.likely_kinds(records)[0]
        for counts in scan_records(options, records, kind)["features"]:
            keys.append(FeatureKey(counts["name"], counts["in_context"]))
    return keys
