"""Keeps people's ids and their queries out of stored counts, which find a key by its hash."""

import dataclasses

import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import (
    FeatureConfig,
    keyed_histories,
    looks_like_person,
    may_name_people,
    query_words,
    search_features,
)
from rankview.records.checks import are_addresses
from rankview.tables.history._counts import Counts

_SAMPLE_KEYS = 200


def without_personal_keys(counts: Counts, config: FeatureConfig) -> Counts:
    """Returns the counts with those parts of their keys blank. The same counts, if none is left."""
    plain = [
        history.keys
        for history, features in keyed_histories(config).items()
        if any(feature.plain_keys for feature in features)
    ]
    tallies = dict(counts.tallies)
    for history, tally in counts.tallies.items():
        texts = list(tally.texts)
        for part, key in enumerate(history.keys):
            is_stored = pc.sum(pc.binary_length(texts[part])).as_py()
            if is_stored and history.keys not in plain and _is_personal(key, texts[part], config):
                texts[part] = pa.repeat(pa.scalar(b"", pa.large_binary()), len(tally.hashes))
                tallies[history] = tally._replace(texts=texts)
    is_unchanged = all(tallies[history] is tally for history, tally in counts.tallies.items())
    return counts if is_unchanged else dataclasses.replace(counts, tallies=tallies)


def _is_personal(key: str, values: pa.Array, config: FeatureConfig) -> bool:
    texts = [feature for feature in config.context if feature.role == "text"]
    typed_by_users = [config.query_id, *search_features(config), *query_words(config), *texts]
    if any(feature and feature.name == key for feature in typed_by_users):
        return True
    is_named_so = looks_like_person(key) or may_name_people(key)
    return is_named_so or are_addresses(key, values[:_SAMPLE_KEYS].to_pylist())
