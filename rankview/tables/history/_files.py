"""The files of counts, which travel beside the records that they were counted from."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

from rankview import storage
from rankview.console import log, named
from rankview.errors import DataError, UsageError, plural
from rankview.features import (
    Feature,
    FeatureConfig,
    History,
    has_tags,
    histories_of,
    keyed_histories,
    recents_of,
)
from rankview.storage import COUNTS_FILE, EARLIER_COUNTS_FILE, SHARD_PREFIX
from rankview.tables.history._archive import load_counts, read_header, save_counts
from rankview.tables.history._counts import Counts, prior_measures, values_of
from rankview.tables.history._personal import without_personal_keys

_MAX_STEM = 80


def folders_with_counts(files: Sequence[str]) -> list[str]:
    """Returns the folders of shards, or of their splits, that hold counts: the latest log last."""
    shards = [path for path in files if SHARD_PREFIX in os.path.basename(path)]
    shard_folders = dict.fromkeys(os.path.dirname(path) for path in shards)
    candidates = dict.fromkeys(
        candidate for folder in shard_folders for candidate in (folder, os.path.dirname(folder))
    )
    folders = [folder for folder in candidates if storage.exists(os.path.join(folder, COUNTS_FILE))]
    if len(folders) < 2:
        return folders
    return sorted(folders, key=lambda folder: read_header(os.path.join(folder, COUNTS_FILE)).order)


def copy_counts(files: Sequence[str], target: str) -> None:
    """Copies into a folder the counts after these records, and those from before them."""
    folders = folders_with_counts(files)
    if not folders:
        return
    for folder, name in ((folders[-1], COUNTS_FILE), (folders[0], EARLIER_COUNTS_FILE)):
        path = os.path.join(folder, name)
        if storage.exists(path):
            storage.write_bytes(os.path.join(target, name), storage.read_bytes(path))


def publish_counts(files: Sequence[str], config: FeatureConfig, target: str) -> None:
    """Works like `copy_counts`, for a model. Version 0.3 stored people's ids with the counts."""
    copy_counts(files, target)
    _hash_personal_keys(target, config)


def can_take_over(source: str, target: str, config: FeatureConfig) -> bool:
    """Tells whether a folder's counts are sound, and suit the model whose own are `target`."""
    try:
        load_counts(os.path.join(source, COUNTS_FILE))
    except (DataError, FileNotFoundError):
        return False
    theirs = read_header(os.path.join(source, COUNTS_FILE))
    own = read_header(os.path.join(target, COUNTS_FILE))
    return theirs.covers(config) and (theirs.each_tag == own.each_tag or not has_tags(config))


def take_over_counts(source: str, target: str, config: FeatureConfig) -> None:
    """Replaces a model's counts with another folder's."""
    for name in (COUNTS_FILE, EARLIER_COUNTS_FILE):
        storage.remove(os.path.join(target, name))
        if storage.exists(path := os.path.join(source, name)):
            storage.write_bytes(os.path.join(target, name), storage.read_bytes(path))
    _hash_personal_keys(target, config)


def _hash_personal_keys(target: str, config: FeatureConfig) -> None:
    for name in (COUNTS_FILE, EARLIER_COUNTS_FILE):
        path = os.path.join(target, name)
        if storage.exists(path):
            counts = load_counts(path)
            if (hashed := without_personal_keys(counts, config)) is not counts:
                save_counts(hashed, path)


def require_counts(files: Sequence[str], config: FeatureConfig) -> None:
    """Raises unless the counts that a model of this config would look up are beside its records."""
    if not histories_of(config):
        return
    folders = folders_with_counts(files)
    if not folders or not read_header(os.path.join(folders[-1], COUNTS_FILE)).covers(config):
        raise DataError(
            f"{os.path.dirname(files[0])}: the config has a history, and its counts are not with "
            f"these records. Keep the {COUNTS_FILE} that `rankview convert` wrote beside them, or "
            "convert the log again under this config."
        )


def count_tables(counts: Counts, config: FeatureConfig) -> dict[str, bytes]:
    """Returns JSON Lines for each history, and `history.json`, which describes those files."""
    import pandas as pd

    if recents_of(config):
        log.warning(
            f"The features of {named('recent')} cannot be exported as tables. An engine must be "
            "given them with each request, so serve this model with Rankview."
        )
    files = {}
    described: list[dict[str, Any]] = []
    for history, features in keyed_histories(config).items():
        tally, measures = counts.as_of_end(history)
        columns: dict[str, Any] = {}
        for key, texts in zip(history.keys, tally.texts):
            columns[key] = [text.decode(errors="replace") for text in texts.to_pylist()]
        unseen = {}
        for feature in features:
            columns[feature.name] = values_of(feature, history, measures)
            unseen[feature.name] = values_of(feature, history, prior_measures(history)).item()
        stem = re.sub(r"\W", "_", "_".join(history.keys), flags=re.ASCII)
        name = f"history-{len(described) + 1}-{stem[:_MAX_STEM]}.jsonl"
        frame = pd.DataFrame(columns)
        is_hashed = (frame[list(history.keys)] == "").any(axis=1)
        if is_hashed.any():
            _refuse_or_note_hashed(history, features, int(is_hashed.sum()))
            frame = frame[~is_hashed]
        files[name] = frame.to_json(orient="records", lines=True, double_precision=15).encode()
        described.append({"file": name, "keys": history.keys, "unseen": unseen})
    files["history.json"] = json.dumps(described, indent=2).encode()
    return files


def _refuse_or_note_hashed(history: History, features: list[Feature], count: int) -> None:
    title = f"The history by {','.join(history.keys)}"
    if not any(feature.plain_keys for feature in features):
        raise UsageError(
            f"{title} keeps its keys hashed, since they are people's ids or queries, and an "
            "engine could not look them up. To export it, train with "
            f"{named('plain_keys', True)}, or give its features `plain_keys: true` in the config."
        )
    log.warning("%s is exported without %s from when it was hashed.", title, plural(count, "key"))
